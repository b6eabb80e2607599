"""How settings bear on each other. None of this needs a runtime, so it holds on any machine."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ortcfg.errors import Problem
from ortcfg.settings.areas.diagnostics import PROFILE_PREFIX, PROFILING
from ortcfg.settings.areas.graph import DENORMALS, LEVEL
from ortcfg.settings.areas.memory import ARENA, MEMORY_PATTERN, SHARED_ARENA
from ortcfg.settings.areas.model_files import SAVE_PREPACKED, SAVED_MODEL, SAVED_WEIGHTS
from ortcfg.settings.areas.run import SHRINKAGE
from ortcfg.settings.areas.threads import (
    AFFINITIES,
    EXECUTION_MODE,
    INTER_THREADS,
    INTRA_THREADS,
    OWN_POOL,
    STOP_SPINNING,
)
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.providers import KNOWN_PROVIDERS, Provider
from ortcfg.settings.values import Settings
from ortcfg.support.spelling import did_you_mean


def uses_shared_pool(settings: Settings) -> bool:
    if OWN_POOL in settings:
        return not settings[OWN_POOL]
    return bool(settings.keys_under("env.thread_pool"))


def uses_shared_arena(settings: Settings) -> bool:
    if SHARED_ARENA in settings:
        return bool(settings[SHARED_ARENA])
    return bool(settings.keys_under("env.arena"))


def provider_names(settings: Settings) -> list[str]:
    return [provider.name for provider in settings.get("providers", ())]


def uses_only_the_cpu(settings: Settings) -> bool:
    # The CPU wheel also has Azure's provider, which takes no node of an ordinary model.
    return set(provider_names(settings)) <= {"cpu", "azure"}


def why_not_cached(settings: Settings) -> str | None:
    if not uses_only_the_cpu(settings):
        return "only models that run on the CPU provider are cached"
    for key, value in settings.items():
        if value and (CATALOGUE[key].writes or key == "ep.context_enable"):
            return f"{key} needs the source model to be loaded"
    return None


class _NoEffect(NamedTuple):
    """Keys, or prefixes of keys, that do nothing while a condition holds."""

    keys: tuple[str, ...]
    when: Callable[[Settings], bool]
    reason: str
    remedy: str


def _needs(keys: tuple[str, ...], *others: str) -> _NoEffect:
    wanted = " or ".join(others)
    return _NoEffect(
        keys, lambda s: not any(map(s.get, others)), f"without {wanted}", f"Set {wanted}"
    )


_OWN_POOL_KEYS = ("session.intra_op", "session.inter_op", STOP_SPINNING)

_NO_EFFECT = (
    _NoEffect(
        (*_OWN_POOL_KEYS, "session.dynamic_block_base"),
        uses_shared_pool,
        "on the shared thread pool",
        "Use env.thread_pool.*",
    ),
    _NoEffect(
        (INTER_THREADS, "session.inter_op."),
        lambda s: s.get(EXECUTION_MODE) != "parallel",
        "in sequential mode",
        "Set session.execution_mode to parallel",
    ),
    _NoEffect(
        ("session.intra_op.spin_", STOP_SPINNING),
        lambda s: s.get("session.intra_op.allow_spinning") is False,
        "while spinning is off",
        "Set session.intra_op.allow_spinning to true",
    ),
    _NoEffect(
        ("session.inter_op.spin_",),
        lambda s: s.get("session.inter_op.allow_spinning") is False,
        "while spinning is off",
        "Set session.inter_op.allow_spinning to true",
    ),
    _NoEffect(
        (MEMORY_PATTERN,),
        lambda s: s.get(EXECUTION_MODE) == "parallel",
        "in parallel mode",
        "Set session.execution_mode to sequential",
    ),
    _NoEffect(
        ("free_dimensions.", "optimization.enable_", "optimization.disable_"),
        lambda s: s.get(LEVEL) == "disabled",
        "while graph optimization is disabled",
        f"Raise {LEVEL}",
    ),
    _NoEffect(
        ("optimization.enable_gelu_approximation",),
        lambda s: s.get(LEVEL) == "basic",
        "below level extended",
        f"Raise {LEVEL}",
    ),
    _NoEffect(
        ("session.prepack.", SAVE_PREPACKED),
        lambda s: bool(s.get("session.disable_prepacking")),
        "while prepacking is disabled",
        "Remove session.disable_prepacking",
    ),
    _NoEffect(
        ("ep.cuda.", "session.external_data_loader.", "session.resource_cuda_"),
        lambda s: "cuda" not in provider_names(s),
        "without the CUDA provider",
        "Add cuda to providers",
    ),
    _NoEffect(
        ("run.qnn.",),
        lambda s: "qnn" not in provider_names(s),
        "without the QNN provider",
        "Add qnn to providers",
    ),
    _needs((PROFILE_PREFIX,), PROFILING),
    _needs((SAVED_WEIGHTS, "session.save_model_format"), SAVED_MODEL),
    _needs((SAVE_PREPACKED, "session.optimized_model_external_initializers_min"), SAVED_WEIGHTS),
    _needs(
        ("ep.context_embed_mode", "ep.context_model_", "ep.enable_weightless_ep_context_nodes"),
        "ep.context_enable",
    ),
    _needs(
        ("session.use_ort_model_bytes_for_initializers",),
        "session.use_ort_model_bytes_directly",
        "session.use_memory_mapped_ort_model",
    ),
    _needs(
        ("session.moe_expert_counter_",),
        "session.enable_moe_expert_counting",
        "session.enable_moe_expert_statistics",
    ),
)


def conflicts(settings: Settings) -> list[Problem]:
    """Errors for settings that contradict each other, and warnings for those without effect."""
    checks = (_without_effect, _memory, _affinities, _providers, _saving, _exclusions)
    return [problem for check in checks for problem in check(settings)]


def _without_effect(settings: Settings) -> Iterator[Problem]:
    for key, value in settings.items():
        # Switching off what does not run is harmless, but the shared pool does run, and spins.
        if value is False and not (key.endswith("allow_spinning") and uses_shared_pool(settings)):
            continue
        for case in _NO_EFFECT:
            if key.startswith(case.keys) and case.when(settings):
                remedy = f"{case.remedy}, or remove this key."
                yield settings.warning(key, f"has no effect {case.reason}", remedy)
                break


def _memory(settings: Settings) -> Iterator[Problem]:
    arenas = settings.get(SHRINKAGE, ())
    no_cpu_arena = settings.get(ARENA) is False and not uses_shared_arena(settings)
    if no_cpu_arena and any(arena.startswith("cpu") for arena in arenas):
        message = f"every run would fail: there is no arena to shrink while {ARENA} is false"
        yield settings.error(SHRINKAGE, message, "Turn the arena on, or remove this key.")
    if any(arena.startswith("gpu") for arena in arenas) and uses_only_the_cpu(settings):
        message = "every run would fail: no provider has a GPU arena"
        yield settings.error(SHRINKAGE, message, "Add a GPU provider, or shrink only cpu:0.")
    for key, section, wanted in (
        (SHARED_ARENA, "env.arena", True),
        (OWN_POOL, "env.thread_pool", False),
    ):
        if settings.get(key) is wanted and not settings.keys_under(section):
            message = f"works only after another profile has set {section}"
            yield settings.warning(key, message, f"Set {section}.* in this profile.")


def _affinities(settings: Settings) -> Iterator[Problem]:
    if AFFINITIES in settings and not uses_shared_pool(settings):
        groups = len(settings[AFFINITIES])
        if not groups:
            yield settings.error(AFFINITIES, "names no CPU", "Remove the key.")
        elif settings.get(INTRA_THREADS) != groups + 1:
            yield settings.error(
                AFFINITIES,
                f"pins {groups} worker(s), but {INTRA_THREADS} is "
                f"{settings.get(INTRA_THREADS, 'not set')}",
                f"Set it to {groups + 1}: the calling thread counts, and is not pinned.",
            )


def _providers(settings: Settings) -> Iterator[Problem]:
    names = provider_names(settings)
    for name, count in Counter(names).items():
        if count > 1:
            yield settings.error("providers", f"lists {name} {count} times", "Keep one.")
    if "cpu" in names[:-1]:
        message = "those after cpu get only the nodes that it cannot run"
        yield settings.warning("providers", message, "Put cpu last.")
    fallback = "session.disable_cpu_ep_fallback"
    if settings.get(fallback) and ("cpu" in names or not names):
        remedy = "List other providers, and not cpu."
        yield settings.error(fallback, "no model can load while the CPU is a provider", remedy)
    for provider in settings.get("providers", ()):
        known = KNOWN_PROVIDERS.get(provider.name)
        if known is None and not provider.library:
            message = f"'{provider.name}' is not a built-in provider, so it must be a plugin"
            remedy = "Check its spelling, or name its file with library: PATH."
            yield settings.warning("providers", message, remedy)
        elif known and known.options:
            yield from _unknown_options(settings, provider, known.options.split())


def _unknown_options(settings: Settings, provider: Provider, known: list[str]) -> Iterator[Problem]:
    for option, _ in provider.options:
        if option not in known:
            remedy = did_you_mean(option, [*known, "optional", "library"])
            message = f"{provider.name} has no option '{option}' that ortcfg knows"
            yield settings.warning("providers", message, remedy or "Check its spelling.")


def _saving(settings: Settings) -> Iterator[Problem]:
    if SAVED_MODEL in settings and settings.get(LEVEL) in ("all", "layout"):
        yield settings.warning(
            SAVED_MODEL,
            "a model saved above level extended can give wrong numbers on another kind of CPU",
            f"Remove {LEVEL}, or use cache.enabled.",
        )
    if settings.get("cache.enabled") and (reason := why_not_cached(settings)):
        yield settings.warning("cache.enabled", f"has no effect: {reason}", "Set it to false.")


def _exclusions(settings: Settings) -> Iterator[Problem]:
    if settings.get(DENORMALS) and uses_shared_pool(settings):
        message = "the shared pool's threads serve other sessions too"
        yield settings.error(DENORMALS, message, f"Set {OWN_POOL} to true.")
    by_name, by_layer = "session.name_based_layer_assignment", "session.layer_assignment_settings"
    if by_name in settings and by_layer in settings:
        yield settings.error(by_name, f"cannot be combined with {by_layer}", "Keep one of them.")
