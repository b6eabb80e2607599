"""Spelling a command so that it runs as it was given when it is pasted into a POSIX shell."""

import os
import re
import shlex
from collections.abc import Sequence
from itertools import groupby

from ortcfg.profiles.escaping import escape_interpolations


def shell_line(words: Sequence[str]) -> str:
    """The command of these words. It may have several lines, and only the first may be indented."""
    spelt = list(map(_shell_word, words))
    if spelt and "=" in spelt[0] and spelt[0] == words[0]:  # The shell would set a variable.
        spelt[0] = f"'{spelt[0]}'"
    return " ".join(spelt)


def _shell_word(word: str) -> str:
    parts = []
    for survives, characters in groupby(word, _survives_a_terminal):
        text = "".join(characters)
        if survives:
            parts.append(shlex.quote(text))
        else:
            octal = "".join(f"\\{byte:03o}" for byte in _as_bytes(text))
            parts.append(f"\"$(printf '{octal}')\"")
    return "".join(parts) or "''"


def _survives_a_terminal(character: str) -> bool:
    """A tab is copied as spaces, and a byte that is no text cannot be printed at all."""
    return character.isprintable() or character == "\n"


def _as_bytes(text: str) -> bytes:
    try:
        return os.fsencode(text)
    except UnicodeEncodeError:  # The recording was made in another locale.
        return text.encode("utf-8", "surrogatepass")


def path_override(key: str, path: str) -> str:
    """The override that gives this key exactly this path."""
    if re.fullmatch(r"[A-Za-z_./][\w./-]*", path, re.ASCII) and not _is_hydras_word(path):
        return f"{key}={path}"
    # Inside Hydra's quotes, backslashes count double only before a quote.
    text = re.sub(r"(\\*)('|\Z)", _with_escaped_quote, escape_interpolations(path))
    return f"{key}='{text}'"


def _is_hydras_word(text: str) -> bool:
    return text.lower() in ("null", "true", "false", "inf", "nan")


def _with_escaped_quote(found: re.Match[str]) -> str:
    backslashes, quote = found.groups()
    return backslashes * 2 + ("\\'" if quote else "")
