"""Checking a profile against the models and the options of a recorded program."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ortcfg.errors import FileError, Problem, ProfileError, Source
from ortcfg.model.source import Model
from ortcfg.plan.planner.deciding import decide
from ortcfg.profiles.profile import Profile
from ortcfg.profiles.resolved import Resolved
from ortcfg.profiles.rules import rules_of, settings_for, settled_for
from ortcfg.recording.contents import (
    changed_files,
    model_name,
    model_now,
    require_trusted_libraries,
    require_unchanged,
)
from ortcfg.recording.facts import facts_of
from ortcfg.recording.findings.unused_rule import rule_remedy
from ortcfg.recording.layout import Setup
from ortcfg.recording.libraries import libraries_in
from ortcfg.recording.reader import Recording
from ortcfg.session.checking import runtime_problems, stale_tuning
from ortcfg.settings.areas.rules import is_replacement_key
from ortcfg.settings.values import Settings


class RecordedModel(NamedTuple):
    setup: Setup
    model: Model
    changed_files: list[str]  # of the model and its weights, since they were recorded


def recorded_models(
    recording: Recording, profiles: Iterable[Settings] = (), may_have_changed: bool = False
) -> list[RecordedModel]:
    """Each setup of a recording with its model. Its libraries must not have changed.

    Args:
        recording: The recording.
        profiles: Those of the command. Naming a library there vouches for it.
        may_have_changed: Whether a model that is no longer the recorded one is accepted.
    """
    setups = recording.setups
    if not setups:
        raise FileError(
            f"The recording '{recording.folder}' has no session. Record the program while it "
            "does some of its work."
        )
    named = [library for settings in profiles for library in libraries_in(settings)]
    models: dict[tuple[str, ...], tuple[Model, list[str]]] = {}
    found = []
    for setup in setups:
        require_trusted_libraries(recording, setup, named)
        files = setup.model_key, *(setup.files or ())
        if files not in models:  # Many setups share the same files, and hashing them takes long.
            model = model_now(recording, setup)
            models[files] = model, changed_files(recording, setup, model)
        found.append(RecordedModel(setup, *models[files]))
        if not may_have_changed:
            require_unchanged(recording, found[-1].changed_files)
    return found


def recording_problems(
    profile: Profile, models: list[RecordedModel], known: list[Problem]
) -> Iterator[Problem]:
    """What would go wrong if the program ran with a profile.

    Args:
        profile: The profile.
        models: What `recorded_models` gave.
        known: The problems that the profile has by itself, which are not repeated.
    """
    used: set[str] = set()
    for setup, model, _ in models:
        if setup.names_profile:
            message = f"{setup.opened_by} names a profile for {model_name(setup)}, and keeps it"
            remedy = "To let 'ortcfg run' choose, remove the name from the program."
            yield Problem(message, remedy, Source("recording"), severity="warning")
            continue
        used.update(settings_for(profile._settings, model, setup.callers)[1])
        settings = settled_for(profile._settings, model, setup.callers)
        yield from stale_tuning(profile, model, {})
        for problem in _problems_with(setup, model, profile.name, settings, known):
            if not any(problem.key == other.key and other.key for other in known):
                yield problem._replace(message=f"{problem.message}, for {model_name(setup)}")
    for rule in rules_of(profile._settings):
        if rule.match and rule.name not in used:
            source = next(iter(rule.match.entries.values())).source
            message = "the rule matches none of the recording's models"
            remedy = rule_remedy(rule.name, models[0].setup)
            key = f"models.{rule.name}"
            problem = Problem(message, remedy, source, key, code="unused_rule")
            # Without its `replace`, the program would run another model than the profile says.
            yield problem if rule.replace else problem._replace(severity="warning")


def _problems_with(
    setup: Setup, model: Model, name: str | None, settings: Settings, known: list[Problem]
) -> list[Problem]:
    problems: list[Problem] = []
    # Without the program's own libraries or weights, a model may not load under any profile.
    if not setup.options or not (setup.options.calls or setup.options.not_kept):
        for_model, _ = Profile._inspect(settings.entries.values(), name)
        problems += runtime_problems(for_model, model, known)
    if setup.options:
        try:
            merged = decide(Resolved(name, settings), facts_of(setup, model)).problems
        except ProfileError as error:
            merged = error.problems
        # `run` skips a key that the program's options rule out, and goes on.
        keys = {problem.key for problem in problems}
        for problem in (problem for problem in merged if problem.key not in keys):
            is_replacement = is_replacement_key(problem.key or "")
            problems.append(problem if is_replacement else problem._replace(severity="warning"))
    return problems
