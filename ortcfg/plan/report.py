"""What is in effect for a session: `describe`, the INFO line and the `repr`."""

import time
from typing import Any, NamedTuple

from ortcfg.errors import ArgumentError
from ortcfg.plan.opening import CacheState
from ortcfg.plan.plan import Plan
from ortcfg.settings.areas.process import CACHE
from ortcfg.settings.values import Settings
from ortcfg.support import log

# Each session that ortcfg opens keeps its report in this attribute.
REPORT_ATTRIBUTE = "_ortcfg_report"


class Report(NamedTuple):
    """It holds no model, because one that was given as bytes may be large."""

    model: str
    profile: str | None
    rules: tuple[str, ...]
    settings: Settings
    skipped: dict[str, str]
    providers: tuple[str, ...]
    cache: CacheState
    load_ms: float

    @classmethod
    def of(cls, plan: Plan, cache: CacheState, providers: list[str], started: float) -> "Report":
        """`started` is the `time.perf_counter()` at which the open began."""
        return cls(
            model=str(plan.source.path or "(bytes)"),
            profile=plan.request.profile.name,
            rules=plan.rules,
            settings=plan.settings,
            skipped=dict(plan.skipped),
            providers=tuple(providers),
            cache=cache,
            load_ms=_milliseconds_since(started),
        )

    @classmethod
    def without_profile(
        cls,
        model: str,
        profile: str | None,
        skipped: dict[str, str],
        providers: list[str],
        started: float,
    ) -> "Report":
        """For a session that was opened as its program asked, because the profile failed."""
        cache: CacheState = "skipped" if CACHE in skipped else "off"
        load_ms = _milliseconds_since(started)
        return cls(model, profile, (), Settings(), skipped, tuple(providers), cache, load_ms)

    def as_data(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "profile": self.profile,
            "rules": list(self.rules),
            "settings": self.settings.plain(),
            "sources": {key: str(entry.source) for key, entry in self.settings.entries.items()},
            "skipped": dict(self.skipped),
            "providers": list(self.providers),
            "cache": self.cache,
            "load_ms": self.load_ms,
        }

    def short(self, class_name: str) -> str:
        """The session's `repr`."""
        rules = f", rules {'+'.join(self.rules)}" if self.rules else ""
        profile = self.profile or "(unnamed)"
        return f"<{class_name} of {self.model}, profile {profile}{rules}, cache {self.cache}>"

    def announce(self, verbose: bool) -> None:
        if verbose:
            log.print_line(self._line())
        if log.wants_info():
            log.info(self._line())

    def _line(self) -> str:
        settings = (f"{key}={value!r}" for key, value in self.settings.plain().items())
        parts = {
            "profile": self.profile or "(unnamed)",
            "rules": ", ".join(self.rules),
            "cache": self.cache,
            "providers": ", ".join(self.providers),
            "settings": ", ".join(settings),
            "skipped": ", ".join(f"{key} ({why})" for key, why in self.skipped.items()),
        }
        facts = "; ".join(f"{name} {text}" for name, text in parts.items() if text)
        return f"Opened {self.model} in {self.load_ms:.0f} ms: {facts}".replace("\n", " ")


def _milliseconds_since(started: float) -> float:
    return round((time.perf_counter() - started) * 1000, 3)


def describe(session: object) -> dict[str, Any]:
    """What is in effect for a session, as plain data that JSON can hold.

    Args:
        session: An `ortcfg.Session`, an `ortcfg.InferenceSession`, or an official session that
            was opened under `ortcfg.patch` or `ortcfg run`.

    Returns:
        `model`, `profile`, `rules` (those that matched), `settings` (flat, with `auto` as its
        number), `sources` (where each was set), `skipped` (key to reason), `providers`, `cache`
        (`hit`, `built`, `skipped` or `off`) and `load_ms`.

    Raises:
        ArgumentError: ortcfg did not open this session.
    """
    report = getattr(session, REPORT_ATTRIBUTE, None)
    if not isinstance(report, Report):
        raise ArgumentError(
            f"ortcfg did not open this {type(session).__name__}. Open it with ortcfg.Session or "
            "ortcfg.InferenceSession, inside ortcfg.patch, or under 'ortcfg run'."
        )
    return report.as_data()
