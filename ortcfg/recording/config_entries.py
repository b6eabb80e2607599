"""The config entries of a program that the runtime ignores or misreads, without a word."""

import mmap
import re
from pathlib import Path

from ortcfg.errors import LibraryError, ProfileError
from ortcfg.machine.installed import find_library
from ortcfg.plan.planner.decision import PROGRAM
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route
from ortcfg.settings.entries import Entry, check_entry
from ortcfg.settings.other_entries import is_other_entry, nearest_entry

# The library holds many other words, so only text of this form is taken for a key.
_FORM_OF_A_KEY = re.compile(r"(session|optimization|mlas|ep)(\.\w+)+", re.ASCII)


def fault_of_entry(key: str, text: str) -> tuple[str, str] | None:
    """What is wrong with a session's entry of this key and text, and the remedy."""
    if _route(f"run.{key}") is Route.RUN_ENTRY:
        remedy = f"In the program, write: run_options.add_run_config_entry({key!r}, {text!r})"
        return "but that is a key of a run, and a session ignores it", remedy
    for spelling in (key, f"session.{key}"):
        if _route(spelling) is Route.TYPED:
            fault = "but the Python API takes that as an attribute, and ignores the entry"
            attribute = CATALOGUE[spelling].attribute
            return fault, f"In the program, set the attribute options.{attribute} in its place."
    if _route(key) is Route.ENTRY:
        return _fault_of_value(key, text)
    if is_other_entry(key) or _is_in_the_library(key):
        return None
    hint = nearest_entry(key) or "'ortcfg explain' lists the keys."
    remedy = f"{hint} Correct or remove the program's add_session_config_entry({key!r}, ...)."
    return "but no such key is known, and the runtime ignores unknown keys", remedy


def _route(key: str) -> Route | None:
    """None also for the keys that only a profile has, such as those of rules and `unchecked`."""
    spec = CATALOGUE.settings.get(CATALOGUE.canonical(key))
    return spec.route if spec else None


def _fault_of_value(key: str, text: str) -> tuple[str, str] | None:
    try:
        value = check_entry(Entry(key, text, PROGRAM)).value
    except ProfileError as error:
        remedy = f"Correct the value in the program's add_session_config_entry({key!r}, ...)."
        return f"which is no value for it: {error.problems[0].message}", remedy
    if value is True and text != "1":
        remedy = f"In the program, write: options.add_session_config_entry({key!r}, '1')"
        return "which the runtime reads as off: only '1' is on", remedy
    return None


def _is_in_the_library(key: str) -> bool:
    """Whether the installed runtime holds this key, as one newer than our lists may.

    The compiler splits some keys into pieces, so a key that is not found may still be read.
    """
    if not _FORM_OF_A_KEY.fullmatch(key):
        return False
    try:
        library = Path(find_library())
        providers = library.parent.glob("*onnxruntime_providers_*")
        return any(_holds(path, key.encode() + b"\0") for path in (library, *providers))
    except (LibraryError, OSError, ValueError):  # Mapping an empty file raises ValueError.
        return False


def _holds(path: Path, wanted: bytes) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(wanted) >= 0
