"""What becomes of a session in a forked child.

The child has none of the parent's other threads, and any lock that one of them held stays locked.
So it uses an inherited native session only if that has no threads and was idle. It opens any
other CPU session again, at first use, and leaves the inherited one untouched.
"""

import os
import weakref
from _thread import RLock
from collections.abc import Callable
from typing import Any

from ortcfg.backends.capi.environment import abandon_shared_arena
from ortcfg.backends.capi.session import CLOSED, NativeSession, was_forked_during_release
from ortcfg.plan.facts import Facts
from ortcfg.plan.plan import CPU_PROVIDER, Plan
from ortcfg.session.reopening import Reopener
from ortcfg.support.forking import holding_off_forks
from ortcfg.support.locks import after_fork

_LOST_POOL = (
    "This session was opened before a fork, and the shared pool's threads did not come along. "
    "Open it in the child, start processes with 'spawn', or use a profile without env.thread_pool."
)
_LOST_DEVICE = (
    "This session was opened before a fork, and only a session on the CPU alone survives one. "
    "Open it in the child, or start processes with 'spawn'."
)

_sessions: "weakref.WeakSet[ForkSafeSession]" = weakref.WeakSet()


class ForkSafeSession:
    """A native session, which a forked child replaces where it must."""

    def __init__(self, plan: Plan, facts: Facts) -> None:
        settings = plan.settings
        self._uses_shared_pool = settings.get("session.use_per_session_threads") is False
        self._uses_shared_arena = (
            bool(settings.get("session.use_env_allocators")) and not plan.uses_own_allocator
        )
        self._has_threads = (
            settings.get("session.intra_op_num_threads") != 1
            or settings.get("session.execution_mode") == "parallel"
        )
        reopener = None
        if hasattr(os, "fork") and not self._uses_shared_pool:
            reopener = Reopener(plan, facts)
        self.native = NativeSession(plan, facts)
        self._reopener = reopener if self.native.providers == [CPU_PROVIDER] else None
        self._must_reopen = False
        self._changing = RLock()
        # A plain run calls this, which is the C function itself except just after a fork.
        self.run: Callable[[Any, Any, Any], list[Any]] = self.native.runner.run
        _sessions.add(self)

    def current(self) -> NativeSession:
        """The native session that this process can use."""
        if self._must_reopen:
            with holding_off_forks(), self._changing:
                if self._must_reopen and self._reopener:
                    self._use(self._reopener.open())
        return self.native

    def close(self) -> None:
        with self._changing:
            self._reopener = None
            self._use(self.native)
        self.native.close()

    def _use(self, native: NativeSession) -> None:
        self.native, self.run = native, native.runner.run
        self._must_reopen = False

    def _reopen_and_run(self, output_names: Any, input_feed: Any, out: Any) -> list[Any]:
        return self.current().runner.run(output_names, input_feed, out)

    def _is_busy_in_shared_arena(self) -> bool:
        is_running = self.native.runner.is_running() and not self._must_reopen
        return is_running and self._uses_shared_arena

    def _after_fork(self, arena_was_busy: bool) -> None:
        self._changing = RLock()
        if self._uses_shared_pool:
            self.native.abandon(_LOST_POOL)
        elif self.native.providers != [CPU_PROVIDER]:
            self.native.abandon(_LOST_DEVICE)
        elif self._is_intact(arena_was_busy):
            self.native.adopt()
        else:
            # Only a session that is closed before its first use here comes to say this.
            self.native.abandon(CLOSED)
            if self._reopener:
                self._must_reopen, self.run = True, self._reopen_and_run

    def _is_intact(self, arena_was_busy: bool) -> bool:
        if self._has_threads or (arena_was_busy and self._uses_shared_arena):
            return False
        return not self.native.runner.is_running()


@after_fork
def _review_inherited_sessions() -> None:
    sessions = list(_sessions)
    arena_was_busy = was_forked_during_release() or any(
        session._is_busy_in_shared_arena() for session in sessions
    )
    if arena_was_busy:
        abandon_shared_arena()
    for session in sessions:
        session._after_fork(arena_was_busy)
