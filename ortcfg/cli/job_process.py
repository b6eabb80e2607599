"""The process of a sweep's job, which never outlives the command.

The job watches a pipe from its parent. The parent's end closes when the parent wants the job to
stop, and also when the parent dies, even by SIGKILL.
"""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

import psutil

from ortcfg.cli import endings
from ortcfg.cli.outcome import INTERRUPTED, Outcome

_SECONDS_TO_CLEAN_UP = 5


def run_in_own_process(job: Callable[[], Outcome]) -> Outcome:
    """The job's outcome. If it raises or crashes, the outcome says so."""
    context = multiprocessing.get_context("spawn")
    from_job, to_parent = context.Pipe(duplex=False)
    from_parent, to_job = context.Pipe(duplex=False)
    process = context.Process(target=_main_of_job, args=(job, from_parent, to_parent))
    outcome: Outcome | None = None
    try:
        with from_parent, to_parent:  # The job has its own copies of these ends.
            process.start()
        with suppress(EOFError):
            outcome = from_job.recv()
        process.join()
    finally:
        to_job.close()
        from_job.close()
        if process.is_alive():
            process.join(_SECONDS_TO_CLEAN_UP)
            process.kill()
            process.join()
    return outcome or _failed(f"The job's process ended abruptly, with status {process.exitcode}.")


@contextmanager
def stopping_launched_processes() -> Iterator[None]:
    """On an interruption, stop the processes that a Hydra launcher started inside the block."""
    earlier = set(psutil.Process().children())
    try:
        yield
    except KeyboardInterrupt:
        launched = []
        for child in set(psutil.Process().children()) - earlier:
            with suppress(psutil.Error):
                # That helper of multiprocessing ignores SIGTERM, and ends when we do.
                if "resource_tracker" not in " ".join(child.cmdline()):
                    launched += [child, *child.children(recursive=True)]
        for process in launched:
            with suppress(psutil.Error):
                process.terminate()
        _, remaining = psutil.wait_procs(launched, _SECONDS_TO_CLEAN_UP)
        for process in remaining:
            with suppress(psutil.Error):
                process.kill()
        raise


def _main_of_job(
    job: Callable[[], Outcome], from_parent: Connection, to_parent: Connection
) -> None:
    # Ctrl-C reaches the job directly, and then once more through its parent.
    signals = [*endings.STOP_SIGNALS, signal.SIGINT]
    try:
        with endings.stopping_on(signals, endings.StopRequest()):
            threading.Thread(target=_stop_with_parent, args=(from_parent,), daemon=True).start()
            outcome = job()
    except KeyboardInterrupt:
        outcome = _failed("Interrupted.")._replace(status=INTERRUPTED)
    except Exception as error:
        if endings.wants_traceback():
            raise
        outcome = _failed(endings.failure_message(error))
    with suppress(BrokenPipeError):  # The parent may have stopped listening.
        to_parent.send(outcome)


def _stop_with_parent(from_parent: Connection) -> None:
    with suppress(EOFError, OSError):
        from_parent.recv_bytes()  # Nothing is ever sent, so this waits for the pipe to close.
    signal.raise_signal(signal.SIGTERM)
    # Python handles the signal only when the job comes back from native code, if it ever does.
    time.sleep(_SECONDS_TO_CLEAN_UP)
    os._exit(endings.TERMINATED)


def _failed(message: str) -> Outcome:
    return Outcome({"error": message}, [], [message], 1)
