"""`tune`: the search for a better profile."""

import os
from collections.abc import Sequence

import ortcfg
from ortcfg.cli.measuring import (
    library_keywords,
    refuse_with,
    require_writable_outputs,
    status_of,
    table_view,
)
from ortcfg.cli.outcome import Cell, Outcome, Table
from ortcfg.cli.request import Request
from ortcfg.cli.result_files import ResultFiles, text_saver
from ortcfg.cli.streams import say
from ortcfg.cli.terminal import progress_bar
from ortcfg.errors import ArgumentError
from ortcfg.profiles.files import is_path
from ortcfg.profiles.naming import BASELINE
from ortcfg.recording.pasting import path_override, shell_line
from ortcfg.recording.reader import read_recording
from ortcfg.reports.notes import conditions_line, notes
from ortcfg.reports.words import counted
from ortcfg.results.measurement import Measurement
from ortcfg.results.search_outcome import SearchOutcome

_NOT_FOR_A_COMMAND = ("model", "recording", "model_dir", "inputs", "shapes", "workload")


def tune(request: Request) -> Outcome:
    """Search from the requested profile, and write a profile if the search reached an answer."""
    baseline, arguments = request.profile(BASELINE), request.arguments
    if request.program:
        refuse_with("a command", request, *_NOT_FOR_A_COMMAND)
    require_writable_outputs(request, [baseline])
    output, samples = arguments.get("output"), arguments.get("samples")
    if output and output.lower().endswith(".json"):
        if samples:
            raise ArgumentError("With samples=, output= is the profile: name a .yaml file.")
        output, samples = None, output
    if arguments.get("quantize") and not is_path(output or ""):
        raise ArgumentError(
            "quantize=true writes models beside the profile, so give output=app.yaml."
        )

    keywords = library_keywords(request)
    if request.program:
        keywords["command"] = request.program
        say([_announcement(arguments.get("confirm") == "replay")])
    # The library knows best what the baseline is when none is named.
    profile = baseline if request.names or request.overrides else None
    with progress_bar(in_any_stream=bool(request.program)) as progress:
        result = ortcfg.tune(profile=profile, progress=progress, **keywords)

    outcome = result._outcome
    evidence, notable = _evidence(outcome), _notable(outcome)
    files = ResultFiles(request)
    if result.decided:
        files.write(output, result.profile.save)
    files.write(samples, result.trials.save)
    files.write(arguments.get("report"), text_saver(lambda: _page(outcome, result.summary)))

    view: list[Cell | Table] = [(result.summary, "better" if result.improved else "strong"), ""]
    view += (
        table_view(evidence)
        if evidence
        else [(conditions_line(outcome.trials.conditions), "quiet")]
    )
    view.append(f"Tried {counted(len(outcome.trials.profiles) - 1, 'change')}.")
    view += [*dict.fromkeys(note for each in notable for note in notes(each)), *files.written]
    if result.improved and (not output or files.errors):
        view += ["", result.profile._yaml().rstrip()]
    elif result.improved and (request.program or "recording" in arguments):
        command = request.program or read_recording(arguments["recording"]).manifest.command
        view += how_to_use(str(output), command)

    errors = list(files.errors)
    if not result.decided:
        errors.append("The search is undecided, so no profile was written.")
    data = {
        "improved": result.improved,
        "decided": result.decided,
        "confirmed_on": result.confirmed_on,
        "settings": _settings_of(result, None if files.errors else output),
        "summary": result.summary,
        "comparisons": [c._asdict() for c in evidence.comparisons] if evidence else [],
        "not_comparable": result.trials.not_comparable,
        "notes": list(
            dict.fromkeys(
                n for each in (outcome.trials, *notable[1:]) for n in notes(each.for_sharing())
            )
        ),
    }
    return Outcome(data, view, errors, status_of(outcome.trials.interrupted, errors))


def how_to_use(profile_file: str, command: Sequence[str]) -> list[str]:
    if not is_path(profile_file):
        return [
            "To use it, give its file a name that ends in .yaml, and that to ortcfg run +profile=."
        ]
    word = path_override("+profile", os.path.join(os.curdir, os.path.normpath(profile_file)))
    return ["To use it:", f"    {shell_line(['ortcfg', 'run', word, '--', *command])}"]


def _announcement(runs_once: bool) -> str:
    if runs_once:
        return "ortcfg: The command runs once, with no standard input. Stop a server with Ctrl-C."
    return (
        "ortcfg: The command will be run many times, with no standard input. If it has side "
        "effects, use confirm=replay, which runs it once.\n"
        "If it is a server, send it some requests and press Ctrl-C. It is not started again."
    )


def _settings_of(result: ortcfg.TuneResult, written_to: str | None) -> dict[str, object]:
    """Once the profile is written, its variants are those beside it."""
    has_variants = any(variant.is_chosen for variant in result._outcome.variants)
    profile = ortcfg.load_profile(written_to) if has_variants and written_to else result.profile
    return profile._settings.plain()


def _evidence(outcome: SearchOutcome) -> Measurement | None:
    """The confirmation, unless the search ended before it had sampled both sides."""
    if outcome.confirmation and all(profile.samples for profile in outcome.confirmation.profiles):
        return outcome.confirmation
    return None


def _notable(outcome: SearchOutcome) -> list[Measurement]:
    """The winner and the changes that failed or gave other outputs, and then the confirmation."""
    trials = outcome.trials
    changes = [
        change
        for change in trials.profiles[1:]
        if change.name == outcome.winner or change.failure or trials.has_other_outputs(change)
    ]
    notable = trials._replace(
        profiles=[trials.baseline, *(each for each in changes if each.samples or each.failure)]
    )
    return [notable, outcome.confirmation] if outcome.confirmation else [notable]


def _page(outcome: SearchOutcome, answer: str) -> str:
    from ortcfg.reports.pages.comparison import comparison_page  # It needs matplotlib.

    shared = dict.fromkeys(note for each in _notable(outcome) for note in notes(each.for_sharing()))
    return comparison_page(
        (_evidence(outcome) or outcome.trials).for_sharing(), answer, list(shared)
    )
