"""The environment in which a command's processes take a profile. The quick launcher uses it."""

from __future__ import annotations

import os
import sys

from ortcfg.backends.install_check import REPORTED_VARIABLE, claim_install_fault
from ortcfg.cache.place import FOLDER_VARIABLE, cache_folder
from ortcfg.launch import preloading
from ortcfg.launch.execution import given_environment
from ortcfg.support.guest import print_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

# The profile as it is handed down, whether it wants telemetry and huge pages, and what the
# preloaded library needs of it, unless that is left out: its hash, cache folder, log and switches.
Launch = tuple[str, bool, bool, "tuple[str, str | None, str, str] | None"]

_MILLISECONDS_FOR_THE_PLANNER = 30_000

RUN_VARIABLE = "_ORTCFG_RUN"
_STARTUP_ENDING = os.path.join(os.sep, "ortcfg", "launch", "startup")
STARTUP_FOLDER = os.path.join(os.path.dirname(__file__), "startup")

TUNABLES_VARIABLE, TUNABLE = "GLIBC_TUNABLES", "glibc.malloc.hugetlb"
# It lists what we set and the user did not, so that an inner run can take that back.
_ADDED_FOR_HUGE_PAGES = "_ORTCFG_ADDED_FOR_HUGE_PAGES"
_HUGE_PAGES_ON = f"{TUNABLE}=1"
# Left alone, glibc raises these thresholds as it goes, and keeps freed blocks in its heap. On huge
# pages, that holds more memory than the program would have had without them.
_MALLOC_THRESHOLDS = {"MALLOC_MMAP_THRESHOLD_": 16 * 2**20, "MALLOC_TRIM_THRESHOLD_": 32 * 2**20}


def environment_for_command(launch: Launch) -> dict[str, str]:
    """What `ortcfg run` gives its command. A fault of the installation is reported here, once."""
    environment = environment_with(launch, given_environment())
    description, message = claim_install_fault()
    if description:
        print_line(message)
        environment[REPORTED_VARIABLE] = description
    return environment


def environment_with(launch: Launch, environ: Mapping[str, str]) -> dict[str, str]:
    """A copy of `environ` that hands this launch down, in place of any outer run's."""
    profile, wants_telemetry, wants_huge_pages, for_c = launch
    changed = environment_without_profile(environ)
    changed[RUN_VARIABLE] = profile
    # An empty item in PYTHONPATH would mean the working directory.
    changed["PYTHONPATH"] = os.pathsep.join(
        filter(None, [STARTUP_FOLDER, changed.get("PYTHONPATH")])
    )
    if not wants_telemetry:
        changed.setdefault("ORT_DISABLE_TELEMETRY", "1")
    if wants_huge_pages:
        _add_huge_pages(changed)
    if cache := changed.get(FOLDER_VARIABLE):
        changed[FOLDER_VARIABLE] = os.path.abspath(os.path.expanduser(cache))
    if for_c:
        profile_hash, cache_dir, log, switches = for_c
        planner = sys.executable, preloading.PLANNER, _MILLISECONDS_FOR_THE_PLANNER
        fields = profile_hash, *planner, cache_folder(cache_dir), log, switches
        preloading.add_preload(changed, preloading.C_RUN_VARIABLE, fields)
    return changed


def environment_without_profile(environ: Mapping[str, str]) -> dict[str, str]:
    """A copy of `environ` without what an outer `ortcfg run` has added to reach its processes."""
    changed = {name: value for name, value in environ.items() if name != RUN_VARIABLE}
    if RUN_VARIABLE in environ and "PYTHONPATH" in environ:
        own = [item for item in changed.pop("PYTHONPATH").split(os.pathsep) if not _is_ours(item)]
        if own:
            changed["PYTHONPATH"] = os.pathsep.join(own)
    preloading.remove_preload(changed, preloading.C_RUN_VARIABLE)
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
    return folder.endswith(_STARTUP_ENDING)
