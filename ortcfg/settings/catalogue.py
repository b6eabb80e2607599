"""All the declarations, and finding the one for a key."""

from collections.abc import Iterable

from ortcfg.errors import did_you_mean
from ortcfg.settings.areas import (
    devices,
    diagnostics,
    experts,
    graph,
    memory,
    model_files,
    notes,
    process,
    run,
    threads,
)
from ortcfg.settings.declaration import SettingSpec
from ortcfg.settings.kinds import VERBATIM

_UNCHECKED = SettingSpec(
    "unchecked.*",
    VERBATIM,
    "A config entry that this catalogue lacks, passed as it is. unchecked.run.* is a run entry.",
    numerics="yes",
)

AREAS = {
    "Threads": threads.SETTINGS,
    "Memory": memory.SETTINGS,
    "Graph and kernels": graph.SETTINGS,
    "Devices": devices.SETTINGS,
    "Model files": model_files.SETTINGS,
    "Diagnostics": diagnostics.SETTINGS,
    "Mixture of experts": experts.SETTINGS,
    "Each run": run.SETTINGS,
    "The process": process.SETTINGS,
    "Everything else": (_UNCHECKED, *notes.SETTINGS),
}


class Catalogue:
    """Declarations by key. A key that ends in `.*` stands for any name in that place."""

    def __init__(self, settings: Iterable[SettingSpec]) -> None:
        self.settings = {setting.key: setting for setting in settings}
        self._aliases = {s.alias: s.key for s in self.settings.values() if s.alias}
        self._families = [s for key, s in self.settings.items() if key.endswith(".*")]
        self.sections = {
            key[:index]
            for key in self.settings
            for index, letter in enumerate(key)
            if letter == "."
        }

    def canonical(self, key: str) -> str:
        return self._aliases.get(key, key)

    def find(self, key: str) -> SettingSpec | None:
        return self.settings.get(self.canonical(key)) or next(
            (s for s in self._families if key.startswith(s.key[:-1]) and key != s.key[:-1]), None
        )

    def __getitem__(self, key: str) -> SettingSpec:
        setting = self.find(key)
        if setting is None:
            raise KeyError(key)
        return setting

    def covers(self, key: str) -> bool:
        return key in self.sections or self.find(key) is not None

    def is_leaf(self, key: str) -> bool:
        """Whether a mapping under this key is its value, and not more keys."""
        return self.canonical(key) in self.settings

    def suggest(self, key: str) -> str:
        """What the author of an unknown key probably meant."""
        name = key.partition(".")[2] or key
        for ending in (key, name, key.rpartition(".")[2]):
            places = [known for known in self.settings if f".{known}".endswith(f".{ending}")]
            if len(places) == 1 or (places and ending == key):
                where = places[0].partition(".")[0] if "." in places[0] else "the top level"
                return f"It belongs under {where}: write '{places[0]}'."
        family_keys = [s.key.replace("*", name) for s in self._families]
        return (
            did_you_mean(key, [*self.settings, *self.sections], cutoff=0.8)
            or did_you_mean(key, [k for k in family_keys if "." in key and k[:2] == key[:2]])
            or did_you_mean(key, self.settings, cutoff=0.65)
        )


CATALOGUE = Catalogue(setting for area in AREAS.values() for setting in area)
