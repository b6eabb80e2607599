"""What is in effect for a session: `describe`, its line, its entry in the log, and the `repr`."""

import marshal
import os
import time
from typing import Any

from ortcfg.errors import ArgumentError
from ortcfg.profiles.chosen import ChosenProfile
from ortcfg.support import log
from ortcfg.support.guest import own_imports, raise_if_the_programs

# Each session that ortcfg opens keeps its report in this attribute.
REPORT_ATTRIBUTE = "_ortcfg_report"

Report = dict[str, Any]  # the fields of `describe`


def announce(
    described: dict[str, Any],
    providers: list[str],
    started: float,
    profile: ChosenProfile,
    api: str,
) -> Report:
    """Complete a plan's `described`, and tell whoever has asked to hear of each session.

    `started` is the `time.perf_counter()` before the open.
    """
    report, shared = split_described(described | {"providers": list(providers)})
    load_ms = round((time.perf_counter() - started) * 1000, 3)
    if profile.verbose or log.wants_info():
        line = f"{load_ms:.0f}".join(line_around_time(report))
        if profile.verbose:
            log.print_line(line)
        if log.wants_info():
            log.info(line)
    if profile.log:
        ending = f'"load_ms": {load_ms}, "pid": {os.getpid()}, "api": "{api}"'
        _append(profile.log, f"{{{fields_for_log(report, shared)}, {ending}}}\n")
    return report | {"load_ms": load_ms}


def split_described(described: dict[str, Any]) -> tuple[Report, Report]:
    """Its fields as they are, and those that take their place in a file for sharing."""
    report = dict(described)
    return report, report.pop("for_sharing", {})


def fields_for_log(report: Report, shared: Report) -> str:
    """They are JSON, without the braces."""
    with own_imports():
        import json  # Imported late: few starts write a log.

    return json.dumps(report | shared)[1:-1]


def _append(path: str, line: str) -> None:
    """One write to a file that is open for appending keeps the lines of processes apart."""
    try:
        with open(path, "ab", buffering=0) as file:
            file.write(line.encode())
    except OSError as error:
        raise_if_the_programs(error)
        log.warn_once(f"Cannot write to the log '{path}': {error.strerror}.")


def short_text(report: Report, class_name: str) -> str:
    """The session's `repr`."""
    rules = f", rules {'+'.join(report['rules'])}" if report["rules"] else ""
    profile = report["profile"] or "(unnamed)"
    return f"<{class_name} of {report['model']}, profile {profile}{rules}, cache {report['cache']}>"


def line_around_time(report: Report) -> tuple[str, str]:
    """The line of `verbose=true`, before and after the load's milliseconds."""
    parts = {
        "profile": report["profile"] or "(unnamed)",
        "rules": ", ".join(report["rules"]),
        "replaced by": report["replaced_by"],
        "cache": report["cache"],
        "providers": ", ".join(report["providers"]),
        "settings": ", ".join(f"{key}={value!r}" for key, value in report["settings"].items()),
        "skipped": ", ".join(f"{key} ({why})" for key, why in report["skipped"].items()),
    }
    facts = "; ".join(f"{name} {text}" for name, text in parts.items() if text)
    return f"Opened {report['model']} in ".replace("\n", " "), f" ms: {facts}".replace("\n", " ")


def describe(session: object) -> dict[str, Any]:
    """What is in effect for a session, as plain data that JSON can hold.

    Args:
        session: An `ortcfg.Session`, an `ortcfg.InferenceSession`, or an official session that
            was opened under `ortcfg.patch` or `ortcfg run`.

    Returns:
        `model`, `replaced_by` (the model that was opened in its place, or None), `profile`,
        `rules` (those that matched), `settings` (flat, with `auto` as its number), `sources` (where
        each was set), `skipped` (key to reason), `providers`, `cache` (`hit`, `built`, `skipped` or
        `off`) and `load_ms`.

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
