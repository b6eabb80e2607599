"""The environment in which a command's processes record themselves."""

import json
import os
from collections.abc import Mapping
from typing import NamedTuple

from ortcfg.launch.environment import RUN_VARIABLE, STARTUP_FOLDER, environment_without_profile
from ortcfg.launch.preloading import C_RECORD_VARIABLE, add_preload, remove_preload

RECORD_VARIABLE = "_ORTCFG_RECORD"


class Destination(NamedTuple):
    """Where and how the processes record."""

    folder: str  # absolute
    started: float  # on `time.perf_counter`, which all processes of a machine share
    keep_inputs: bool
    max_size: int


def destination() -> Destination | None:
    """That of the `ortcfg record` above this process, if there is one."""
    text = os.environ.get(RECORD_VARIABLE)
    return Destination(*json.loads(text)) if text else None


def recording_environment(
    to: Destination, environ: Mapping[str, str], native: bool = True
) -> dict[str, str]:
    """A copy of `environ` in which processes record `to` there, in place of any outer recording."""
    changed = {**environ, RECORD_VARIABLE: json.dumps(to)}
    own = changed.get("PYTHONPATH")
    if not own:
        changed["PYTHONPATH"] = STARTUP_FOLDER
    elif STARTUP_FOLDER not in own.split(os.pathsep):
        changed["PYTHONPATH"] = STARTUP_FOLDER + os.pathsep + own
    remove_preload(changed, C_RECORD_VARIABLE)
    if native:
        fields = to.folder, round(to.started * 1e9), int(to.keep_inputs), to.max_size
        add_preload(changed, C_RECORD_VARIABLE, fields)
    return changed


def plain_environment(environ: Mapping[str, str]) -> dict[str, str]:
    """A copy of `environ` without an outer `run` or `record`, and without ORTCFG_PROFILE."""
    changed = dict(environ)
    changed.pop("ORTCFG_PROFILE", None)
    remove_preload(changed, C_RECORD_VARIABLE)
    if changed.pop(RECORD_VARIABLE, None):
        # The launcher takes its folder off PYTHONPATH only where it finds its own variable.
        changed.setdefault(RUN_VARIABLE, "")
    return environment_without_profile(changed)
