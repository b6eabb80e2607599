"""Checking a profile against the models and the options of a recorded program."""

from collections.abc import Iterable, Iterator

from ortcfg.errors import FileError, Problem, ProfileError, Source
from ortcfg.model.source import Model
from ortcfg.plan.planner.deciding import decide
from ortcfg.profiles.profile import Profile
from ortcfg.profiles.resolved import Resolved
from ortcfg.profiles.rules import rules_of, settings_for
from ortcfg.recording.contents import (
    model_name,
    require_trusted_libraries,
    unchanged_model,
)
from ortcfg.recording.facts import facts_of
from ortcfg.recording.findings import rule_remedy
from ortcfg.recording.layout import Setup
from ortcfg.recording.libraries import libraries_in
from ortcfg.recording.reader import Recording
from ortcfg.recording.stored import stored_settings as stored_settings
from ortcfg.session.checking import runtime_problems, stale_tuning
from ortcfg.settings.values import Settings

RecordedModels = list[tuple[Setup, Model]]


def recorded_models(recording: Recording, profiles: Iterable[Settings] = ()) -> RecordedModels:
    """Each setup of a recording with its model. Its files and libraries must not have changed.

    Args:
        recording: The recording.
        profiles: Those of the command. Naming a library there vouches for it.
    """
    setups = recording.setups
    if not setups:
        raise FileError(
            f"The recording '{recording.folder}' has no session. Record the program while it "
            "does some of its work."
        )
    named = [library for settings in profiles for library in libraries_in(settings)]
    models: dict[tuple[str, ...], Model] = {}
    found = []
    for setup in setups:
        require_trusted_libraries(recording, setup, named)
        files = setup.model_key, *(setup.files or ())
        if files not in models:  # Many setups share the same files, and hashing them takes long.
            models[files] = unchanged_model(recording, setup)
        found.append((setup, models[files]))
    return found


def recording_problems(
    profile: Profile, models: RecordedModels, known: list[Problem]
) -> Iterator[Problem]:
    """What would go wrong if the program ran with a profile.

    Args:
        profile: The profile.
        models: What `recorded_models` gave.
        known: The problems that the profile has by itself, which are not repeated.
    """
    used: set[str] = set()
    for setup, model in models:
        if setup.names_profile:
            message = f"{setup.opened_by} names a profile for {model_name(setup)}, and keeps it"
            remedy = "To let 'ortcfg run' choose, remove the name from the program."
            yield Problem(message, remedy, Source("recording"), severity="warning")
            continue
        settings, rules = settings_for(profile._settings, model, setup.callers)
        used.update(rules)
        yield from stale_tuning(profile, model, {})
        for problem in _problems_with(setup, model, profile.name, settings, known):
            if not any(problem.key == other.key and other.key for other in known):
                yield problem._replace(message=f"{problem.message}, for {model_name(setup)}")
    for rule in rules_of(profile._settings):
        if rule.match and rule.name not in used:
            source = next(iter(rule.match.entries.values())).source
            message = "the rule matches none of the recording's models"
            remedy = rule_remedy(rule.name, models[0][0])
            key = f"models.{rule.name}"
            yield Problem(message, remedy, source, key, severity="warning", code="unused_rule")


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
        problems += [p._replace(severity="warning") for p in merged if p.key not in keys]
    return problems
