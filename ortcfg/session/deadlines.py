"""The one thread that stops every run whose deadline has passed. It starts at the first need."""

import math
import threading
import time
from collections.abc import Callable

from ortcfg.support.locks import after_fork

Action = Callable[[], None]


class Deadlines:
    def __init__(self) -> None:
        self._reset()
        after_fork(self._reset)  # A child has neither the thread nor the runs.

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._pending: dict[Action, float] = {}  # It has at most one item for each running thread.
        self._next_wake = math.inf
        self._has_thread = False

    def add(self, action: Action, deadline: float) -> None:
        """Call the action at this `time.monotonic()`, unless it is removed first."""
        with self._changed:
            if not self._has_thread:
                threading.Thread(target=self._watch, name="ortcfg-deadlines", daemon=True).start()
                self._has_thread = True
            self._pending[action] = deadline
            # Most runs end in time, and in a stream of them the thread is left asleep.
            if deadline < self._next_wake:
                self._next_wake = deadline
                self._changed.notify()

    def remove(self, action: Action) -> None:
        with self._changed:
            self._pending.pop(action, None)

    def _watch(self) -> None:
        with self._changed:
            while True:
                self._call_those_due()
                self._changed.wait(min(self._next_wake - time.monotonic(), threading.TIMEOUT_MAX))

    def _call_those_due(self) -> None:
        now = time.monotonic()
        for action in [action for action, deadline in self._pending.items() if deadline <= now]:
            del self._pending[action]
            action()
        if self._next_wake <= now:
            self._next_wake = min(self._pending.values(), default=math.inf)


DEADLINES = Deadlines()
