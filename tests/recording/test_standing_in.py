"""`run` and `record` start a command as `env` does, and `record` stands in for it to the end."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.processes import environ, run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs signals and /proc")

ORTCFG = [sys.executable, "-m", "ortcfg"]
RECORD = [*ORTCFG, "record", "output=seen", "overwrite=true", "--"]
each_launcher = pytest.mark.parametrize(
    "launcher", [[*ORTCFG, "run", "--"], RECORD], ids=["run", "record"]
)

# It prints each signal as it comes, and ends at SIGRTMAX.
LISTENER = """
import os, signal, sys
if "leads" in sys.argv and os.getpgrp() != os.getpid():
    os.setpgid(0, 0)
heard = signal.valid_signals() - {signal.SIGTSTP}
signal.pthread_sigmask(signal.SIG_BLOCK, heard)
print(os.getpid(), flush=True)
while (number := signal.sigwait(heard)) != signal.SIGRTMAX:
    print(int(number), flush=True)
"""


class Job:
    def __init__(self, process):
        self.process, self.pid = process, process.pid
        self.program = psutil.Process(self.heard())

    def heard(self):
        return int(self.process.stdout.readline())

    def rest(self):
        os.kill(self.pid, signal.SIGRTMAX)
        rest = list(map(int, self.process.stdout.read().split()))
        assert self.process.wait() == 0
        return rest

    def stopping_signal(self):
        status = os.waitpid(self.pid, os.WUNTRACED)[1]
        assert os.WIFSTOPPED(status)
        return os.WSTOPSIG(status)


@contextmanager
def listening(*arguments):
    words = [*RECORD, sys.executable, "-S", "-c", LISTENER, *arguments]
    with subprocess.Popen(words, env=environ(), stdout=subprocess.PIPE, process_group=0) as process:
        try:
            yield Job(process)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@each_launcher
@pytest.mark.parametrize("own", [None, "C", "C.UTF-8"])
def test_the_variables_are_those_given(launcher, own):
    variables = {name: None for name in os.environ if name.startswith(("LC_", "LANG"))}
    variables |= {"LC_CTYPE": own, "ODD": "a\nb=\udce9"}
    ours = (b"PYTHONPATH=", b"_ORTCFG_", b"LD_PRELOAD=", b"ASAN_OPTIONS=")

    def seen(*words):
        listed = subprocess.check_output([*words, "env", "-0"], env=environ(variables))
        return sorted(item for item in listed.split(b"\0") if not item.startswith(ours))

    assert seen(*launcher) == seen()


@each_launcher
def test_the_search_passes_over_what_cannot_run_and_a_script_needs_no_shebang(launcher):
    for folder, mode in (("first", 0o644), ("second", 0o755)):
        Path(folder).mkdir()
        Path(folder, "start").write_text('echo "$0" "$@"; exit 3')
        Path(folder, "start").chmod(mode)
    done = run(*launcher, "start", "a b", env={"PATH": "absent:first:second"})
    assert (done.returncode, done.stdout) == (3, "second/start a b\n")
    assert run(*launcher, "start", env={"PATH": "first:absent"}).returncode == 126


@each_launcher
def test_ignored_and_blocked_signals_and_descriptors_are_inherited(launcher):
    def prepare():
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGCHLD, signal.SIGTSTP):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGHUP])
        os.dup2(1, 9)
        os.close(0)

    for show in (["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"], ["ls", "/proc/self/fd"]):
        options = {"preexec_fn": prepare, "close_fds": False}
        alone, found = run(*show, **options), run(*launcher, *show, **options)
        assert (found.returncode, found.stdout) == (0, alone.stdout), found.stderr


def test_a_pipe_ends_when_the_command_closes_it():
    words = [*RECORD, "sh", "-c", "echo said; exec >&-; read line; exit $line"]
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen(words, env=environ(), **pipes) as process:
        assert process.stdout.read() == b"said\n"
        process.stdin.write(b"5\n")
    assert process.returncode == 5


@pytest.mark.parametrize("name", ["INT", "KILL", "SEGV", "PIPE"])
def test_record_dies_of_the_commands_signal_after_the_summary(name):
    number = signal.Signals[f"SIG{name}"]
    done = run(
        *RECORD,
        *("sh", "-c", f"ulimit -c 0; kill -{name} $$"),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert done.returncode == -number and "Wrote seen" in done.stderr
    assert json.loads(Path("seen/summary.json").read_text())["status"] == 128 + number


def test_a_caller_of_main_gets_the_shells_status_and_lives(cli):
    assert cli("record", "output=seen", "--", "sh", "-c", "kill $$").status == 143


@pytest.mark.parametrize("arguments", [[], ["leads"]])
def test_every_signal_arrives_once(arguments):
    names = "HUP INT QUIT TERM USR1 ALRM WINCH ABRT PIPE XCPU CONT RTMIN".split()
    with listening(*arguments) as job:
        for send in (os.kill, os.killpg):
            numbers = sorted(signal.Signals[f"SIG{name}"] for name in names)
            for number in numbers:
                send(job.pid, number)
            assert sorted(job.heard() for _ in numbers) == numbers
        for _ in range(3):
            os.kill(job.pid, signal.SIGRTMIN + 1)
            os.killpg(job.pid, signal.SIGRTMIN + 1)
        assert [job.heard() for _ in range(6)] == [signal.SIGRTMIN + 1] * 6
        assert job.rest() == []


@pytest.mark.parametrize("arguments", [[], ["leads"]])
def test_it_stops_and_continues_with_the_command(arguments):
    with listening(*arguments) as job:

        def to_the_program(_, number):
            job.program.send_signal(number)

        for stop, number, resume in (
            (os.killpg, signal.SIGTSTP, os.killpg),
            (os.kill, signal.SIGTSTP, os.kill),
            (os.kill, signal.SIGSTOP, os.kill),
            (os.killpg, signal.SIGSTOP, os.kill),
            (to_the_program, signal.SIGSTOP, to_the_program),
        ):
            stop(job.pid, number)
            assert job.stopping_signal() == number
            wait_until(lambda: job.program.status() == psutil.STATUS_STOPPED)
            resume(job.pid, signal.SIGCONT)
            assert job.heard() == signal.SIGCONT
            os.kill(job.pid, signal.SIGUSR1)  # Its arrival shows that `record` runs again too.
            assert job.heard() == signal.SIGUSR1
        assert job.rest() == []


@pytest.mark.parametrize(("send", "arguments"), [("kill", []), ("killpg", ["leads"])])
def test_nothing_outlives_a_killed_record(send, arguments):
    with listening(*arguments) as job:
        children = psutil.Process(job.pid).children()
        assert job.program in children
        getattr(os, send)(job.pid, signal.SIGKILL)
        wait_until(lambda: all(map(has_ended, children)))


def test_a_command_that_makes_its_own_group_keeps_the_terminal():
    # This stands for a shell: it has the terminal, and starts a job in its foreground.
    shell = """
import fcntl, os, signal, subprocess, sys, termios
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
def to_the_foreground():
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    os.tcsetpgrp(0, os.getpid())
    signal.signal(signal.SIGTTOU, signal.SIG_DFL)
signal.signal(signal.SIGTTIN, signal.SIG_DFL)
sys.exit(subprocess.call(sys.argv[1:], process_group=0, preexec_fn=to_the_foreground))
"""
    reader = sys.executable, "-S", "-c", "import os; os.setpgid(0, 0); print(input())"
    keyboard, terminal = os.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal, "rb") as stdin:
        keys.write(b"typed\n")
        words = sys.executable, "-S", "-c", shell, *RECORD, *reader
        done = run(*words, stdin=stdin, start_new_session=True)
    assert (done.returncode, done.stdout) == (0, "typed\n")


@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-", ">&- 2</dev/null"])
def test_an_unwritable_standard_error_changes_no_status(redirection):
    def status(*words):
        shell = "sh", "-c", f'exec "$@" {redirection}', "sh"
        return run(*shell, *words, env={"PYTHONUNBUFFERED": None}).returncode

    assert status(*RECORD, "sh", "-c", "exit 7") == 7
    assert status(*ORTCFG, "run", "--", "no-such-command") == 127
