"""A profile's settings before any model is known, and their way to a session or another process."""

import json
from typing import Any, NamedTuple

from ortcfg.errors import Source
from ortcfg.profiles.chosen import ChosenProfile
from ortcfg.profiles.rules import rules_of, with_profiles_written_out
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.entries import Entry, check_entry
from ortcfg.settings.kinds import PATH, ListOf
from ortcfg.settings.providers import PROVIDER
from ortcfg.settings.values import Settings
from ortcfg.support.dependencies import absolute


class Resolved(NamedTuple):
    name: str | None
    settings: Settings  # with the rules

    @classmethod
    def of(cls, chosen: ChosenProfile) -> "Resolved":
        rows = json.loads(chosen.text)
        entries = (check_entry(Entry(key, value, Source(*source))) for key, value, source in rows)
        return cls(chosen.name, Settings(entries)).with_absolute_paths()

    def chosen(self) -> ChosenProfile:
        settings = with_profiles_written_out(self.settings)
        plain = settings.plain()
        openers = [rule.match.get("match.opened_by") for rule in rules_of(settings)]
        return ChosenProfile(
            name=self.name,
            text=json.dumps([(key, plain[key], settings.entries[key].source) for key in plain]),
            openers=tuple(sorted(set(filter(None, openers)))),
            cache_dir=settings.get("cache.dir"),
            telemetry=settings.effective("env.telemetry"),
        )

    def with_absolute_paths(self) -> "Resolved":
        """A program may change its working directory before it opens a model, or opens it again."""
        settings = with_profiles_written_out(self.settings)
        changes: dict[str, Any] = {}
        for key, value in settings.items():
            spec = CATALOGUE[key]
            if spec.kind is PATH and not spec.beside_model:
                changes[key] = absolute(value)
            elif isinstance(spec.kind, ListOf) and spec.kind.item is PATH:
                changes[key] = tuple(map(absolute, value))
            elif isinstance(spec.kind, ListOf) and spec.kind.item is PROVIDER:
                changes[key] = tuple(
                    provider._replace(library=provider.library and absolute(provider.library))
                    for provider in value
                )
        return self._replace(settings=settings.changed(changes))
