"""The changes that `tune` may try."""

from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from typing import Any

from ortcfg.core.library import runtime
from ortcfg.core.providers import built_in_providers
from ortcfg.errors import ArgumentError, Source, did_you_mean
from ortcfg.machine.processor import is_x86
from ortcfg.plan.providers import PLUGIN_PREFIX
from ortcfg.settings.areas.graph import DENORMALS, LEVEL
from ortcfg.settings.areas.memory import ARENA, MEMORY_PATTERN
from ortcfg.settings.areas.process import POOL_THREADS
from ortcfg.settings.areas.run import SHRINKAGE
from ortcfg.settings.areas.threads import INTRA_THREADS
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.conflicts import conflicts
from ortcfg.settings.entries import Entry, check_entry, flatten
from ortcfg.settings.providers import KNOWN_PROVIDERS
from ortcfg.settings.thread_counts import auto_threads
from ortcfg.settings.values import Settings

Change = dict[str, Any]  # flat keys and canonical values; None takes a key back

_SOURCE = Source("tune")
_ABOUT_MEMORY = ("peak_memory", "retained_memory", "startup")
_ABOUT_WORKERS = ("session.intra_op.", "session.force_spinning_stop", "session.dynamic_block_base")


def changes_to_try(
    baseline: Settings,
    metric: str,
    arguments: Settings,
    space: Mapping[str, Any],
    named_sizes: Mapping[str, int],
) -> list[Change]:
    """Single changes, the likeliest first, since a short budget may not reach them all."""
    asked = {
        entry.key: entry.value if isinstance(entry.value, list | tuple) else [entry.value]
        for entry in flatten("", space, _SOURCE)
    }
    offered = _offered(baseline, metric, arguments)
    values = asked | {key: choices for key, choices in offered.items() if key not in asked}
    if "only" in arguments:
        for key in set(arguments["only"]) - values.keys():
            hint = did_you_mean(key, values) or f"Give its values with space.{key}=[...]."
            raise ArgumentError(f"only: '{key}' is not in the search space. {hint}")
        values = {key: values[key] for key in arguments["only"]}
    changes = [
        {key: check_entry(Entry(key, value, _SOURCE)).value}
        for key, choices in values.items()
        for value in choices
    ]
    if arguments.get("fix_shapes"):
        changes.insert(0, {f"free_dimensions.{n}": size for n, size in named_sizes.items() if size})
    return [
        change
        for change in changes
        if change.keys() & asked.keys()
        or (_is_supported(change) and takes_effect(baseline, change))
    ]


def takes_effect(settings: Settings, change: Change) -> bool:
    """Whether the change is one, and neither breaks nor idles any setting."""
    changed = settings.changed(change)
    if _has_no_workers(changed) and any(key.startswith(_ABOUT_WORKERS) for key in change):
        return False
    return dict(changed) != dict(settings) and len(conflicts(changed)) <= len(conflicts(settings))


def _has_no_workers(settings: Settings) -> bool:
    threads = settings.get(INTRA_THREADS)
    return bool((_cores(settings) if threads == "auto" else threads) == 1)


def _cores(settings: Settings) -> int:
    return auto_threads(settings.get("env.workers", 1)).number


def _is_supported(change: Change) -> bool:
    return all(CATALOGUE[key].needs(value) <= runtime().minor for key, value in change.items())


def _offered(baseline: Settings, metric: str, arguments: Settings) -> dict[str, list[Any]]:
    def turned(key: str) -> dict[str, list[Any]]:
        """The opposite of what the baseline has, given what ORT does without the key."""
        return {key: [not baseline.effective(key)]}

    cores = _cores(baseline)
    fewer = sorted({1, cores // 4, cores // 2} - {0, cores})
    threads: dict[str, list[Any]] = {
        "providers": [[name, "cpu"] for name in _accelerators()],
        INTRA_THREADS: [*fewer, "auto"],
        **turned("session.force_spinning_stop"),
        **turned("session.intra_op.allow_spinning"),
        POOL_THREADS: ["auto"] if arguments.get("workload.sessions", 1) > 1 else [],
    }
    memory = {
        **turned("cache.enabled"),
        **turned("session.disable_prepacking"),
        **turned(MEMORY_PATTERN),
        **turned(ARENA),
        SHRINKAGE: ["cpu:0"] if metric in _ABOUT_MEMORY else [],
    }
    graph: dict[str, list[Any]] = {
        LEVEL: ["all", "extended"] if LEVEL in baseline else ["extended"],
        "session.dynamic_block_base": [4],
    }
    lossy = {
        "optimization.enable_gelu_approximation": [True],
        DENORMALS if is_x86() else "mlas.enable_gemm_fastmath_arm64_bfloat16": [True],
    }
    exact = memory | graph | threads if metric in _ABOUT_MEMORY else threads | graph | memory
    return lossy | exact if arguments.get("lossy") else exact


def _accelerators() -> Iterator[Any]:
    built_in = built_in_providers()
    for name, known in KNOWN_PROVIDERS.items():
        if name not in ("cpu", "azure") and (
            known.long_name in built_in or find_spec(PLUGIN_PREFIX + name)
        ):
            yield {"cuda": {"use_tf32": False}} if name == "cuda" else name
