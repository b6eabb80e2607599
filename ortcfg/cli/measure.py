"""`bench` and `tune`."""

from importlib import import_module
from typing import Any

import ortcfg
from ortcfg.cli.outcome import INTERRUPTED, Cell, Outcome, Table
from ortcfg.cli.outputs import may_overwrite, require_free
from ortcfg.cli.request import Request
from ortcfg.cli.terminal import progress_bar
from ortcfg.errors import ArgumentError
from ortcfg.measure.results import BenchResult
from ortcfg.model.source import Model
from ortcfg.profiles.loading import BASELINE, DEFAULT

_NOT_FOR_THE_LIBRARY = (
    "profiles",
    "output",
    "samples",
    "report",
    "overwrite",
    "format",
    "config_dir",
)


def bench(request: Request) -> Outcome:
    listed = [list(names) for names in request.arguments.get("profiles", [[BASELINE]])]
    if request.names or "profiles" not in request.arguments:
        listed.append(request.names or [DEFAULT])
    # With the overrides on both sides, there would be nothing to compare them with.
    spared = 1 if len(listed) > 1 else 0
    profiles = [
        request.load(names, request.overrides if index >= spared else [])
        for index, names in enumerate(listed)
    ]
    keywords = _keywords(request, profiles)
    with progress_bar() as progress:
        result = ortcfg.bench(profiles=profiles, progress=progress, **keywords)
    view = [*_view(result), *result.notes]
    if request.overrides and spared:
        view.append("The overrides apply to every profile but the baseline.")
    view += _keep(request, result, request.arguments.get("output"), result)
    unmeasured = [
        "The baseline has no sample, so nothing was compared."
        for p in result.profiles[:1]
        if not p.samples
    ]
    status = INTERRUPTED if result.interrupted else len(unmeasured)
    return Outcome(
        result.to_dict(samples=False) | {"notes": result.notes}, view, unmeasured, status
    )


def tune(request: Request) -> Outcome:
    baseline = request.profile(BASELINE)
    keywords = _keywords(request, [baseline])
    output, samples = request.arguments.get("output"), request.arguments.get("samples")
    if output and output.lower().endswith(".json"):
        if samples:
            raise ArgumentError("With samples=, output= is the profile: name a .yaml file.")
        output, samples = None, output
    with progress_bar() as progress:
        result = ortcfg.tune(profile=baseline, progress=progress, **keywords)
    trials, shown = result.trials, result.confirmation or result.trials
    tried = f"Tried {len(trials.profiles) - 1} change(s)."
    view = [*(_view(result.confirmation) if result.confirmation else ()), *trials.notes]
    view += [tried, (result.summary, "better" if result.improved else "strong")]
    view += _keep(request, trials, samples, shown)
    if output and not trials.interrupted:
        result.profile.save(output, overwrite=may_overwrite(request))
        view.append(f"Wrote {output}.")
    elif result.improved:
        view += ["", result.profile._yaml().rstrip()]
    data = {
        "improved": result.improved,
        "settings": result.profile._settings.plain(),
        "summary": result.summary,
        "comparisons": result.confirmation.to_dict()["comparisons"] if result.confirmation else [],
        "notes": trials.notes,
    }
    return Outcome(data, view, status=INTERRUPTED if trials.interrupted else 0)


def _keywords(request: Request, profiles: list[ortcfg.Profile]) -> dict[str, Any]:
    """The library's arguments, once it is clear that the results can be kept."""
    model = Model.of(request.required("model", "FILE.onnx"))
    require_free(request, model, profiles)
    if "report" in request.arguments:
        import_module("ortcfg.measure.plots")
    keywords: dict[str, Any] = {}
    for key, value in request.arguments.items():
        section, dot, name = key.partition(".")
        if key not in _NOT_FOR_THE_LIBRARY:
            keywords[section] = keywords.get(section, {}) | {name: value} if dot else value
    return keywords


def _view(result: BenchResult) -> list[Cell | Table]:
    heading, *rows = result._table()
    table = [Table([text for text, _ in heading], rows)] if len(heading) > 1 else []
    return [(result._conditions(), "quiet"), *table]


def _keep(request: Request, raw: BenchResult, path: str | None, reported: BenchResult) -> list[str]:
    report = request.arguments.get("report")
    if path:
        raw.save(path, overwrite=may_overwrite(request))
    if report:
        reported.save_report(report, overwrite=may_overwrite(request))
    return [f"Wrote {written}." for written in (path, report) if written]
