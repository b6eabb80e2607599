"""From a profile to what `ortcfg run` hands down."""

from ortcfg.cache.records import INSTALLATION
from ortcfg.cache.sealing import name_of
from ortcfg.errors import ArgumentError
from ortcfg.launch.environment import Launch
from ortcfg.plan.planner.guards.machine import missing_folders
from ortcfg.profiles.chosen import ChosenProfile
from ortcfg.profiles.resolved import Resolved
from ortcfg.profiles.rules import each_rule_applied, settings_for
from ortcfg.settings.areas.memory import ARENA
from ortcfg.settings.areas.process import HUGE_PAGES
from ortcfg.settings.values import Settings, raise_errors
from ortcfg.support.dependencies import absolute

_LONGEST_VARIABLE = 120 * 1024  # Linux refuses to start a program with one of 128 KiB.


def launch_of(
    profile: Resolved,
    strict: bool = False,
    verbose: bool = False,
    log: str | None = None,
    native: bool = True,
) -> Launch:
    """Raises for what can be known to be wrong before the command starts."""
    profile = profile.with_absolute_paths()
    raise_errors(missing_folders(profile.settings))
    chosen = profile.chosen()._replace(strict=strict, verbose=verbose, log=log and absolute(log))
    if len(text := chosen.as_variable()) > _LONGEST_VARIABLE:
        raise ArgumentError(
            f"The profile takes {len(text)} bytes to hand down, and the limit is "
            f"{_LONGEST_VARIABLE}. Remove some of its rules."
        )
    for_every_model, _ = settings_for(profile.settings, None, ())
    return (
        text,
        chosen.telemetry,
        bool(for_every_model.get(HUGE_PAGES)),
        (_for_the_preload(chosen, profile.settings) if native else None),
    )


def _for_the_preload(chosen: ChosenProfile, settings: Settings) -> tuple[str, str | None, str, str]:
    """The switches spare a program the wrappers and facts that this profile has no use for."""
    every_way = [settings_for(settings, None, ())[0], *each_rule_applied(settings)]
    switches = {
        "strict": chosen.strict,
        "verbose": chosen.verbose,
        "callers": chosen.openers,
        "runs": any(way.keys_under("run") or way.keys_under("unchecked.run") for way in every_way),
        "arenas": any(not way.effective(ARENA) for way in every_way),
        "pools": every_way[0].keys_under("env.thread_pool"),
    }
    words = " ".join(name for name, is_on in switches.items() if is_on)
    profile_hash = name_of((INSTALLATION, chosen.without_reporting()))
    return profile_hash, chosen.cache_dir, chosen.log or "", words
