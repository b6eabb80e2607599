"""The planner's answer in terms of settings, before it is turned into a back end's steps."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ortcfg.errors import Problem, Source
from ortcfg.machine.facts import ThreadCount
from ortcfg.model.source import Model
from ortcfg.plan.facts import Facts
from ortcfg.settings.values import Settings

PROGRAM = Source("program")  # the source of what the program has set itself


class Decision(NamedTuple):
    facts: Facts
    profile_name: str | None
    rules: tuple[str, ...]
    asked: Settings  # what the profile has for this model
    settings: Settings  # with the program's own, and with those that others imply
    threads: Mapping[str, ThreadCount]  # how each automatic count came about
    skipped: Mapping[str, str]  # the profile's keys that were left out, and why
    problems: tuple[Problem, ...]
    warnings: tuple[tuple[str, str | None], ...] = ()  # as in `Plan`
    fails_once_open: bool = False
    replaced: str | None = (
        None  # the program's own model, where the facts name another in its place
    )

    def varied(self, changes: Mapping[str, Any]) -> "Decision":
        """The decision for a related load, such as that of the optimized model."""
        # A key that is changed is no longer the program's, whose own value would be applied.
        theirs = changes.keys() - profile_keys(self.settings)
        return self._replace(settings=self.settings.without(theirs).changed(changes))


def profile_keys(settings: Settings) -> list[str]:
    return [key for key, entry in settings.entries.items() if entry.source != PROGRAM]


def model_of(facts: Facts) -> Model | None:
    if facts.model_path is not None:
        return Model(Path(facts.model_path), facts.model_as_given)
    return None if facts.model_bytes is None else Model(facts.model_bytes)


def with_model(facts: Facts, model: Model | None) -> Facts:
    """The same facts about this model."""
    source = model.source if model else None
    return facts._replace(
        model_path=str(source) if isinstance(source, Path) else None,
        model_as_given=model.as_given if model else None,
        model_bytes=source if isinstance(source, bytes) else None,
    )
