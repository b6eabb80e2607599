"""`tune`: the search for a better profile."""

import os
from functools import partial
from pathlib import Path

import ortcfg
from ortcfg.cli.measuring import (
    library_keywords,
    require_writable_outputs,
    status_of,
    table_view,
)
from ortcfg.cli.outcome import Cell, Outcome, Table
from ortcfg.cli.request import Request
from ortcfg.cli.result_files import ResultFiles, text_saver
from ortcfg.cli.terminal import progress_bar
from ortcfg.errors import ArgumentError
from ortcfg.measure.metrics import counted
from ortcfg.profiles.files import GROUP
from ortcfg.profiles.naming import BASELINE
from ortcfg.recording.pasting import path_override, shell_line
from ortcfg.recording.reader import read_manifest


def tune(request: Request) -> Outcome:
    """Search from the requested profile, and write a profile if the search reached an answer."""
    baseline = request.profile(BASELINE)
    require_writable_outputs(request, [baseline])
    output, samples = request.arguments.get("output"), request.arguments.get("samples")
    if output and output.lower().endswith(".json"):
        if samples:
            raise ArgumentError("With samples=, output= is the profile: name a .yaml file.")
        output, samples = None, output
    # The library knows best what the baseline is when none is named.
    profile = baseline if request.names or request.overrides else None
    with progress_bar() as progress:
        result = ortcfg.tune(profile=profile, progress=progress, **library_keywords(request))

    trials, confirmation = result.trials, result.confirmation
    evidence, notable = result._evidence(), result._notable_trials()
    page = partial((evidence or trials)._page, result.summary, notable._for_sharing().notes)
    files = ResultFiles(request)
    if result.decided:
        files.write(output, result.profile.save)
    files.write(samples, trials.save)
    files.write(request.arguments.get("report"), text_saver(page))
    view: list[Cell | Table] = [(result.summary, "better" if result.improved else "strong"), ""]
    view += table_view(evidence) if evidence else [(trials._conditions(), "quiet")]
    view += [f"Tried {counted(len(trials.profiles) - 1, 'change')}.", *notable.notes]
    view += files.written
    if result.improved and (not output or files.errors):
        view += ["", result.profile._yaml().rstrip()]
    if result.improved and output and not files.errors and "recording" in request.arguments:
        view += _how_to_use(Path(output), request.arguments["recording"])
    errors = list(files.errors)
    if not result.decided:
        errors.append("The search is undecided, so no profile was written.")
    data = {
        "improved": result.improved,
        "decided": result.decided,
        "settings": result.profile._settings.plain(),
        "summary": result.summary,
        "comparisons": [c._asdict() for c in confirmation.comparisons] if confirmation else [],
        "not_comparable": trials.not_comparable,
        "notes": trials._for_sharing().notes,
    }
    return Outcome(data, view, errors, status_of(trials.interrupted, errors))


def _how_to_use(profile_file: Path, recording: str) -> list[str]:
    if profile_file.parent.name != GROUP:
        return [f"To use it, move it to conf/{GROUP}/, and give ortcfg run --config-dir conf."]
    folder = str(profile_file.parent.parent)
    if folder.startswith("-"):  # It would be taken for a flag.
        folder = os.path.join(os.curdir, folder)
    words = ["--config-dir", folder, path_override("+profile", profile_file.stem)]
    command = ["ortcfg", "run", *words, "--", *read_manifest(Path(recording)).command]
    return ["To use it:", f"    {shell_line(command)}"]
