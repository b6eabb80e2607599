"""Running a verb once. Every command comes through here, so this imports nothing slow."""

from importlib import import_module

from ortcfg.cli.outcome import Outcome
from ortcfg.cli.request import Command, Request, read_request
from ortcfg.errors import ArgumentError
from ortcfg.profiles.files import tracking_profile_files


def run_once(command: Command, lines: list[str]) -> Outcome:
    """Run a command with these overrides."""
    with tracking_profile_files():  # No output may replace one of them.
        return run_verb(command, read_request(command, lines))


def run_verb(command: Command, request: Request) -> Outcome:
    """Import the code of the command's verb, and call it with the request."""
    name = command.verb.code
    outcome: Outcome = getattr(import_module(f"ortcfg.cli.verbs.{name}"), name)(request)
    return outcome


def wants_json(command: Command, lines: list[str]) -> bool:
    """Whether the overrides say format=json."""
    formats = overrides_of("format", lines)
    if not formats:
        return False
    if any("," in line for line in formats):
        raise ArgumentError("format= is text or json, for the whole command.")
    return read_request(command, formats).arguments.get("format") == "json"


def overrides_of(key: str, lines: list[str]) -> list[str]:
    """Those of the overrides that set this key."""
    return [line for line in lines if line.lstrip("+").startswith(f"{key}=")]
