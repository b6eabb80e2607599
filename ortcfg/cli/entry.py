"""The `ortcfg` command. A repeated `run` goes from its words straight to `exec`."""

from __future__ import annotations

from ortcfg.cache import records
from ortcfg.cache.place import cache_folder
from ortcfg.cli.launches import split_run
from ortcfg.launch import execution
from ortcfg.launch.environment import environment_for_command
from ortcfg.support import dependencies


def main() -> int:
    """Run this process's command, and return its exit status."""
    key, command = split_run()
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
