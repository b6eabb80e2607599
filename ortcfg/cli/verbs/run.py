"""`run`: check a profile, and then become a command whose processes take it."""

import os
import sys

from ortcfg.cli import launches
from ortcfg.cli.outcome import Outcome
from ortcfg.cli.request import Request
from ortcfg.errors import ArgumentError
from ortcfg.launch import execution
from ortcfg.launch.environment import environment_for_command
from ortcfg.launch.launcher import launch_of
from ortcfg.profiles.resolved import Resolved
from ortcfg.support.dependencies import absolute, ask

# The statuses with which a shell reports a command that it cannot find, or cannot run.
_NOT_FOUND, _NOT_EXECUTABLE = 127, 126


def run(request: Request) -> Outcome:
    if not request.program or not request.program[0]:
        raise ArgumentError("Give the command after --, as in: ortcfg run -- python app.py")
    if "format" in request.arguments:
        raise ArgumentError("run prints nothing of its own, so it takes no format=.")
    profile, arguments = request.profile(), request.arguments
    launch = launch_of(
        Resolved(profile.name, profile._settings),
        strict=arguments.get("strict", False),
        verbose=arguments.get("verbose", False),
        log=arguments.get("log"),
        native=arguments.get("native", True),
    )
    if "log" in arguments and not ask("is_folder", os.path.dirname(absolute(arguments["log"]))):
        raise ArgumentError(f"The folder of log={arguments['log']} does not exist. Create it.")
    launches.remember(launch)
    environment = environment_for_command(launch)
    try:
        if sys.platform == "win32":
            return Outcome({}, [], status=execution.call(request.program, environment))
        execution.become(request.program, environment)
    except OSError as error:
        return not_started(request.program[0], error)


def not_started(program: str, error: OSError) -> Outcome:
    """What a shell would say of a command that cannot start."""
    message = f"ortcfg: Cannot run '{program}': {error.strerror}."
    if program.endswith(".py"):
        message += " For a script, write: -- python SCRIPT"
    status = _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE
    return Outcome({}, [], [message], status)
