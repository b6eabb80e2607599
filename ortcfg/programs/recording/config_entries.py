"""The config entries of a program that the runtime ignores or misreads, without a word."""

from ortcfg.errors import ProfileError, did_you_mean
from ortcfg.plan.program import PROGRAM
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route
from ortcfg.settings.entries import Entry, check_entry


def fault_of_entry(key: str, text: str) -> tuple[str, str] | None:
    """What is wrong with a session's entry of this key and text, and the remedy."""

    def write(statement: str) -> str:
        return f"In the program, write: {statement}"

    spec = CATALOGUE.find(key)
    if spec is None and CATALOGUE.find(f"run.{key}"):
        statement = f"run_options.add_run_config_entry({key!r}, {text!r})"
        return "but that is a key of a run, and a session ignores it", write(statement)
    if spec is None:
        entries = [name for name, each in CATALOGUE.settings.items() if each.route is Route.ENTRY]
        if key.startswith("ep.") and not did_you_mean(key, entries, cutoff=0.9):
            return None  # Each provider has keys of its own.
        hint = did_you_mean(key, entries, cutoff=0.8) or "'ortcfg explain' lists the keys."
        remedy = f"{hint} Correct or remove the program's add_session_config_entry({key!r}, ...)."
        return "but no such key is known, and the runtime ignores unknown keys", remedy
    try:
        value = check_entry(Entry(key, text, PROGRAM)).value
    except ProfileError as error:
        remedy = f"Correct the value in the program's add_session_config_entry({key!r}, ...)."
        return f"which is no value for it: {error.problems[0].message}", remedy
    if spec.route is Route.TYPED:
        fault = "but the Python API takes that as an attribute, and ignores the entry"
        return fault, f"In the program, set the attribute options.{spec.attribute} in its place."
    if spec.route is Route.ENTRY and value is True and text != "1":
        statement = f"options.add_session_config_entry({key!r}, '1')"
        return "which the runtime reads as off: only '1' is on", write(statement)
    return None
