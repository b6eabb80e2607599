"""The Plan: this model, these final settings, from these sources, with these skipped."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from ortcfg.errors import Problem
from ortcfg.machine.cpus import ThreadCount
from ortcfg.machine.installed import RuntimeBuild
from ortcfg.model.source import Model
from ortcfg.profiles.resolver import Resolved
from ortcfg.settings.values import Settings


class Program(NamedTuple):
    """What a program has set on the official session that it is opening."""

    settings: Settings  # Their source is `PROGRAM`.
    other_options: Mapping[str, Any]  # JSON data: what has no key here, and may shape the graph
    why_not_cached: str | None = None


class PlanRequest(NamedTuple):
    """All that a plan is made from."""

    profile: Resolved
    runtime: RuntimeBuild
    model: Model | None = None
    callers: Collection[str] = ()  # the modules on the stack, for rules that ask
    program: Program | None = None  # It is given for the official back end, and only for that.


class Plan(NamedTuple):
    """What a back end applies as it stands. Nothing in it is left to count, imply or check."""

    request: PlanRequest
    model: Model | None
    rules: tuple[str, ...]
    settings: Settings
    threads: Mapping[str, ThreadCount]  # how each automatic count came about
    skipped: Mapping[str, str]  # the profile's keys that were left out, and why
    problems: tuple[Problem, ...]

    @property
    def source(self) -> Model:
        """The model, where the plan must have one."""
        if self.model is None:
            raise ValueError("This plan was made without a model.")
        return self.model

    def varied(self, changes: Mapping[str, Any], model: Model | None = None) -> "Plan":
        """A plan for a related load, such as that of the optimized model."""
        return self._replace(model=model or self.model, settings=self.settings.changed(changes))
