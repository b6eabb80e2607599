"""A command that is told to stop leaves no process and no temporary folder behind."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.processes import environ

pytestmark = pytest.mark.xdist_group("measuring")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    "flags, number, status",
    [
        ([], signal.SIGTERM, 143),
        ([], signal.SIGHUP, 143),
        (["--multirun"], signal.SIGTERM, 143),
        (["--multirun"], signal.SIGKILL, -signal.SIGKILL),
    ],
)
def test_nothing_is_left_behind(dense, tmp_path, flags, number, status):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    words = "bench", f"model={dense}", "duration=200", "budget=5000", *flags
    command = psutil.Popen(
        [sys.executable, "-m", "ortcfg", *words],
        env=environ({"TMPDIR": temporary}),
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # in case of nohup
    )
    try:
        wait_until(lambda: any(temporary.glob("ortcfg-*/*")) and command.children())
        descendants = command.children(recursive=True)
        command.send_signal(number)
        assert command.wait(120) == status
    finally:
        if command.poll() is None:
            command.kill()
    wait_until(lambda: all(map(is_gone, descendants)))
    assert os.listdir(temporary) == []


def test_handlers_are_restored(cli):
    before = signal.getsignal(signal.SIGTERM), signal.getsignal(signal.SIGHUP)
    assert cli("--version").status == 0
    assert (signal.getsignal(signal.SIGTERM), signal.getsignal(signal.SIGHUP)) == before


def test_a_command_runs_outside_the_main_thread(cli):
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(cli, "--version").result().status == 0
