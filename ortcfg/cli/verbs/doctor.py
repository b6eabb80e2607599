"""`doctor`: what ONNX Runtime will find in this process."""

import os
import platform
import re
import sys
from importlib import metadata
from typing import Any

from ortcfg.backends.capi.facts import gather_facts
from ortcfg.backends.capi.library import runtime
from ortcfg.backends.capi.providers import built_in_providers, describe_devices, plugin_device
from ortcfg.backends.install_check import claim_install_fault
from ortcfg.backends.plugins import installed_plugins
from ortcfg.cache.folder import CacheFolder
from ortcfg.cli.outcome import Outcome, Table
from ortcfg.cli.request import Request
from ortcfg.errors import LibraryError, OrtcfgError
from ortcfg.launch.preloading import why_out_of_reach
from ortcfg.machine import processor
from ortcfg.machine.cgroups import cpu_quota
from ortcfg.machine.cpus import allowed_cpus, cpus_here
from ortcfg.machine.facts import TELEMETRY_SWITCH, forbids_telemetry
from ortcfg.machine.runtime_packages import NAME_PREFIXES, install_fault
from ortcfg.plan.planner.guards.machine import machine_problems
from ortcfg.plan.planner.lowering import planned_provider
from ortcfg.session.process import environment
from ortcfg.settings.areas.threads import INTRA_THREADS
from ortcfg.settings.providers import Provider
from ortcfg.settings.thread_counts import auto_threads
from ortcfg.settings.values import Settings
from ortcfg.version import __version__

_VARIABLES = r"ORT_|ORTCFG_|MLAS_|VK_ICD_FILENAMES$|(CUDA_VISIBLE_DEVICES|OMP_NUM_THREADS)$"
_FIRST_WITH_DEVICES = 22


def doctor(request: Request) -> Outcome:
    claim_install_fault()  # It is reported below, and from the packages as they are now.
    installed, fault = _distributions(), install_fault()
    threads = auto_threads(cpus_here())
    facts: dict[str, Any] = {
        "ortcfg": __version__,
        "python": platform.python_version(),
        "distributions": [f"{name} {metadata.version(name)}" for name in installed],
        "cpu": processor.name(),
        "usable_cpus": sorted(allowed_cpus()),
        "cpu_quota": cpu_quota(),
        "auto_threads": threads._asdict(),
        "variables": {n: v for n, v in sorted(os.environ.items()) if re.match(_VARIABLES, n)},
        "telemetry": _telemetry(),
        "reaches": _reach(),
        "cache": str(CacheFolder.at().path),
    }
    problems: list[str] = []
    warnings: list[str] = []
    if "OMP_NUM_THREADS" in os.environ:
        warnings.append("ONNX Runtime does not read OMP_NUM_THREADS. Use ORT_INTRA_OP_NUM_THREADS.")
    try:
        facts = {"library": str(runtime().path), "version": runtime().version} | facts
        facts["providers"] = built_in_providers()
        warnings += _load_plugins(installed_plugins())
        listed = runtime().minor >= _FIRST_WITH_DEVICES
        facts["devices"] = describe_devices(environment()) if listed else []
        any_profile = Settings().changed({INTRA_THREADS: 1})
        problems += map(str, machine_problems(any_profile, gather_facts()))
    except LibraryError as error:
        problems.append(str(error))
    # The error for a missing library may have given the repair already.
    if fault and not any(fault.description in problem for problem in problems):
        problems.append(str(fault))
    rows = [[name.replace("_", " "), _words(name, fact)] for name, fact in facts.items()]
    data = facts | {"problems": problems, "warnings": warnings}
    return Outcome(data, [Table(None, rows)], [*warnings, *problems], int(bool(problems)))


def _distributions() -> list[str]:
    """Those named after the runtime: its builds, plugins and companions."""
    names = {(found.name or "").lower().replace("-", "_") for found in metadata.distributions()}
    return sorted(name.replace("_", "-") for name in names if name.startswith(NAME_PREFIXES))


def _reach() -> str:
    """Which programs `run` and `record` reach."""
    if reason := why_out_of_reach():
        return f"Python 3.10 or later, and no other language: {reason}"
    return "Python 3.10 or later, and any language, but not musl or a stripped static link"


def _telemetry() -> str:
    if sys.platform == "win32":
        return (
            "off in ortcfg without env.telemetry; for other code, call "
            f"onnxruntime.disable_telemetry_events(), since Windows ignores {TELEMETRY_SWITCH}"
        )
    if forbids_telemetry(os.environ):
        return f"off everywhere, by {TELEMETRY_SWITCH}"
    return f"off in ortcfg without env.telemetry; for other code, set {TELEMETRY_SWITCH}=1"


def _load_plugins(names: list[str]) -> list[str]:
    failures = []
    for name in names:
        try:
            plugin_device(environment(), planned_provider(Provider(name)))
        except OrtcfgError as error:
            failures.append(f"The provider {name} is not available: {error}")
    return failures


def _words(name: str, fact: Any) -> str:
    if name == "auto_threads":
        return "{number}: {reason}".format(**fact)
    if name == "devices":
        fact = ["{provider} ({type}, {vendor})".format(**device) for device in fact]
    if isinstance(fact, dict):
        fact = [f"{variable}={value}" for variable, value in fact.items()]
    return (", ".join(map(str, fact)) if isinstance(fact, list) else str(fact or "")) or "none"
