"""From the words of a command to an exit status."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from ortcfg.cli.outcome import INTERRUPTED
from ortcfg.cli.usage import help_for
from ortcfg.cli.verbs import APPLY, VERBS
from ortcfg.errors import ArgumentError, OrtcfgError, did_you_mean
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
    if isinstance(sys.stdout, io.TextIOWrapper):
        # An export is UTF-8 in any locale. A file's name need not be Unicode.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        return _dispatch(list(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        return 1
    except Exception as error:
        if os.environ.get("HYDRA_FULL_ERROR") == "1":
            raise
        unexpected = f"{error!r}\nSet HYDRA_FULL_ERROR=1 for the traceback."
        print(f"ortcfg: {error if isinstance(error, OrtcfgError) else unexpected}", file=sys.stderr)
        return 1


def _split_off_program(words: list[str]) -> tuple[list[str], list[str]]:
    """Our own words, and those of the program after `--` for a verb that takes one."""
    if "--" in words:
        ours, program = words[: words.index("--")], words[words.index("--") + 1 :]
        if any(VERBS[word].takes_program for word in ours if word in VERBS):
            return ours, program
    return words, []


def _dispatch(words: list[str]) -> int:
    words, program = _split_off_program(words)
    flags = _Flags().parse_intermixed_args(words)
    lines = [word for word in flags.words if "=" in word or word.startswith("~")]
    bare = [word for word in flags.words if word not in lines]
    verb = VERBS[bare.pop(0)] if bare and bare[0] in VERBS else APPLY
    word = bare.pop(0) if bare and verb.word else None
    if flags.help or flags.version:
        print(help_for(verb) if flags.help else f"ortcfg {__version__}")
        return 0
    if bare:
        hint = did_you_mean(bare[0], VERBS) or "Write KEY=VALUE, or see ortcfg --help."
        raise ArgumentError(f"'{bare[0]}' is neither a verb nor an override. {hint}")
    if flags.cfg and flags.multirun:
        raise ArgumentError("--cfg shows one job, so it cannot go with --multirun.")
    if (flags.resolve or flags.package) and not flags.cfg:
        raise ArgumentError("--resolve and --package go with --cfg.")

    from ortcfg.cli import launch, terminal
    from ortcfg.cli.request import Command

    command = Command(
        verb, word, flags.config_dir and os.path.abspath(flags.config_dir), tuple(program)
    )
    as_json = launch.wants_json(command, lines)
    if flags.cfg:
        outcome = launch.show_config(command, lines, flags.cfg, flags.resolve, flags.package)
    elif flags.multirun or "hydra.mode=multirun" in map(str.lower, lines):
        outcome = launch.run_sweep(command, lines)
    else:
        outcome = launch.run_once(command, lines)
    terminal.show(outcome, as_json)
    return outcome.status
