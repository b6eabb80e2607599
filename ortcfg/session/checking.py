"""Checking settings against the installed runtime and a model, with no lasting effect."""

from collections.abc import Iterator, Mapping

from ortcfg.core.environment import fit_threads
from ortcfg.core.library import runtime
from ortcfg.core.options import NativeOptions
from ortcfg.core.session import open_native
from ortcfg.errors import ArgumentError, OrtError, Problem, ProfileError, Source
from ortcfg.machine.cpus import this_cpu
from ortcfg.model.source import Model
from ortcfg.plan.guards import block_layout
from ortcfg.profiles.profile import Profile
from ortcfg.session.opening import problems_here
from ortcfg.settings.areas.diagnostics import PROFILING
from ortcfg.settings.areas.memory import SHARED_ARENA
from ortcfg.settings.areas.threads import AFFINITIES, INTRA_THREADS, OWN_POOL
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.conflicts import uses_shared_pool
from ortcfg.settings.values import Settings

# One process checks many profiles, so none may shape its environment or leave a file.
_LASTING = (
    "env.",
    OWN_POOL,
    SHARED_ARENA,
    PROFILING,
    "ep.context_enable",
    "session.debug_layout_transformation",
)


def runtime_problems(profile: Profile, model: Model | None, known: list[Problem]) -> list[Problem]:
    """What the guards find, and then what the runtime itself refuses."""
    try:
        problems = list(problems_here(profile._settings, model))
    except ProfileError as error:
        return list(error.problems)
    # The runtime would only repeat these, in worse words.
    failed = [problem.key for problem in known + problems if problem.severity == "error"]
    trial = _harmless(fit_threads(profile._settings), failed)
    try:
        if model:
            session = open_native(model, trial)
            session.close()
            block_layout.require_same_layout(model, session.description.metadata)
        else:
            NativeOptions(trial)
    except ProfileError as error:
        problems += error.problems
    except OrtError as error:
        message, source = str(error).rstrip("."), Source(f"profile {profile.name}")
        problems.append(Problem(message, "Fix the model or the profile.", source))
    return problems


def _harmless(settings: Settings, failed: list[str | None]) -> Settings:
    dropped = [k for k in settings if k.startswith(_LASTING) or CATALOGUE[k].writes or k in failed]
    if uses_shared_pool(settings) or INTRA_THREADS in failed:
        return settings.changed(dict.fromkeys([*dropped, AFFINITIES]) | {INTRA_THREADS: 1})
    return settings.changed(dict.fromkeys(dropped))


def stale_tuning(profile: Profile, model: Model, shapes: Mapping[str, int]) -> Iterator[Problem]:
    """A tuned profile's gain was measured under conditions that may no longer hold."""
    notes = profile._notes
    known = (model.dimension_names() or set()) | notes.under("tuned.shapes").keys()
    for name in shapes.keys() - known:
        raise ArgumentError(
            f"shapes.{name}: no such dimension. There are: {', '.join(sorted(known))}."
        )
    if not notes.keys_under("tuned"):
        return
    now = {"model_sha256": model.sha256(), "runtime": runtime().version, "cpu": this_cpu()}
    for name, value in (now | {f"shapes.{name}": size for name, size in shapes.items()}).items():
        if notes.get(f"tuned.{name}", value) != value:
            message = f"tuned under other conditions: it is now {value}"
            yield notes.warning(f"tuned.{name}", message, "Run ortcfg tune again.")
