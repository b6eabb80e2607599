"""What the configuration files of other tools have in common."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

from ortcfg.errors import FileError, Problem, ProfileError, Source
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route, entry_name
from ortcfg.settings.entries import Entry
from ortcfg.settings.kinds import FLAG, ListOf
from ortcfg.settings.other_entries import is_other_entry
from ortcfg.settings.providers import OWN_KEYS, Provider, short_name
from ortcfg.settings.target import Target
from ortcfg.settings.values import Settings, route_of

MAX_ITEMS = 1000  # in one list or object of settings
_MAX_SUGGESTIONS = 20  # Finding the nearest spelling is slow, so a flood of names gets few.

_JSON_TYPES = {
    dict: "an object",
    list: "a list",
    str: "a string",
    bool: "true or false",
    int: "a whole number",
}


class Reading:
    """The entries that a tool takes from a file, and notes on what it passes over."""

    def __init__(self, path: str, section: str | None) -> None:
        self.source, self.section = Source(path), section
        self.entries: list[Entry] = []
        # Where the file does not do what it seems to say, or does what a profile cannot say.
        self.faults: list[str] = []
        self.notes: list[str] = []
        # Whether the tool chooses the devices, because the file does not name exactly one.
        self.chooses_devices = False

    def set(self, key: str, value: Any) -> None:
        self.entries.append(Entry(key, value, self.source))

    def ignore(self, name: str, reason: str) -> None:
        """Report a field that does not reach the profile."""
        self.faults.append(f"{name} is left out: {reason}.")

    def refuse(self, name: str, value: Any, expected: str) -> NoReturn:
        """Raise for a value that the owning tool refuses too."""
        remedy = "Correct it in that file, which its own tool would refuse too."
        raise ProfileError([Problem(f"expected {expected}", remedy, self.source, name, value)])

    def typed(self, name: str, value: Any, type_: type) -> Any:
        """A JSON value that must be of one type. Null counts as empty for an object or a list."""
        if value is None and type_ in (dict, list):
            return type_()
        if type_ is int and type(value) is float and value.is_integer():
            return int(value)
        if type(value) is not type_:
            self.refuse(name, value, _JSON_TYPES[type_])
        if isinstance(value, dict | list) and len(value) > MAX_ITEMS:
            message = f"more than the limit of {MAX_ITEMS} items"
            raise ProfileError([Problem(message, "Remove those not needed.", self.source, name)])
        return value

    def provider_options(self, provider: str, texts: Mapping[str, str]) -> dict[str, Any]:
        """A provider's options as people write them in a profile."""
        values = {}
        for option, text in texts.items():
            if option in OWN_KEYS:
                self.ignore(f"{provider}'s {option}", "a profile has its own use for this name")
            else:
                values[option] = _option_value(short_name(provider), option, text)
        return values

    def config_entry(self, name: str, text: str, run: bool = False) -> None:
        """Take a config entry as ONNX Runtime reads it, which may not be as it was meant."""
        key = f"run.{name}" if run else name
        setting = CATALOGUE.find(key)
        if setting and route_of(key) is (Route.RUN_ENTRY if run else Route.ENTRY):
            self._known_entry(key, text)
        elif setting or CATALOGUE.find(f"run.{name}") or CATALOGUE.find(name):
            self.ignore(name, f"it is not a {'run' if run else 'session'} config entry")
        else:
            self.set(f"unchecked.{key}", text)
            if not is_other_entry(name):
                hint = CATALOGUE.suggest(key) if len(self.faults) < _MAX_SUGGESTIONS else ""
                self.faults.append(f"{name} is unknown, so ORT may ignore it. {hint}".strip())

    def _known_entry(self, key: str, text: str) -> None:
        kind = CATALOGUE[key].kind
        if key.startswith("unchecked."):
            self.ignore(key, "ORT has no such entry")
        elif kind is FLAG and text not in ("0", "1"):
            self.set(key, False)
            self.faults.append(f"{entry_name(key)} is {text!r}, which ORT reads as off; on is '1'.")
        elif isinstance(kind, ListOf) and _has_other_separator(text, kind):
            self.ignore(entry_name(key), f"ORT splits it only at '{kind.separator}'")
        else:
            self.set(key, text or None)  # An empty text takes back what was inherited.


def _has_other_separator(text: str, kind: ListOf) -> bool:
    """Whether a profile would split this list at a place where ORT does not."""
    return any(splitter in text for splitter in kind.splitters if splitter != kind.separator)


class Writable(Target):
    """A format that `export` writes."""

    def write(self, settings: Settings, section: str | None) -> str:
        """The text for settings that `carry` has fitted. Only GenAI has a `section`."""
        raise NotImplementedError

    def is_only_an_export(self, text: str) -> bool:
        """Whether the text holds nothing but what `write` could have written."""
        raise NotImplementedError

    def caveats(self, settings: Settings) -> list[str]:
        """Where the tool's default differs from ORT's, and the settings leave it open."""
        return []


class Readable(Writable):
    """A format that `import` reads too."""

    def read(self, text: str, reading: Reading) -> None:
        """Read a whole file as its tool would, into `reading`."""
        raise NotImplementedError

    def option_meanings(self, provider: Provider) -> Mapping[str, object]:
        """A provider's options, in a form that is equal where the tool does the same with them."""
        return provider.option_meanings


def _option_value(provider: str, option: str, text: str) -> Any:
    """A number or a boolean, where that goes out again with the same spelling. Or else the text."""
    if re.fullmatch(r"0|-?[1-9][0-9]{0,19}", text):
        return int(text)
    for flag in (True, False):
        if Provider(provider, ((option, flag),)).option_texts[option] == text:
            return flag
    return text


def holds_only(node: Any, names: Iterable[str]) -> bool:
    """Whether a JSON value is an object with no keys but these."""
    return isinstance(node, dict) and node.keys() <= set(names)


def json_or_none(text: str) -> Any:
    """The JSON document, or None if the text is something else."""
    try:
        return json.loads(text)
    except (RecursionError, ValueError):
        return None


def parse_json(text: str, path: str) -> Any:
    """The JSON document. Raises an error that names `path` if the text is something else."""
    try:
        return json.loads(text)
    except RecursionError:
        raise FileError(f"'{path}' is nested too deeply to be a configuration.") from None
    except ValueError as error:
        raise FileError(f"'{path}' is not valid JSON: {error}.") from None


def dump_json(data: Any) -> str:
    return json.dumps(data, indent=2, ensure_ascii=False) + "\n"
