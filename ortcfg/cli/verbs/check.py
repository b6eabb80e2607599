"""`check`: every problem at once."""

from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ortcfg.cli.outcome import Outcome
from ortcfg.cli.request import Request
from ortcfg.errors import PROVIDER_MISSING, ArgumentError, Problem, ProfileError
from ortcfg.model.source import Model
from ortcfg.profiles.files import SUFFIXES, names_in
from ortcfg.profiles.loading import inspect_profile, unique
from ortcfg.profiles.naming import meaning_of

if TYPE_CHECKING:
    from ortcfg.recording.checking import RecordedModel
    from ortcfg.recording.reader import Recording


def check(request: Request) -> Outcome:
    arguments = request.arguments
    request.refuse_without("against", "allow_loss", "section")
    request.refuse_without("model", "shapes")
    request.refuse_without("recording", "model_dir", "tolerance")
    model = Model.of(arguments["model"]) if "model" in arguments else None
    if model and arguments.get("depth") == "files":
        raise ArgumentError("model= needs the runtime, so it cannot go with depth=files.")
    recording, recorded = _recorded_models(request) if "recording" in arguments else (None, None)
    if "against" in arguments and not request.names:
        raise ArgumentError("against= compares one profile with the file: add +profile=NAME.")
    selections, subject = _selections(request)
    # Another tool's file is for another machine, and the shipped profiles are for every kind.
    is_all_shipped = len(selections) > 1 and not request.files.user
    is_for_elsewhere = not (model or recorded) and ("against" in arguments or is_all_shipped)
    depth = arguments.get("depth", "files" if is_for_elsewhere else "runtime")
    problems = unique(
        p for names in selections for p in _problems(request, names, depth, model, recorded)
    )
    answers = Outcome({}, [])
    if recording and not any(problem.severity == "error" for problem in problems):
        from ortcfg.cli.answers import checked_answers  # It brings all that measures.

        answers, found = checked_answers(request, recording)
        problems += found
    if arguments.get("strict"):
        problems = [problem._replace(severity="error") for problem in problems]
    counts = Counter(problem.severity for problem in problems)
    depth = "model" if model or recorded else depth
    summary = (
        f"Checked {subject} at depth {depth}: "
        f"{counts['error']} error(s), {counts['warning']} warning(s)."
    )
    data = {
        "ok": not counts["error"],
        "depth": depth,
        "profiles": ["+".join(names) if names else subject for names in selections],
        "problems": list(map(_data, problems)),
    }
    messages = [f"{problem.severity}: {problem}" for problem in problems]
    if any(problem.code == PROVIDER_MISSING for problem in problems):
        messages.append("To check a profile that is meant for another machine, use depth=files.")
    return Outcome(data | answers.data, [*answers.view, summary], messages, int(not data["ok"]))


def _recorded_models(request: Request) -> "tuple[Recording, list[RecordedModel]]":
    from ortcfg.recording.checking import recorded_models
    from ortcfg.recording.reader import read_recording

    if "model" in request.arguments:
        raise ArgumentError("A recording names its own models, so give recording= or model=.")
    if request.arguments.get("depth") == "files":
        raise ArgumentError("recording= needs the runtime, so it cannot go with depth=files.")
    if not request.names:
        raise ArgumentError("recording= checks one profile against it: add +profile=NAME.")
    recording, profiles = (
        read_recording(request.arguments["recording"], request.arguments.get("model_dir")),
        [],
    )
    with suppress(ProfileError):  # It is reported with the other problems.
        profiles.append(
            inspect_profile(request.files, request.names, request.overrides)[0]._settings
        )
    return recording, recorded_models(recording, profiles, may_have_changed=True)


def _selections(request: Request) -> tuple[list[list[str] | None], str]:
    folder = request.files.user
    if request.names or (not folder and (request.overrides or "model" in request.arguments)):
        names = meaning_of(request.names or None, request.files).names
        return [request.names or None], "+".join(names)
    if not folder:
        return [[name] for name in request.files.names()], "only the shipped profiles"
    if not (names := names_in(folder)):
        raise ArgumentError(f"Nothing to check: '{folder}' holds no {' or '.join(SUFFIXES)} file.")
    return [[name] for name in names], f"{len(names)} profile(s) in {folder}"


def _problems(
    request: Request,
    names: list[str] | None,
    depth: str,
    model: Model | None,
    recorded: "list[RecordedModel] | None",
) -> list[Problem]:
    arguments = request.arguments
    try:
        profile, problems = inspect_profile(request.files, names, request.overrides)
    except ProfileError as error:
        return list(error.problems)
    if depth == "runtime":
        from ortcfg.session.checking import runtime_problems, stale_tuning

        problems += runtime_problems(profile, model, problems)
        if model:
            problems += stale_tuning(profile, model, arguments.under("shapes"))
    if recorded:
        from ortcfg.recording.checking import recording_problems

        problems += list(recording_problems(profile, recorded, problems))
    if "against" in arguments:
        from ortcfg.formats.exchange import drift

        lossy, section = arguments.get("allow_loss", False), arguments.get("section")
        problems += drift(profile._settings, arguments["against"], lossy, section)
    return problems


def _data(problem: Problem) -> dict[str, Any]:
    place = {"source": str(problem.source), "file": problem.file, "line": problem.line}
    return problem._asdict() | place
