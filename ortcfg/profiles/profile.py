"""Profile: checked settings, and where each came from."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ortcfg.errors import ArgumentError, Problem, Source
from ortcfg.profiles.options import SessionOptions
from ortcfg.profiles.rules import LoadedNames, profile_problems
from ortcfg.profiles.saving import profile_yaml
from ortcfg.settings.areas.rules import MATCH
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route
from ortcfg.settings.entries import (
    Entry,
    check_entries,
    check_unknown_key_count,
    duplicates,
    flatten,
    layer,
)
from ortcfg.settings.values import Settings, raise_errors, route_of
from ortcfg.support.files import StrPath, write_text


class Profile(Mapping[str, Any]):
    """An immutable mapping of flat keys to checked values, and a handler that applies them."""

    __slots__ = ("_config_dir", "_name", "_notes", "_settings")
    _config_dir: str | None

    def __init__(self, settings: Mapping[str, Any] | None = None) -> None:
        """Check settings.

        Args:
            settings: A nested or flat mapping of keys to values, or a Hydra node.

        Raises:
            ProfileError: A key or a value is wrong, or two settings contradict each other.
        """
        if not isinstance(settings, Mapping | None):
            raise ArgumentError(
                f"Profile takes a mapping, not {settings!r:.80}. For a name, use load_profile."
            )
        config_dir = None
        if type(settings).__module__.startswith("omegaconf"):
            from ortcfg.profiles.compose.interpolation import application_folder, entries_of_node

            entries, config_dir = entries_of_node(settings), application_folder()
        else:
            entries = flatten("", settings or {}, Source("Profile"))
        check_unknown_key_count(entries, CATALOGUE)
        problems = self._fill(layer(entries).values(), None)
        raise_errors([*duplicates(entries), *problems, *self._conflicts(problems)])
        # The rules of a Hydra application's node name that application's own profiles.
        self._config_dir = config_dir

    @classmethod
    def _inspect(
        cls, entries: Iterable[Entry], name: str | None, with_conflicts: bool = True
    ) -> tuple["Profile", list[Problem]]:
        """The good part of these entries, and all that is wrong with them."""
        profile = cls.__new__(cls)
        problems = profile._fill(entries, name)
        return profile, problems + (profile._conflicts(problems) if with_conflicts else [])

    def _fill(self, entries: Iterable[Entry], name: str | None) -> list[Problem]:
        given = list(entries)
        good, problems = check_entries(given)
        # Checking would lose the settings that a rule's names have led to already.
        loaded = {entry.key: entry for entry in given if isinstance(entry.value, LoadedNames)}
        good = [loaded.get(entry.key, entry) for entry in good]
        self._name, self._config_dir = name, None
        self._notes = Settings(entry for entry in good if route_of(entry.key) is Route.NOTE)
        self._settings = Settings(entry for entry in good if entry.key not in self._notes)
        return problems

    def _conflicts(self, known: list[Problem]) -> list[Problem]:
        # A rule whose match was refused need not be told that it has none.
        refused = {str(problem.key).partition(f".{MATCH}")[0] for problem in known}
        return [p for p in profile_problems(self._settings) if p.key not in refused]

    @property
    def name(self) -> str | None:
        """The name that it was loaded by."""
        return self._name

    @property
    def description(self) -> str:
        """What its file says that it is for."""
        return str(self._notes.get("description", ""))

    def source(self, key: str) -> str:
        """The file and line, or the override, that set a key.

        Args:
            key: A flat key that this profile has.
        """
        return str(self._settings.entries[key].source)

    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write a profile file that loads as this profile.

        Args:
            path: The file, such as `app.yaml`. Missing folders are made.
            overwrite: Whether a file that exists may be replaced.
        """
        write_text(path, self._yaml(Path(path).parent), overwrite)

    def _yaml(self, folder: Path | None = None) -> str:
        return profile_yaml(self._settings, self._notes, folder)

    def __call__(self, options: SessionOptions) -> None:
        """Apply the settings.

        Args:
            options: The `ortcfg.SessionOptions` to change.
        """
        if not isinstance(options, SessionOptions):
            raise ArgumentError(
                "A profile applies to ortcfg.SessionOptions. "
                "For the official class, use ortcfg.InferenceSession(model, options, profile=...)."
            )
        options._update(list(self._settings.entries.values()))

    def __getitem__(self, key: str) -> Any:
        return self._settings[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._settings)

    def __len__(self) -> int:
        return len(self._settings)

    def __hash__(self) -> int:
        return hash(frozenset(self.items()))

    def __repr__(self) -> str:
        return f"Profile({self._settings.plain()!r})"
