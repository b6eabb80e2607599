"""A model is opened again and again, in one process or in a new one each time."""

from collections.abc import Iterator

from ortcfg.recording.findings.evidence import Evidence, Finding
from ortcfg.recording.findings.sessions import called_sessions, reopenings
from ortcfg.recording.usage import ModelUse, SessionUse

_LEAST_REOPENINGS = 2


def find(evidence: Evidence) -> Iterator[Finding]:
    for model in evidence.models:
        if len(again := reopenings(model)) >= _LEAST_REOPENINGS:
            what = (
                f"opened {model.name} {len(model.loads)} times, where one session in each process"
            )
            remedy = (
                "Make the session, or the object that holds it, once, and keep it. In Python, put "
                "@functools.cache on the function that makes it."
            )
        elif len(again := _in_later_processes(model)) >= _LEAST_REOPENINGS:
            what = f"opened {model.name} in {len(again) + 1} processes in turn, where one process"
            remedy = (
                "Keep one process alive with the session, and send it the requests, as a pool of "
                "workers or a small server does."
            )
        else:
            continue
        wasted = sum(session.start.seconds for session in again)
        message = (
            f"{again[0].setup.opened_by} {what} would do. That took {wasted * 1000:,.0f} ms more."
        )
        yield Finding("reopened", message, remedy, evidence.time_cost(wasted))


def _in_later_processes(model: ModelUse) -> list[SessionUse]:
    """The sessions of short-lived processes that each began after an earlier one had ended."""
    if model.seconds > model.load_seconds * 5:
        return []  # Each process has done enough work to be worth its load.
    firsts = {id(session.process): session for session in reversed(called_sessions(model))}
    first_end = min((session.process.last_seen for session in firsts.values()), default=0)
    return [session for session in firsts.values() if session.start.at >= first_end]
