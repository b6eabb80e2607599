"""Running a task in fresh processes, and leaving nothing behind however that ends."""

import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple, TypeVar

import psutil

from ortcfg.errors import ArgumentError, MeasurementError
from ortcfg.launch.environment import environment_with
from ortcfg.launch.launcher import launch_of
from ortcfg.profiles.resolved import Resolved
from ortcfg.recording.environment import plain_environment
from ortcfg.support.files import file_errors

T = TypeVar("T")

LONGEST_WAIT = 600  # seconds, which is enough for TensorRT to build an engine


class OutOfTime(Exception):
    """The budget ended during a sample, which is not the candidate's fault."""


class WorkerTimeout(MeasurementError):
    """A worker gave no result in the time allowed."""


@contextmanager
def within_budget(deadline: float) -> Iterator[None]:
    """A worker that times out at the budget's deadline has not hung: the time is simply over."""
    try:
        yield
    except WorkerTimeout:
        if time.monotonic() >= deadline:
            raise OutOfTime from None
        raise


class Worker(NamedTuple):
    """One of the processes that run a task at the same time."""

    folder: Path  # private, shared by these workers, and removed when they end
    number: int
    group_size: int

    def file(self, purpose: str) -> Path:
        """The path of a file that is this worker's alone."""
        return self.folder / f"{purpose}-{self.number}"

    def wait_for_all(self, step: str) -> None:
        """Return once every worker of the group has reached the step of this name."""
        self.file(step).touch()
        for number in range(self.group_size):
            while not self._replace(number=number).file(step).exists():
                time.sleep(0.002)


def in_fresh_process(
    task: Callable[[Worker], T], timeout: float, profile: Resolved | None = None
) -> T:
    """The task's result from one new process. See `in_fresh_processes`."""
    return in_fresh_processes(task, timeout, 1, profile)[0]


def in_fresh_processes(
    task: Callable[[Worker], T], timeout: float, count: int, profile: Resolved | None = None
) -> list[T]:
    """The task's result from each of several new processes, which run at the same time.

    Args:
        task: What each process calls. It is pickled, and so is its result.
        timeout: The seconds that they have.
        count: How many processes.
        profile: If it is given, they start as they would under `ortcfg run` with this profile.

    Raises:
        OrtcfgError: The first that a task raised, or a MeasurementError for a crash or a hang.
    """
    with ExitStack() as cleanup:
        with file_errors("write a worker's task under", tempfile.gettempdir()):
            # The folder is entered first, so that it is removed after the processes have ended.
            # Windows cannot remove a file that another program has open, which must not cost
            # the result.
            temporary = tempfile.TemporaryDirectory(prefix="ortcfg-", ignore_cleanup_errors=True)
            folder = Path(cleanup.enter_context(temporary))
            _write_task(task, folder / "task")
        workers = [Worker(folder, number, count) for number in range(count)]
        running = {worker: cleanup.enter_context(_start(worker, profile)) for worker in workers}
        results = _collect(running, timeout)
        return [results[worker] for worker in workers]


def _write_task(task: object, path: Path) -> None:
    try:
        with open(path, "wb") as file:
            pickle.dump(task, file, protocol=5)  # With this one, reading makes no second copy.
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise ArgumentError(
            f"The inputs cannot be sent to a measuring process: {error}. Give NumPy arrays."
        ) from None


@contextmanager
def _start(worker: Worker, profile: Resolved | None) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-P", "-m", "ortcfg.measure.workers.main", *map(str, worker)]
    variables = {
        "PYTHONPATH": os.pathsep.join(sys.path),
        # NumPy's idle BLAS threads would otherwise be counted as the profile's.
        "OPENBLAS_NUM_THREADS": "1",
    }
    # An enclosing `ortcfg run` or `record` must not reach what is measured.
    environment = plain_environment(os.environ | variables)
    if profile:
        environment = environment_with(launch_of(profile, native=False), environment)
    with (
        open(worker.file("log"), "wb") as log,
        process_tree(
            [*command, str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=environment,
        ) as process,
    ):
        yield process


@contextmanager
def process_tree(command: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """A process that is killed, with all that it started, when the block ends.

    Args:
        command: The program and its arguments.
        **options: Passed on to `subprocess.Popen`.
    """
    with ExitStack() as cleanup:
        # Popen returns only some time after the process has begun to run. An exception from
        # Ctrl-C in that time would leave a process that nobody knows of.
        with _signals_deferred():
            # In a session of its own, it does not get the terminal's Ctrl-C, which is ours.
            process = subprocess.Popen(command, start_new_session=True, **options)
            cleanup.enter_context(process)
            cleanup.callback(_kill_tree, process)
        yield process


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Run Python's signal handlers only after the block. A signal mask would be inherited."""
    if threading.current_thread() is not threading.main_thread():
        yield  # Handlers run only in the main thread.
        return
    received: list[tuple[int, FrameType | None]] = []
    handlers: dict[int, Callable[[int, FrameType | None], object]] = {}
    try:
        for number in map(int, signal.valid_signals()):
            if callable(handler := signal.getsignal(number)):
                handlers[number] = handler
                signal.signal(number, lambda number, frame: received.append((number, frame)))
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number, frame in received:
            handlers[number](number, frame)


def _kill_tree(process: subprocess.Popen[bytes]) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):  # the whole group has ended already
            os.killpg(process.pid, signal.SIGKILL)
    elif process.poll() is None:
        # In a virtual environment, python.exe only launches the real Python. That child holds
        # the log open, and Windows cannot remove an open file, so it must have ended too.
        with suppress(psutil.NoSuchProcess):
            children = psutil.Process(process.pid).children(recursive=True)
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
            psutil.wait_procs(children, timeout=10)
    process.kill()
    process.wait()


def _collect(running: dict[Worker, subprocess.Popen[bytes]], timeout: float) -> dict[Worker, Any]:
    """Watch all the workers, because if one fails, the others would wait for it for ever."""
    deadline, results = time.monotonic() + timeout, {}
    while True:
        for worker, process in running.items():
            if worker not in results and process.poll() is not None:
                results[worker] = _result_of(worker, process.returncode)
        if len(results) == len(running):
            return results
        if time.monotonic() >= deadline:
            raise WorkerTimeout(f"hung: no result in {timeout:.3g} s (timeout= allows more)")
        time.sleep(0.02)


def _result_of(worker: Worker, status: int) -> Any:
    if status != 0 or not worker.file("outcome").exists():
        raise MeasurementError(_describe_crash(status, worker.file("log")))
    outcome = pickle.loads(worker.file("outcome").read_bytes())
    if not isinstance(outcome, Exception):
        return outcome
    if isinstance(outcome, MemoryError) or re.search("bad_alloc|Failed to allocate", str(outcome)):
        raise MeasurementError(f"ran out of memory: {outcome}")
    raise outcome


def _describe_crash(status: int, log_file: Path) -> str:
    cause = f"exit status {status}"
    with suppress(ValueError):  # it was not ended by a signal that has a name
        cause = signal.Signals(-status).name
    if cause == "SIGKILL":
        return "was killed, most likely for running out of memory"
    last_line = log_file.read_text("utf-8", "replace").strip().rpartition("\n")[2]
    return f"crashed with {cause}: {last_line:.300}" if last_line else f"crashed with {cause}"
