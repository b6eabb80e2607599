"""What every other tool has in common: it carries some settings, and loses the rest."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

from ortcfg.errors import Problem
from ortcfg.settings.areas.process import HUGE_PAGES
from ortcfg.settings.areas.rules import split_rule_key
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route
from ortcfg.settings.kinds import AUTO, THREADS
from ortcfg.settings.providers import Provider
from ortcfg.settings.values import Settings, route_of

# It is told why something is lost. It returns None, so `return lose(...)` carries nothing.
ReportLoss = Callable[[str], Any]
Keys = frozenset[str | Route]  # single keys, whole sections, and routes


class Carried(NamedTuple):
    settings: Settings
    losses: list[Problem]


class Target:
    title: ClassVar[str]
    mapped: ClassVar[Keys]
    unsupported: ClassVar[Keys]
    # Other tools have no cache and no rules, and their options cannot set up a process.
    maps_process_keys: ClassVar[bool] = False

    def maps(self, key: str) -> bool:
        """The narrowest declaration decides. Every session key must fall under one."""
        if CATALOGUE[key].scope == "process" or split_rule_key(key):
            return self.maps_process_keys or key in self.mapped
        for group in (key, key.partition(".")[0], route_of(key)):
            if group in self.mapped | self.unsupported:
                return group in self.mapped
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
            kept[key] = None
            if self.maps(key):
                kept[key] = self.fit(key, value, reasons.append)
            elif split_rule_key(key):
                reasons.append(f"a rule needs the model, and {self.title} is not told of it")
            elif key == HUGE_PAGES:
                continue  # It is a wish, which never makes anything fail.
            elif not _holds_anyway(key, value):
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


def _holds_anyway(key: str, value: Any) -> bool:
    """Whether a tool that cannot say this setting behaves as it says all the same."""
    if key.startswith("env."):
        return False  # These defaults are ortcfg's own. Elsewhere, telemetry is on.
    return bool(value == CATALOGUE[key].default)
