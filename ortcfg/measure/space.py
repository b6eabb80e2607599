"""The changes that `tune` may try."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from typing import Any

from ortcfg.backends.capi.library import runtime
from ortcfg.backends.capi.providers import built_in_providers
from ortcfg.errors import ArgumentError, Source
from ortcfg.machine import huge_pages
from ortcfg.machine.cpus import cpus_here
from ortcfg.machine.processor import is_x86
from ortcfg.plan.planner.providers import plugin_module
from ortcfg.settings.areas.graph import DENORMALS, LEVEL
from ortcfg.settings.areas.memory import ARENA, MEMORY_PATTERN
from ortcfg.settings.areas.process import HUGE_PAGES, POOL_THREADS
from ortcfg.settings.areas.run import SHRINKAGE
from ortcfg.settings.areas.threads import INTRA_THREADS, STOP_SPINNING
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.conflicts import conflicts
from ortcfg.settings.entries import Entry, check_entry, flatten
from ortcfg.settings.providers import KNOWN_PROVIDERS
from ortcfg.settings.thread_counts import auto_threads
from ortcfg.settings.values import Settings
from ortcfg.support.spelling import did_you_mean

Change = dict[str, Any]  # flat keys and canonical values; None takes a key back

_SOURCE = Source("tune")
# For these metrics, the settings of memory and loading are tried before those of threads.
_MEMORY_METRICS = ("peak_memory", "retained_memory", "pss", "startup")
# These keys act on the pool's threads, and a session with one thread has no pool.
_POOL_KEYS = ("session.intra_op.", STOP_SPINNING, "session.dynamic_block_base")


def changes_to_try(
    baseline: Settings,
    metric: str,
    arguments: Settings,
    space: Mapping[str, Any],
    named_sizes: Mapping[str, int],
    is_launched: bool = False,
) -> list[Change]:
    """Single changes, the likeliest first, since a short budget may not reach them all.

    Args:
        baseline: The settings that are changed.
        metric: What is to be improved.
        arguments: The checked arguments of `tune`.
        space: The user's own values to try, by key. They come first.
        named_sizes: The measured size of each named dimension, for `fix_shapes`.
        is_launched: Whether the processes start as they would under `ortcfg run`.
    """
    if not isinstance(space, Mapping):
        raise ArgumentError("space maps a setting's key to a list of values to try.")
    asked = {
        entry.key: entry.value if isinstance(entry.value, list | tuple) else [entry.value]
        for entry in flatten("", space, _SOURCE)
    }
    choices = dict(asked)
    for key, values in _built_in_choices(baseline, metric, arguments, is_launched).items():
        choices.setdefault(key, values)
    if "only" in arguments:
        choices = _restricted(choices, arguments["only"])
    changes = [
        {key: check_entry(Entry(key, value, _SOURCE)).value}
        for key, values in choices.items()
        for value in values
    ]
    if arguments.get("fix_shapes"):
        fixed = {f"free_dimensions.{name}": size for name, size in named_sizes.items() if size}
        changes.insert(0, fixed)
    # What the user asked for is always tried, so that a mistake in it is reported.
    return [
        change
        for change in changes
        if change.keys() & asked.keys()
        or (_is_supported(change) and takes_effect(baseline, change))
    ]


def _restricted(choices: Mapping[str, Any], only: Sequence[str]) -> dict[str, Any]:
    for key in only:
        if key not in choices:
            hint = did_you_mean(key, choices) or f"Give its values with space.{key}=[...]."
            raise ArgumentError(f"only: '{key}' is not in the search space. {hint}")
    return {key: choices[key] for key in only}


def describe_change(change: Change) -> str:
    """A change as the overrides that would make it."""
    overrides = []
    for key, value in sorted(change.items()):
        plain = "null" if value is None else CATALOGUE[key].kind.plain(value)
        overrides.append(f"{key}={str(plain).lower() if isinstance(plain, bool) else plain}")
    return " ".join(overrides)


def takes_effect(settings: Settings, change: Change) -> bool:
    """Whether the change alters the settings, without a conflict or a key that does nothing."""
    changed = settings.changed(change)
    if _has_one_thread(changed) and any(key.startswith(_POOL_KEYS) for key in change):
        return False
    return dict(changed) != dict(settings) and len(conflicts(changed)) <= len(conflicts(settings))


def _has_one_thread(settings: Settings) -> bool:
    threads = settings.get(INTRA_THREADS)
    return bool((_cores(settings) if threads == "auto" else threads) == 1)


def _cores(settings: Settings) -> int:
    return auto_threads(cpus_here(), settings.get("env.workers", 1)).number


def _is_supported(change: Change) -> bool:
    return all(CATALOGUE[key].needs(value) <= runtime().minor for key, value in change.items())


def _built_in_choices(
    baseline: Settings, metric: str, arguments: Settings, is_launched: bool
) -> dict[str, list[Any]]:
    def opposite(key: str) -> dict[str, list[Any]]:
        """The opposite of what the baseline has, given what ORT does without the key."""
        return {key: [not baseline.effective(key)]}

    cores = _cores(baseline)
    share_of_each_process = cores // arguments.get("workload.processes", 1)
    fewer = sorted({1, cores // 4, cores // 2, share_of_each_process} - {0, cores})
    threads: dict[str, list[Any]] = {
        "providers": [[name, "cpu"] for name in _accelerators()],
        INTRA_THREADS: [*fewer, "auto"],
        **opposite(STOP_SPINNING),
        **opposite("session.intra_op.allow_spinning"),
        POOL_THREADS: ["auto"] if arguments.get("workload.sessions", 1) > 1 else [],
    }
    memory = {
        **opposite("cache.enabled"),
        **opposite("session.disable_prepacking"),
        **opposite(MEMORY_PATTERN),
        **opposite(ARENA),
        SHRINKAGE: ["cpu:0"] if metric in _MEMORY_METRICS else [],
    }
    graph: dict[str, list[Any]] = {
        LEVEL: ["all", "extended"] if LEVEL in baseline else ["extended"],
        "session.dynamic_block_base": [4],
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
    if metric in _MEMORY_METRICS:
        exact = memory | graph | threads
    exact = pages | exact if allocates_anew else exact | pages
    return lossy | exact if arguments.get("lossy") else exact


def _accelerators() -> Iterator[Any]:
    built_in = built_in_providers()
    for name, known in KNOWN_PROVIDERS.items():
        if name in ("cpu", "azure"):
            continue
        if known.long_name in built_in or find_spec(plugin_module(name)):
            # TF32 is CUDA's default, and rounds far more than the default tolerance allows.
            yield {"cuda": {"use_tf32": False}} if name == "cuda" else name
