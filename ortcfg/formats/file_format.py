"""What the configuration files of other tools have in common."""

import json
import re
from collections.abc import Mapping
from typing import Any, NoReturn

from ortcfg.errors import FileError, Problem, ProfileError, Source
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route, entry_name
from ortcfg.settings.entries import Entry
from ortcfg.settings.kinds import FLAG, ListOf
from ortcfg.settings.target import Target
from ortcfg.settings.values import Settings, route_of


class Reading:
    """The entries that a tool takes from a file, and notes on what it passes over."""

    def __init__(self, path: str, section: str | None) -> None:
        self.source, self.section = Source(path), section
        self.entries: list[Entry] = []
        self.faults: list[str] = []  # where the file does not do what it seems to say
        self.notes: list[str] = []
        self.chooses_devices = False  # whether the tool does, because the file names no one device

    def set(self, key: str, value: Any) -> None:
        self.entries.append(Entry(key, value, self.source))

    def ignore(self, name: str, reason: str) -> None:
        self.faults.append(f"{name} is left out: {reason}.")

    def refuse(self, name: str, value: Any, expected: str) -> NoReturn:
        """For a value that the owning tool refuses too."""
        raise ProfileError([Problem(f"expected {expected}", "Fix it.", self.source, name, value)])

    def typed(self, name: str, value: Any, type_: type) -> Any:
        """A JSON value that must be of one type. Null counts as empty for an object or a list."""
        if value is None and type_ in (dict, list):
            return type_()
        if type_ is int and type(value) is float and value.is_integer():
            return int(value)
        words = {dict: "an object", list: "a list", str: "a string", bool: "true or false"}
        if type(value) is not type_:
            self.refuse(name, value, words.get(type_, "a whole number"))
        return value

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
            hint = CATALOGUE.suggest(key)
            self.faults.append(f"{name} is unknown, so ORT may ignore it. {hint}".strip())

    def _known_entry(self, key: str, text: str) -> None:
        kind = CATALOGUE[key].kind
        if key.startswith("unchecked."):
            self.ignore(key, "ORT has no such entry")
        elif kind is FLAG and text not in ("0", "1"):
            self.set(key, False)
            self.faults.append(f"{entry_name(key)} is {text!r}, which ORT reads as off; on is '1'.")
        elif isinstance(kind, ListOf) and any(
            splitter in text for splitter in kind.splitters.replace(kind.separator, "")
        ):
            self.ignore(entry_name(key), f"ORT splits it only at '{kind.separator}'")
        elif text:
            self.set(key, text)


class Writable(Target):
    def write(self, settings: Settings, section: str | None) -> str:
        raise NotImplementedError

    def is_whole(self, text: str) -> bool:
        """Whether this is the tool's whole file for a model, which an export is only a part of."""
        return False

    def caveats(self, settings: Settings) -> list[str]:
        """Where the tool's default differs from ORT's, and the settings leave it open."""
        return []


class Readable(Writable):
    def read(self, text: str, reading: Reading) -> None:
        raise NotImplementedError


def option_values(options: Mapping[str, str]) -> dict[str, Any]:
    """A provider's options as people write them in a profile."""

    def value(text: str) -> Any:
        if text.lower() in ("true", "false"):
            return FLAG.parse(text)
        return int(text) if re.fullmatch(r"0|-?[1-9][0-9]{0,19}", text) else text

    return {name: value(text) for name, text in options.items()}


def parse_json(text: str, path: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise FileError(f"'{path}' is nested too deeply to be a configuration.") from None
    except ValueError as error:
        raise FileError(f"'{path}' is not valid JSON: {error}.") from None


def dump_json(data: Any) -> str:
    return json.dumps(data, indent=2, ensure_ascii=False) + "\n"
