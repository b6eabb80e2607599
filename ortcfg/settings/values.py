"""A checked set of settings, each with its source."""

from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any

from ortcfg.errors import Problem, ProfileError, Source
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route, entry_name
from ortcfg.settings.entries import Entry

_IMPLIED = Source("ortcfg")
_SHORTEST_SECRET = 4  # A shorter text would be found in any message.


class Settings(Mapping[str, Any]):
    """Flat keys and canonical values. It is never changed: each method returns a copy."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.entries = {entry.key: entry for entry in entries}

    def __getitem__(self, key: str) -> Any:
        return self.entries[key].value

    def __contains__(self, key: object) -> bool:
        return key in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def effective(self, key: str) -> Any:
        """The key's value, or else what holds while it is unset."""
        return self.get(key, CATALOGUE[key].default)

    def keys_under(self, section: str) -> list[str]:
        return [key for key in self if key.startswith(f"{section}.")]

    def under(self, section: str) -> dict[str, Any]:
        """The values in a section, by the rest of their keys."""
        return {key[len(section) + 1 :]: self[key] for key in self.keys_under(section)}

    def changed(self, changes: Mapping[str, Any]) -> "Settings":
        """A copy with these already canonical values. None removes a key."""
        entries = dict(self.entries)
        for key, value in changes.items():
            entries[key] = Entry(key, value, entries[key].source if key in self else _IMPLIED)
        return Settings(entry for entry in entries.values() if entry.value is not None)

    def updated(self, later: "Settings") -> "Settings":
        """A copy in which the later settings win, each with its own source."""
        return Settings([*self.entries.values(), *later.entries.values()])

    def only(self, keys: Iterable[str]) -> "Settings":
        return Settings(self.entries[key] for key in keys)

    def without(self, keys: Container[str]) -> "Settings":
        return self.only(key for key in self if key not in keys)

    def routed(self, route: Route) -> dict[str, Any]:
        return {key: value for key, value in self.items() if route_of(key) is route}

    def plain(self) -> dict[str, Any]:
        return {key: CATALOGUE[key].kind.plain(value) for key, value in self.items()}

    def as_written(self) -> dict[str, Any]:
        """Like `plain`, with its interpolation in place of text that came from a variable."""
        values = self.plain()
        for key, entry in self.entries.items():
            if entry.source.written and not isinstance(entry.value, int | float):
                values[key] = entry.source.written
        return values

    def hidden_in(self, message: str) -> str:
        """The message, such as one of the runtime's, without any text that came from a variable."""
        for key, value in self.plain().items():
            if written := self.entries[key].source.written:
                for text in texts_in(value):
                    if text not in str(written) and len(text) >= _SHORTEST_SECRET:
                        message = message.replace(text, "...")
        return message

    def error(self, key: str, message: str, remedy: str) -> Problem:
        plain = CATALOGUE[key].kind.plain(self[key])
        return self.entries[key]._replace(value=plain).problem(message, remedy)

    def warning(self, key: str, message: str, remedy: str) -> Problem:
        return self.error(key, message, remedy)._replace(severity="warning")


def texts_in(value: Any) -> Iterator[str]:
    """Each text in this plain data, at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def route_of(key: str) -> Route:
    return Route.RUN_ENTRY if key.startswith("unchecked.run.") else CATALOGUE[key].route


def config_entries(settings: Settings, route: Route = Route.ENTRY) -> dict[str, str]:
    """The config entries of one route, as ORT names and spells them."""
    return {
        entry_name(key): CATALOGUE[key].kind.text(value)
        for key, value in settings.routed(route).items()
    }


def raise_errors(problems: Iterable[Problem]) -> None:
    if errors := [problem for problem in problems if problem.severity == "error"]:
        raise ProfileError(errors)
