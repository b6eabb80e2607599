"""From a profile to what `ortcfg run` hands down."""

from ortcfg.errors import ArgumentError
from ortcfg.launch.environment import Launch
from ortcfg.plan.planner.guards.machine import missing_folders
from ortcfg.profiles.resolved import Resolved
from ortcfg.profiles.rules import settings_for
from ortcfg.settings.areas.process import HUGE_PAGES
from ortcfg.settings.values import raise_errors

_LONGEST_VARIABLE = 120 * 1024  # Linux refuses to start a program with one of 128 KiB.


def launch_of(profile: Resolved, strict: bool = False, verbose: bool = False) -> Launch:
    """Raises for what can be known to be wrong before the command starts."""
    profile = profile.with_absolute_paths()
    raise_errors(missing_folders(profile.settings))
    chosen = profile.chosen()._replace(strict=strict, verbose=verbose)
    if len(text := chosen.as_variable()) > _LONGEST_VARIABLE:
        raise ArgumentError(
            f"The profile takes {len(text)} bytes to hand down, and the limit is "
            f"{_LONGEST_VARIABLE}. Remove some of its rules."
        )
    for_every_model, _ = settings_for(profile.settings, None, ())
    return text, chosen.telemetry, bool(for_every_model.get(HUGE_PAGES))
