"""What is in effect for a session: `describe`, the INFO line and the `repr`."""

import marshal
import time
from typing import Any

from ortcfg.errors import ArgumentError
from ortcfg.support import log

# Each session that ortcfg opens keeps its report in this attribute.
REPORT_ATTRIBUTE = "_ortcfg_report"

Report = dict[str, Any]  # the fields of `describe`


def report_of(described: dict[str, Any], providers: list[str], started: float) -> Report:
    """A plan's `described`, completed. `started` is the `time.perf_counter()` before the open."""
    load_ms = round((time.perf_counter() - started) * 1000, 3)
    return described | {"providers": list(providers), "load_ms": load_ms}


def short_text(report: Report, class_name: str) -> str:
    """The session's `repr`."""
    rules = f", rules {'+'.join(report['rules'])}" if report["rules"] else ""
    profile = report["profile"] or "(unnamed)"
    return f"<{class_name} of {report['model']}, profile {profile}{rules}, cache {report['cache']}>"


def announce(report: Report, verbose: bool) -> None:
    if verbose:
        log.print_line(_line(report))
    if log.wants_info():
        log.info(_line(report))


def _line(report: Report) -> str:
    parts = {
        "profile": report["profile"] or "(unnamed)",
        "rules": ", ".join(report["rules"]),
        "cache": report["cache"],
        "providers": ", ".join(report["providers"]),
        "settings": ", ".join(f"{key}={value!r}" for key, value in report["settings"].items()),
        "skipped": ", ".join(f"{key} ({why})" for key, why in report["skipped"].items()),
    }
    facts = "; ".join(f"{name} {text}" for name, text in parts.items() if text)
    return f"Opened {report['model']} in {report['load_ms']:.0f} ms: {facts}".replace("\n", " ")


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
    if not isinstance(report, dict):
        raise ArgumentError(
            f"ortcfg did not open this {type(session).__name__}. Open it with ortcfg.Session or "
            "ortcfg.InferenceSession, inside ortcfg.patch, or under 'ortcfg run'."
        )
    copy: dict[str, Any] = marshal.loads(marshal.dumps(report))  # The caller may change it.
    return copy
