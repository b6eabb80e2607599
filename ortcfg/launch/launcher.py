"""The environment in which a command's Python processes take a profile."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ortcfg.errors import ArgumentError
from ortcfg.machine.huge_pages import TUNABLE, TUNABLES_VARIABLE
from ortcfg.plan.process import TELEMETRY_SWITCH
from ortcfg.profiles.imposed import RUN_VARIABLE, Choice
from ortcfg.profiles.rules import settings_for, with_profiles_written_out
from ortcfg.settings.areas.process import HUGE_PAGES
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.kinds import PATH, ListOf
from ortcfg.settings.providers import PROVIDER
from ortcfg.settings.values import Settings

STARTUP_FOLDER = str(Path(__file__).with_name("startup"))

# It lists what we set and the user did not, so that an inner run can take that back.
_ADDED_FOR_HUGE_PAGES = "_ORTCFG_ADDED_FOR_HUGE_PAGES"
_HUGE_PAGES_ON = f"{TUNABLE}=1"
# Left alone, glibc raises these thresholds as it goes, and keeps freed blocks in its heap. On huge
# pages, that holds more memory than the program would have had without them.
_MALLOC_THRESHOLDS = {"MALLOC_MMAP_THRESHOLD_": 16 * 2**20, "MALLOC_TRIM_THRESHOLD_": 32 * 2**20}
_LONGEST_VARIABLE = 120 * 1024  # Linux refuses to start a program with one of 128 KiB.


def environment_with(choice: Choice, environ: Mapping[str, str]) -> dict[str, str]:
    """A copy of `environ` that hands this choice down, in place of any outer run's."""
    settings = _with_absolute_paths(with_profiles_written_out(choice.profile.settings))
    text = choice._replace(profile=choice.profile._replace(settings=settings)).as_text()
    if len(text) > _LONGEST_VARIABLE:
        raise ArgumentError(
            f"The profile takes {len(text)} bytes to hand down, and the limit is "
            f"{_LONGEST_VARIABLE}. Remove some of its rules."
        )
    changed = environment_without_profile(environ)
    changed[RUN_VARIABLE] = text
    # An empty item in PYTHONPATH would mean the working directory.
    changed["PYTHONPATH"] = os.pathsep.join(
        filter(None, [STARTUP_FOLDER, changed.get("PYTHONPATH")])
    )
    if not settings.effective("env.telemetry"):
        changed.setdefault(TELEMETRY_SWITCH, "1")
    for_every_model, _ = settings_for(settings, None, ())
    if for_every_model.get(HUGE_PAGES):
        _add_huge_pages(changed)
    if cache := changed.get("ORTCFG_CACHE_DIR"):
        changed["ORTCFG_CACHE_DIR"] = os.path.abspath(os.path.expanduser(cache))
    return changed


def environment_without_profile(environ: Mapping[str, str]) -> dict[str, str]:
    """A copy of `environ` without what an outer `ortcfg run` has added to reach its processes."""
    changed = {name: value for name, value in environ.items() if name != RUN_VARIABLE}
    if RUN_VARIABLE in environ and "PYTHONPATH" in environ:
        own = [item for item in changed.pop("PYTHONPATH").split(os.pathsep) if not _is_ours(item)]
        if own:
            changed["PYTHONPATH"] = os.pathsep.join(own)
    added = changed.pop(_ADDED_FOR_HUGE_PAGES, "").split()
    for name in _MALLOC_THRESHOLDS.keys() & added:
        changed.pop(name, None)
    if TUNABLE in added:
        tunables = changed.pop(TUNABLES_VARIABLE, "").split(":")
        if own := [item for item in tunables if item and item != _HUGE_PAGES_ON]:
            changed[TUNABLES_VARIABLE] = ":".join(own)
    return changed


def _add_huge_pages(environ: dict[str, str]) -> None:
    """The user's other tunables stay, and the user's own values win."""
    tunables = [item for item in environ.get(TUNABLES_VARIABLE, "").split(":") if item]
    if any(item.startswith(f"{TUNABLE}=") for item in tunables):
        return
    thresholds = {
        name: str(size) for name, size in _MALLOC_THRESHOLDS.items() if name not in environ
    }
    environ.update(thresholds)
    environ[TUNABLES_VARIABLE] = ":".join([*tunables, _HUGE_PAGES_ON])
    environ[_ADDED_FOR_HUGE_PAGES] = " ".join([TUNABLE, *thresholds])


def _is_ours(folder: str) -> bool:
    """The outer run may belong to another installation of ortcfg."""
    return Path(folder).parts[-3:] == Path(STARTUP_FOLDER).parts[-3:]


def _with_absolute_paths(settings: Settings) -> Settings:
    """The program may change its working directory before it opens a model."""
    changes: dict[str, Any] = {}
    for key, value in settings.items():
        spec = CATALOGUE[key]
        if spec.kind is PATH and not spec.beside_model:
            changes[key] = os.path.join(os.getcwd(), os.path.expanduser(value))
        elif isinstance(spec.kind, ListOf) and spec.kind.item is PATH:
            changes[key] = tuple(map(os.path.abspath, value))
        elif isinstance(spec.kind, ListOf) and spec.kind.item is PROVIDER:
            changes[key] = tuple(
                provider._replace(library=provider.library and os.path.abspath(provider.library))
                for provider in value
            )
    return settings.changed(changes)
