"""Checking settings against the installed runtime and a model, with no lasting effect."""

from collections.abc import Iterator, Mapping

from ortcfg.backends.applying import apply, require_room_for_threads, until_accepted
from ortcfg.backends.capi.facts import gather_facts
from ortcfg.backends.capi.library import runtime
from ortcfg.backends.capi.options import NativeOptions
from ortcfg.errors import ArgumentError, OrtError, Problem, ProfileError, Source
from ortcfg.machine.cpus import this_cpu
from ortcfg.model.source import Model
from ortcfg.plan.facts import Facts
from ortcfg.plan.planner.deciding import decide, settle
from ortcfg.plan.planner.decision import model_of, with_model
from ortcfg.plan.planner.lowering import lower
from ortcfg.profiles.profile import Profile
from ortcfg.profiles.resolved import Resolved
from ortcfg.profiles.rules import each_rule_applied
from ortcfg.session.opening import NativeBackEnd
from ortcfg.settings.areas.threads import AFFINITIES, INTRA_THREADS
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.conflicts import uses_shared_pool
from ortcfg.settings.values import Settings


def runtime_problems(profile: Profile, model: Model | None, known: list[Problem]) -> list[Problem]:
    """What the guards find, and then what the runtime itself refuses, beside the `known` ones."""
    problems = _problems(profile.name, profile._settings, model, known)
    for settings in each_rule_applied(profile._settings):
        problems += _problems(profile.name, settings, None, known)
    return [problem for problem in problems if not _is_among(problem, known)]


def _is_among(problem: Problem, known: list[Problem]) -> bool:
    """A known problem may have the name of a rule after its message."""
    return any(
        other.key == problem.key and other.message.startswith(problem.message) for other in known
    )


def _problems(
    name: str | None, settings: Settings, model: Model | None, known: list[Problem]
) -> list[Problem]:
    try:
        decision = decide(Resolved(name, settings), with_model(gather_facts(), model))
    except ProfileError as error:
        return list(error.problems)
    problems = list(decision.problems)
    # The runtime would only repeat these, in worse words.
    failed = [problem.key for problem in known + problems if problem.severity == "error"]
    trial = Resolved(name, _without_side_effects(decision.settings, failed))
    try:
        _try(trial.with_absolute_paths(), model_of(decision.facts))
    except ProfileError as error:
        problems += [problem for problem in error.problems if problem not in problems]
    except OrtError as error:
        message, _, cure = str(error).partition("\n")
        remedy = cure or "Try +profile=stock, to see whether the model or the profile is at fault."
        problems.append(Problem(message.rstrip("."), remedy, Source(f"profile {name}")))
    return problems


def _try(profile: Resolved, model: Model | None) -> None:
    """Apply the profile to real options, and load the model with them if there is one."""

    def attempt(facts: Facts) -> None:
        plan = lower(settle(profile, facts))
        if model:
            apply(plan, facts, NativeBackEnd(model.source, ())).close()
        else:
            require_room_for_threads(plan)
            NativeOptions(plan)

    until_accepted(lambda: with_model(gather_facts(), model), attempt)


def _without_side_effects(settings: Settings, failed: list[str | None]) -> Settings:
    """One process checks many profiles, so none may shape its environment or leave a file."""
    changes: dict[str, int | None] = {}
    for key in settings:
        spec = CATALOGUE[key]
        if spec.scope == "process" or spec.writes or spec.leaves_files or key in failed:
            changes[key] = None
    if uses_shared_pool(settings) or INTRA_THREADS in failed:
        changes |= {INTRA_THREADS: 1, AFFINITIES: None}
    return settings.changed(changes)


def stale_tuning(profile: Profile, model: Model, shapes: Mapping[str, int]) -> Iterator[Problem]:
    """A tuned profile's gain was measured under conditions that may no longer hold."""
    notes = profile._notes
    known = (model.dimension_names() or set()) | notes.under("tuned.shapes").keys()
    if unknown := shapes.keys() - known:
        listing = ", ".join(sorted(known))
        raise ArgumentError(f"shapes.{min(unknown)}: no such dimension. There are: {listing}.")
    if not notes.keys_under("tuned"):
        return
    now = {"model_sha256": model.sha256(), "runtime": runtime().version, "cpu": this_cpu()}
    for name, value in (now | {f"shapes.{name}": size for name, size in shapes.items()}).items():
        # A profile that was tuned on several models has all of their hashes.
        if str(value) not in str(notes.get(f"tuned.{name}", value)).split(" + "):
            message = f"tuned under other conditions: it is now {value}"
            yield notes.warning(f"tuned.{name}", message, "Run ortcfg tune again.")
