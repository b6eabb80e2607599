"""Questions about recorded sessions that several findings ask."""

from itertools import groupby, pairwise

from ortcfg.plan.planner.decision import PROGRAM
from ortcfg.recording.layout import Setup
from ortcfg.recording.usage import ModelUse, SessionUse, Usage, most_at_once
from ortcfg.settings.areas.model_files import SAVED_MODEL
from ortcfg.settings.areas.process import POOL_THREADS
from ortcfg.settings.areas.threads import INTRA_THREADS, OWN_POOL
from ortcfg.settings.providers import short_name


def threads_of(session: SessionUse) -> int:
    settings = session.setup.settings
    key = POOL_THREADS if settings.get(OWN_POOL) is False else INTRA_THREADS
    return int(settings.get(key) or session.process.start.default_threads)


def called_sessions(model: ModelUse) -> list[SessionUse]:
    """An inherited session is left out, because its threads stayed in the parent."""
    return [session for session in model.loads if session.last_call is not None]


def processes_at_once(usage: Usage) -> int:
    spans: dict[int, tuple[float, float]] = {}
    for session in (session for model in usage.models for session in model.sessions):
        if session.first_call is not None and session.last_call is not None:
            first, last = spans.get(id(session.process), (session.first_call, session.last_call))
            spans[id(session.process)] = (
                min(first, session.first_call),
                max(last, session.last_call),
            )
    return max(most_at_once(spans.values()), 1)


def reopenings(model: ModelUse) -> list[SessionUse]:
    """The sessions that took the place of an earlier one, which was never called again."""
    found = []
    opened = [session for session in model.sessions if session.start.cause == "opened"]
    for _, sessions in groupby(opened, lambda session: id(session.process)):
        for earlier, later in pairwise(sessions):
            done = earlier.closed if earlier.last_call is None else earlier.last_call
            if done is not None and done <= later.start.at + later.start.seconds:
                found.append(later)
    return found


def cache_would_apply(setup: Setup) -> bool:
    return (
        setup.report("cache", "off") == "off"
        and not setup.why_not_cached
        and is_on_the_cpu(setup)
        and not str(setup.path).endswith(".ort")
        and SAVED_MODEL not in setup.settings
    )


def is_on_the_cpu(setup: Setup) -> bool:
    return set(map(short_name, setup.providers)) <= {"cpu", "azure"}


def is_the_programs_choice(setup: Setup, key: str) -> bool:
    """Whether no profile has set this key. What a profile sets, its user has meant."""
    sources = setup.report("sources", None)
    return not isinstance(sources, dict) or sources.get(key) in (None, str(PROGRAM))
