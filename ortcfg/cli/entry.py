"""The `ortcfg` command. A `run` that has been given before goes from its words straight to `exec`.

The same words, files and variables always give the same launch, so the store keeps it.
"""

from __future__ import annotations

import sys

from ortcfg.cache import records
from ortcfg.cache.place import cache_folder
from ortcfg.launch import execution
from ortcfg.launch.environment import Launch, environment_for_command
from ortcfg.support import dependencies


def main() -> int:
    """Run this process's command, and return its exit status."""
    key, command = _split_run()
    if command and (launch := records.read(cache_folder(), key)):
        try:  # noqa: SIM105 (`contextlib` would take longer to import than all of this.)
            execution.become(command, environment_for_command(launch))
        except OSError:
            pass  # The full command line tries again, and says what is wrong.
    from ortcfg.cli.main import main as full_command_line

    if not command:
        return full_command_line()
    with dependencies.Dependencies():
        return full_command_line()


def remember(launch: Launch) -> None:
    """Keep what the full command line has made of this process's `run`."""
    if read_so_far := dependencies.current():
        key, _ = _split_run()
        records.write(cache_folder(), key, launch, read_so_far)


def _split_run() -> tuple[object, list[str]]:
    """The key of our own words, and the command. That is empty unless this can become one."""
    words = sys.argv[1:]
    if words[:1] != ["run"] or "--" not in words or sys.platform == "win32":
        return None, []
    end = words.index("--")
    return ("launch", words[:end]), words[end + 1 :]
