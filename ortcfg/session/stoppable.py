"""A run that a deadline, a `RunOptions` or a cancelled task can stop.

Each has native options of its own, so stopping it disturbs no other run.
"""

import math
import time
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

from ortcfg.backends.capi.options import NativeRunOptions
from ortcfg.backends.capi.session import NativeSession
from ortcfg.errors import ArgumentError, OrtError, RunTimeoutError, brief
from ortcfg.session.deadlines import DEADLINES
from ortcfg.session.run_options import RunOptions

_GENERAL_FAILURE = 1  # ORT_FAIL, the code that the runtime gives a run that was stopped


class StoppableRun:
    """It takes no lock, because a signal handler may stop it.

    Instead, each side sets its own attribute before it reads the other's: `stop` sets
    `_is_stopped`, and `run` sets `_native_options`. So at least one of them sees both.
    """

    def __init__(
        self,
        get_session: Callable[[], NativeSession],
        options: RunOptions | None,
        timeout: float | None,
    ) -> None:
        self._get_session = get_session
        self._options = _checked_options(options)
        self._timeout = _checked_timeout(timeout)
        self._deadline = time.monotonic() + self._timeout
        self._native_options: NativeRunOptions | None = None
        self._is_stopped = False
        self._has_timed_out = False

    def stop(self) -> None:
        self._is_stopped = True
        if self._native_options is not None:
            self._native_options.terminate()

    def _time_out(self) -> None:
        self._has_timed_out = True
        self.stop()

    def run(self, output_names: Any, input_feed: Any, out: Any) -> list[Any]:
        session = self._get_session()
        self._native_options = native_options = session.new_run_options(self._options._steps)
        try:
            self._options._stoppers.add(self.stop)
            if time.monotonic() >= self._deadline:
                self._time_out()
            elif self._deadline < math.inf:
                DEADLINES.add(self._time_out, self._deadline)
            if self._is_stopped or self._options.terminate:
                self._refuse_to_start(session)
            return session.runner.run(output_names, input_feed, out, native_options.address)
        except OrtError:
            if self._has_timed_out:
                raise self._timeout_error() from None
            raise
        finally:
            self._options._stoppers.discard(self.stop)
            if self._deadline < math.inf:
                DEADLINES.remove(self._time_out)

    async def run_in_thread(self, output_names: Any, input_feed: Any, out: Any) -> list[Any]:
        """Run in the loop's default executor. It ends only once the native run has."""
        import asyncio  # Imported late: it is slow to load, and whoever awaits this has it already.

        job = partial(self.run, output_names, input_feed, out)
        work = asyncio.get_running_loop().run_in_executor(None, job)
        time_left = self._deadline - time.monotonic()
        try:
            # Unlike awaiting the work itself, `wait` does not abandon it when it is cancelled.
            await asyncio.wait([work], timeout=time_left if time_left < math.inf else None)
            if not work.done():
                self._time_out()
                if not self._has_begun():
                    raise self._timeout_error()
                await asyncio.wait([work])
            return work.result()
        except asyncio.CancelledError:
            self.stop()
            if self._has_begun():
                await asyncio.wait([work])
            raise
        finally:
            work.cancel()  # A job that still waits is dropped, and an unread error is not logged.

    def _has_begun(self) -> bool:
        return self._native_options is not None

    def _refuse_to_start(self, session: NativeSession) -> None:
        """The runtime looks at its flag only before an operator, and some runs have none."""
        session.runner.owner()  # If the session is closed, that is the error to raise.
        raise OrtError(_GENERAL_FAILURE, "The run did not start, because terminate is set.")

    def _timeout_error(self) -> RunTimeoutError:
        return RunTimeoutError(f"The run was stopped at its timeout of {self._timeout:g} s.")


def _checked_options(options: object) -> RunOptions:
    if options is None:
        return RunOptions()
    if not isinstance(options, RunOptions):
        raise ArgumentError(
            f"run_options must be an ortcfg.RunOptions, not {brief(options)}. For the official "
            "RunOptions, with LoRA adapters, use ortcfg.InferenceSession."
        )
    return options


def _checked_timeout(timeout: Any) -> float:
    if timeout is None:
        return math.inf
    is_number = isinstance(timeout, Real) and not isinstance(timeout, bool)
    if not (is_number and timeout >= 0):  # The comparison is false for NaN too.
        raise ArgumentError(f"timeout must be seconds from 0, or None, not {brief(timeout)}.")
    try:
        return float(timeout)
    except OverflowError:  # An integer can be too large for a float.
        return math.inf
