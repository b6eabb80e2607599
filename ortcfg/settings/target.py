"""What every other tool has in common: it carries some settings, and loses the rest."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

from ortcfg.errors import Problem
from ortcfg.settings.areas.diagnostics import PROFILING
from ortcfg.settings.areas.graph import LEVEL
from ortcfg.settings.areas.memory import ARENA, MEMORY_PATTERN, SHARED_ARENA
from ortcfg.settings.areas.threads import EXECUTION_MODE, OWN_POOL
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route
from ortcfg.settings.kinds import AUTO, THREADS
from ortcfg.settings.providers import Provider
from ortcfg.settings.values import Settings, route_of

ReportLoss = Callable[[str], Any]  # returns None, so `return lose(...)` carries nothing
Keys = frozenset[str | Route]  # single keys, whole sections, and routes

# What holds without the key. A tool that cannot say these loses nothing.
IMPLICIT: dict[str, Any] = {
    LEVEL: "all",
    EXECUTION_MODE: "sequential",
    ARENA: True,
    MEMORY_PATTERN: True,
    OWN_POOL: True,
    SHARED_ARENA: False,
    PROFILING: False,
    "session.use_deterministic_compute": False,
    "session.use_device_allocator_for_initializers": False,
    "cache.enabled": False,
    "providers": (Provider("cpu"),),
}

# No other tool lets a session's options set up its process, or has the cache.
PROCESS_WIDE: Keys = frozenset({"env", "cache", OWN_POOL, SHARED_ARENA})


class Carried(NamedTuple):
    settings: Settings
    losses: list[Problem]


class Target:
    title: ClassVar[str]
    mapped: ClassVar[Keys]
    unsupported: ClassVar[Keys]

    def maps(self, key: str) -> bool:
        """The narrowest declaration decides. Every key must fall under one."""
        for scope in (key, key.partition(".")[0], route_of(key)):
            if scope in self.mapped | self.unsupported:
                return scope in self.mapped
        raise NotImplementedError(f"{key} is neither mapped nor unsupported for {self.title}")

    def fit(self, key: str, value: Any, lose: ReportLoss) -> Any:
        """As much of a mapped key's value as the tool can say. `lose` is told of the rest."""
        if CATALOGUE[key].kind is THREADS and value in (AUTO, 0):
            return lose("auto depends on the machine, and that of the target is unknown")
        return value

    def carry(self, settings: Settings, remedy: str) -> Carried:
        kept: dict[str, Any] = {}
        losses = []
        for key, value in settings.items():
            reasons: list[str] = []
            kept[key] = self.fit(key, value, reasons.append) if self.maps(key) else None
            if not self.maps(key) and value != IMPLICIT.get(key):
                reasons.append(f"{self.title} cannot carry this setting")
            losses += [settings.error(key, reason, remedy) for reason in reasons]
        return Carried(settings.changed(kept), losses)

    def plain_providers(self, providers: tuple[Provider, ...], lose: ReportLoss) -> list[Provider]:
        """Providers without the keys that only ortcfg reads."""
        plain = [Provider(provider.name, provider.options) for provider in providers]
        for provider in providers:
            if provider not in plain:
                lose(f"{self.title} has no optional, library or device_index for {provider.name}")
        return plain
