"""From the words of a command to an exit status.

A command should start quickly, so whatever only some commands need is imported where it is used.
"""

import argparse
import sys
from collections.abc import Sequence
from typing import NoReturn

from ortcfg.cli import endings
from ortcfg.cli.declarations import APPLY, VERBS
from ortcfg.cli.outcome import INTERRUPTED, Outcome
from ortcfg.cli.streams import printing, say, usable_streams
from ortcfg.cli.usage import help_for
from ortcfg.cli.verb import Verb
from ortcfg.errors import ArgumentError
from ortcfg.support.dependencies import absolute
from ortcfg.support.spelling import did_you_mean
from ortcfg.version import __version__


class _Flags(argparse.ArgumentParser):
    """Hydra's flags. Its own parser fails on Python 3.14."""

    def __init__(self) -> None:
        super().__init__("ortcfg", add_help=False, allow_abbrev=False)
        self.add_argument("words", nargs="*")
        self.add_argument("--config-dir", "-cd")
        self.add_argument("--cfg", "-c", choices=("job", "hydra", "all"))
        self.add_argument("--package", "-p")
        for names in (["--resolve"], ["--multirun", "-m"], ["--help", "-h"], ["--version"]):
            self.add_argument(*names, action="store_true")

    def error(self, message: str) -> NoReturn:
        raise ArgumentError(f"{message}. See ortcfg --help.")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status.

    Args:
        argv: The words after `ortcfg`. Unset, they are those of this process, which the
            command may then end by a signal.
    """
    words = list(sys.argv[1:] if argv is None else argv)
    stop = endings.StopRequest()
    try:
        with endings.stopping_on(endings.STOP_SIGNALS, stop), usable_streams():
            status = _run_and_report(words, owns_process=argv is None)
    except KeyboardInterrupt:
        status = INTERRUPTED
    if status < 0 and argv is None:  # A recorded command died of a signal.
        endings.die_of(-status)
    # A verb may have caught the exception, to keep what it had measured.
    return endings.TERMINATED if stop.received else endings.shell_status(status)


def _run_and_report(words: list[str], owns_process: bool) -> int:
    try:
        return _dispatch(words, owns_process)
    except BrokenPipeError:
        return 1  # The reader has left, as `head` does, and needs no message.
    except Exception as error:
        if endings.wants_traceback():
            raise
        say([f"ortcfg: {endings.failure_message(error)}"])
        return 1


def _dispatch(words: list[str], owns_process: bool) -> int:
    words, program = _split_off_program(words)
    flags = _Flags().parse_intermixed_args(words)
    lines = [word for word in flags.words if _is_override(word)]
    bare = [word for word in flags.words if not _is_override(word)]
    verb = VERBS[bare.pop(0)] if bare and bare[0] in VERBS else APPLY
    word = bare.pop(0) if bare and verb.word else None
    if flags.help or flags.version:
        with printing():
            print(help_for(verb) if flags.help else f"ortcfg {__version__}")
        return 0
    if bare:
        hint = did_you_mean(bare[0], VERBS) or "Write KEY=VALUE, or see ortcfg --help."
        if verb.takes_program:
            hint = f"A command goes after --, as in: ortcfg {verb.name} -- python app.py"
        raise ArgumentError(f"'{bare[0]}' is neither a verb nor an override. {hint}")
    if flags.cfg and flags.multirun:
        raise ArgumentError("--cfg shows one job, so it cannot go with --multirun.")
    if (flags.resolve or flags.package) and not flags.cfg:
        raise ArgumentError("--resolve and --package go with --cfg.")
    return _launch(verb, word, lines, program, flags, owns_process)


def _launch(
    verb: Verb,
    word: str | None,
    lines: list[str],
    program: list[str],
    flags: argparse.Namespace,
    owns_process: bool,
) -> int:
    from ortcfg.cli import launch
    from ortcfg.cli.request import Command

    config_dir = absolute(flags.config_dir) if flags.config_dir else None
    command = Command(verb, word, config_dir, tuple(program), owns_process)
    as_json = launch.wants_json(command, lines)
    if flags.cfg:
        from ortcfg.cli.composed import show_config

        outcome = show_config(command, lines, flags.cfg, flags.resolve, flags.package)
    elif flags.multirun or "hydra.mode=multirun" in map(str.lower, lines):
        from ortcfg.cli.sweeps import run_sweep

        outcome = run_sweep(command, lines)
    else:
        outcome = launch.run_once(command, lines)
    _show(outcome, as_json)
    return outcome.status


def _show(outcome: Outcome, as_json: bool) -> None:
    if as_json or outcome.view or outcome.messages:
        from ortcfg.cli import terminal

        with printing():
            terminal.show(outcome, as_json)


def _split_off_program(words: list[str]) -> tuple[list[str], list[str]]:
    """Our own words, and those of the program after `--` for a verb that takes one."""
    if "--" in words:
        ours, program = words[: words.index("--")], words[words.index("--") + 1 :]
        if any(VERBS[word].takes_program for word in ours if word in VERBS):
            return ours, program
    return words, []


def _is_override(word: str) -> bool:
    return "=" in word or word.startswith("~")
