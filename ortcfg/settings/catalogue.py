"""All the declarations, and finding the one for a key."""

from collections.abc import Collection, Iterable

from ortcfg.settings.areas import (
    devices,
    diagnostics,
    experts,
    graph,
    memory,
    model_files,
    notes,
    process,
    rules,
    run,
    threads,
)
from ortcfg.settings.areas.rules import MATCH, RULES, split_rule_key
from ortcfg.settings.declaration import Route, SettingSpec
from ortcfg.settings.kinds import VERBATIM
from ortcfg.support.spelling import did_you_mean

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

    def __init__(
        self, settings: Iterable[SettingSpec], rule_keys: Iterable[SettingSpec] = ()
    ) -> None:
        """With `rule_keys`, those and every setting may also stand under `models.NAME.`."""
        self.settings = {spec.key: spec for spec in settings}
        self.rule_keys = {spec.key: spec for spec in rule_keys}
        self._aliases = {spec.alias: spec.key for spec in self.settings.values() if spec.alias}
        self._families = [spec for key, spec in self.settings.items() if key.endswith(".*")]
        self.sections = {RULES} if self.rule_keys else set()
        for key in self.settings:
            while key := key.rpartition(".")[0]:
                self.sections.add(key)

    def extended(self, settings: Iterable[SettingSpec]) -> "Catalogue":
        return Catalogue([*self.settings.values(), *settings], self.rule_keys.values())

    def canonical(self, key: str) -> str:
        if (inner := self._inside_rule(key)) is not None:
            return key.removesuffix(inner) + self._aliases.get(inner, inner)
        return self._aliases.get(key, key)

    def find(self, key: str) -> SettingSpec | None:
        if (inner := self._inside_rule(key)) is None:
            return self._find_plain(key)
        spec = self.rule_keys.get(inner) or self._find_plain(inner)
        if spec is None or spec.route is Route.NOTE:
            return None
        return spec._replace(key=key, setter=None, alias=None)

    def __getitem__(self, key: str) -> SettingSpec:
        spec = self.find(key)
        if spec is None:
            raise KeyError(key)
        return spec

    def is_section(self, key: str) -> bool:
        if (inner := self._inside_rule(key)) is None:
            return key in self.sections
        return inner in ("", MATCH) or (inner in self.sections and inner != RULES)

    def covers(self, key: str) -> bool:
        return self.is_section(key) or self._inside_rule(key) is not None or bool(self.find(key))

    def is_leaf(self, key: str) -> bool:
        """Whether a mapping under this key is its value, and not more keys."""
        if (inner := self._inside_rule(key)) is not None:
            return inner in self.rule_keys or self._aliases.get(inner, inner) in self.settings
        return self.canonical(key) in self.settings

    def suggest(self, key: str) -> str:
        """What the author of an unknown key probably meant, as a sentence, or nothing."""
        if inner := self._inside_rule(key):
            return (
                _moved(inner, self.rule_keys)
                or did_you_mean(inner, [*self.rule_keys, MATCH], cutoff=0.8)
                or self._suggest_plain(inner)
                or "A rule takes match, profile, replace and any setting, and its name has no dot."
            )
        return self._suggest_plain(key)

    def _inside_rule(self, key: str) -> str | None:
        """The rest of a key under `models.NAME`."""
        parts = split_rule_key(key) if self.rule_keys else None
        return parts[1] if parts else None

    def _find_plain(self, key: str) -> SettingSpec | None:
        if spec := self.settings.get(self._aliases.get(key, key)):
            return spec
        for family in self._families:
            prefix = family.key.removesuffix("*")
            if key.startswith(prefix) and key != prefix:
                return family
        return None

    def _suggest_plain(self, key: str) -> str:
        name = key.partition(".")[2] or key
        # A misspelt section of free names, as in `free_dimension.batch`.
        family_keys = [
            family.key.replace("*", name)
            for family in self._families
            if "." in key and family.key[:2] == key[:2]
        ]
        return (
            _moved(key, self.settings)
            or did_you_mean(key, [*self.settings, *self.sections], cutoff=0.8)
            or did_you_mean(key, family_keys)
            or did_you_mean(key, self.settings, cutoff=0.65)
        )


def _moved(key: str, known: Collection[str]) -> str:
    """The advice for a key that is spelt right, and stands in the wrong section."""
    for ending in (key, key.partition(".")[2] or key, key.rpartition(".")[2]):
        places = [place for place in known if f".{place}".endswith(f".{ending}")]
        if len(places) == 1 or (places and ending == key):
            where = places[0].partition(".")[0] if "." in places[0] else "the top level"
            return f"It belongs under {where}: write '{places[0]}'."
    return ""


CATALOGUE = Catalogue((spec for area in AREAS.values() for spec in area), rules.SETTINGS)
