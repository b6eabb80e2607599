"""The single changes that `tune` knows of, and the shipped profiles as changes."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.util import find_spec
from typing import Any

from ortcfg.backends.capi.library import runtime
from ortcfg.backends.capi.providers import built_in_providers
from ortcfg.errors import ArgumentError, Source
from ortcfg.machine import huge_pages
from ortcfg.machine.processor import is_x86
from ortcfg.measure.tuning.changes import Change, cores_for, takes_effect
from ortcfg.plan.planner.providers import plugin_module
from ortcfg.profiles.files import GROUP, shipped_folder
from ortcfg.profiles.loading import load_profile
from ortcfg.results.metrics import MEMORY_METRICS
from ortcfg.settings.areas.graph import DENORMALS, LEVEL
from ortcfg.settings.areas.memory import ARENA, MEMORY_PATTERN
from ortcfg.settings.areas.process import CACHE, HUGE_PAGES, POOL_THREADS, WORKERS
from ortcfg.settings.areas.run import SHRINKAGE
from ortcfg.settings.areas.threads import EXECUTION_MODE, INTRA_THREADS, STOP_SPINNING
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.entries import Entry, check_entry, flatten
from ortcfg.settings.providers import KNOWN_PROVIDERS
from ortcfg.settings.values import Settings
from ortcfg.support.spelling import did_you_mean

_SOURCE = Source("tune")
# For these metrics, the settings of memory and loading are tried before those of threads.
_LOADING_METRICS = (*MEMORY_METRICS, "startup")
# The others that run on the CPU are one of these again, or are not meant to be fast.
_SHIPPED = (
    "default",
    "low_cpu",
    "low_memory",
    "fast_start",
    "many_workers",
    "latency",
    "many_models",
)


def asked_changes(space: Mapping[str, Any], arguments: Settings) -> list[Change]:
    """The user's own values. Raises for a mistake in them, or in `only`."""
    if not isinstance(space, Mapping):
        raise ArgumentError("space maps a setting's key to a list of values to try.")
    asked = {
        entry.key: entry.value if isinstance(entry.value, list | tuple) else [entry.value]
        for entry in flatten("", space, _SOURCE)
    }
    known = [*asked, *_built_in_choices(Settings(), "", arguments, 1, False)]
    for key in arguments.get("only", ()):
        if key not in known:
            hint = did_you_mean(key, known) or f"Give its values with space.{key}=[...]."
            raise ArgumentError(f"only: '{key}' is not in the search space. {hint}")
    return _as_changes(asked)


def single_changes(
    current: Settings, metric: str, arguments: Settings, processes: int, is_launched: bool
) -> list[Change]:
    """Those for a session with these settings, the likeliest first.

    Args:
        current: The settings that are changed.
        metric: What is to be improved.
        arguments: The checked arguments of `tune`.
        processes: How many share the cores.
        is_launched: Whether they start as they would under `ortcfg run`.
    """
    changes = _as_changes(_built_in_choices(current, metric, arguments, processes, is_launched))
    return [each for each in changes if _is_supported(each) and takes_effect(current, each)]


@cache
def shipped_profiles() -> Mapping[str, Mapping[str, Any]]:
    return {
        name: dict(load_profile(shipped_folder() / GROUP / f"{name}.yaml")) for name in _SHIPPED
    }


def shipped_changes(metric: str, processes: int) -> list[Change]:
    """Each shipped profile. The cache leaves calls as they are, so for those it is tried apart."""
    changes = [dict(each) for each in shipped_profiles().values()]
    for change in changes:
        if change.pop(WORKERS, None) and processes > 1:
            change[WORKERS] = processes
    if metric in _LOADING_METRICS:
        return [{CACHE: True}, *sorted(changes, key=lambda change: CACHE not in change)]
    return [*({key: each[key] for key in each if key != CACHE} for each in changes), {CACHE: True}]


def _as_changes(choices: Mapping[str, Sequence[Any]]) -> list[Change]:
    return [
        {key: check_entry(Entry(key, value, _SOURCE)).value}
        for key, values in choices.items()
        for value in values
    ]


def _is_supported(change: Change) -> bool:
    return all(CATALOGUE[key].needs(value) <= runtime().minor for key, value in change.items())


def _built_in_choices(
    baseline: Settings, metric: str, arguments: Settings, processes: int, is_launched: bool
) -> dict[str, list[Any]]:
    def opposite(key: str) -> dict[str, list[Any]]:
        """The opposite of what the baseline has, given what ORT does without the key."""
        return {key: [not baseline.effective(key)]}

    cores = cores_for(baseline)
    share_of_each_process = cores // processes
    fewer = sorted({1, cores // 4, cores // 2, share_of_each_process} - {0, cores})
    # `auto` never raises a program's own count, so that takes a number.
    more = (
        [share_of_each_process]
        if baseline.get(INTRA_THREADS) in range(1, share_of_each_process)
        else []
    )
    threads: dict[str, list[Any]] = {
        "providers": [[name, "cpu"] for name in _accelerators()],
        INTRA_THREADS: [*fewer, "auto", *more],
        **opposite(STOP_SPINNING),
        **opposite("session.intra_op.allow_spinning"),
        POOL_THREADS: ["auto"] if arguments.get("workload.sessions", 1) > 1 else [],
    }
    memory = {
        **opposite(CACHE),
        **opposite("session.disable_prepacking"),
        **opposite(MEMORY_PATTERN),
        **opposite(ARENA),
        SHRINKAGE: ["cpu:0"] if metric in _LOADING_METRICS else [],
    }
    graph: dict[str, list[Any]] = {
        LEVEL: ["all", "extended"] if LEVEL in baseline else ["extended"],
        "session.dynamic_block_base": [4],
        "session.intra_op.spin_duration_us": [50],
        EXECUTION_MODE: [
            "sequential" if baseline.get(EXECUTION_MODE) == "parallel" else "parallel"
        ],
    }
    lossy = {
        "optimization.enable_gelu_approximation": [True],
        DENORMALS if is_x86() else "mlas.enable_gemm_fastmath_arm64_bfloat16": [True],
    }
    # Huge pages pay where each run allocates anew. Elsewhere a `Session` does not even use them.
    allocates_anew = not baseline.effective(ARENA) or SHRINKAGE in baseline
    pages: dict[str, list[Any]] = {HUGE_PAGES: []}
    if (allocates_anew or is_launched) and not huge_pages.why_unavailable():
        pages = opposite(HUGE_PAGES)
    exact = threads | graph | memory
    if metric in _LOADING_METRICS:
        exact = memory | graph | threads
    exact = pages | exact if allocates_anew else exact | pages
    return exact | lossy if arguments.get("lossy") or arguments.get("quantize") else exact


def _accelerators() -> Iterator[Any]:
    built_in = built_in_providers()
    for name, known in KNOWN_PROVIDERS.items():
        if name in ("cpu", "azure"):
            continue
        if known.long_name in built_in or find_spec(plugin_module(name)):
            # TF32 is CUDA's default, and rounds far more than the default tolerance allows.
            yield {"cuda": {"use_tf32": False}} if name == "cuda" else name
