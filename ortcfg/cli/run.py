"""`run`: check a profile, and then become a command whose Python processes take it."""

import sys

from ortcfg.cli.outcome import Outcome
from ortcfg.cli.request import Request
from ortcfg.errors import ArgumentError
from ortcfg.launch import execution
from ortcfg.launch.launcher import environment_with
from ortcfg.machine.runtime_packages import REPORTED_VARIABLE, claim_install_fault
from ortcfg.plan.guards.machine import missing_folders
from ortcfg.profiles.imposed import Choice
from ortcfg.profiles.resolver import Resolved
from ortcfg.settings.values import raise_errors
from ortcfg.support.log import print_line

# The statuses with which a shell reports a command that it cannot find, or cannot run.
_NOT_FOUND, _NOT_EXECUTABLE = 127, 126


def run(request: Request) -> Outcome:
    if not request.program or not request.program[0]:
        raise ArgumentError("Give the command after --, as in: ortcfg run -- python app.py")
    if "format" in request.arguments:
        raise ArgumentError("run prints nothing of its own, so it takes no format=.")
    profile = request.profile_for_sessions()
    raise_errors(missing_folders(profile._settings))
    choice = Choice(
        Resolved(profile.name, profile._settings),
        strict=request.arguments.get("strict", False),
        verbose=request.arguments.get("verbose", False),
    )
    environment = environment_with(choice, execution.given_environment())
    if fault := claim_install_fault():
        print_line(str(fault))
        environment[REPORTED_VARIABLE] = fault.description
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
