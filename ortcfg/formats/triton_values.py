"""Numbers, booleans and text in the spellings that Triton's backends accept."""

import re

from ortcfg.formats.file_format import Reading


def read_integer(name: str, text: str, reading: Reading) -> int:
    """A parameter's number. Like C++, Triton stops at the first character that is no digit."""
    digits = re.match(r"\s*[+-]?[0-9]{1,10}", text, re.ASCII)
    if not digits:
        reading.refuse(name, text, "a whole number")
    if text[digits.end() :].strip():
        reading.faults.append(f"{name} is {text!r}, which Triton reads as {int(digits[0])}.")
    return int(digits[0])


def read_flag(name: str, text: str, reading: Reading) -> bool:
    """A parameter's boolean."""
    if text.lower() not in ("true", "on", "1", "false", "off", "0"):
        reading.refuse(name, text, "true, on, 1, false, off or 0")
    return text.lower() in ("true", "on", "1")


def is_unicode(text: str) -> bool:
    """Whether protobuf can hold the text. A file name that is not UTF-8 has surrogates in it."""
    return not re.search("[\ud800-\udfff]", text)
