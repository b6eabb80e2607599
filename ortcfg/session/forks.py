"""What becomes of a session in a forked child."""

import weakref

from ortcfg.core.session import NativeSession
from ortcfg.plan.providers import CPU
from ortcfg.settings.areas.threads import EXECUTION_MODE, INTRA_THREADS
from ortcfg.settings.conflicts import uses_shared_pool
from ortcfg.settings.values import Settings
from ortcfg.support.locks import after_fork

_FORKED = (
    "This session was opened before a fork, and its threads did not come along. Open it in the "
    "child, start processes with 'spawn', or give it session.intra_op_num_threads=1."
)
_FORKED_IN_USE = "The process was forked while this session was running. Open it in the child."

_sessions: "weakref.WeakKeyDictionary[NativeSession, Settings]" = weakref.WeakKeyDictionary()


def watch(session: NativeSession, settings: Settings) -> None:
    _sessions[session] = settings


def _has_no_threads(session: NativeSession, settings: Settings) -> bool:
    return (
        settings.get(INTRA_THREADS) == 1
        and settings.get(EXECUTION_MODE) != "parallel"
        and not uses_shared_pool(settings)
        and session.providers == [CPU]
    )


@after_fork
def _abandon_inherited_sessions() -> None:
    """Releasing one would wait for threads that are gone, or for a lock that one of them held."""
    for session, settings in list(_sessions.items()):
        if not _has_no_threads(session, settings):
            session.abandon(_FORKED)
        elif session.runner.is_running():
            session.abandon(_FORKED_IN_USE)
