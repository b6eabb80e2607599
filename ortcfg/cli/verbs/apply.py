"""The form with no verb: apply a profile and, given a model, run it."""

from collections.abc import Iterator
from typing import Any

from ortcfg.backends.capi.facts import gather_facts
from ortcfg.backends.report import describe
from ortcfg.cli.outcome import Cell, Outcome, Table
from ortcfg.cli.outputs import may_overwrite, require_free
from ortcfg.cli.request import Request
from ortcfg.errors import ArgumentError
from ortcfg.measure.inputs.arrays import flat_arrays, read_feeds, write_arrays
from ortcfg.measure.inputs.generate import run_generated
from ortcfg.measure.subjects.model.sessions import run_feed, with_input_name
from ortcfg.model.source import Model
from ortcfg.plan.planner.deciding import decide
from ortcfg.plan.planner.decision import Decision, with_model
from ortcfg.profiles.options import quiet_options
from ortcfg.profiles.profile import Profile
from ortcfg.profiles.resolved import Resolved
from ortcfg.profiles.rules import rules_of, without_rules
from ortcfg.reports.words import shown
from ortcfg.session.process import native_options
from ortcfg.session.session import Session
from ortcfg.settings.areas.diagnostics import PROFILING
from ortcfg.settings.catalogue import CATALOGUE


def apply(request: Request) -> Outcome:
    request.refuse_without("model", "inputs", "output", "shapes", "seed")
    profile = request.profile()
    model = Model.of(request.arguments["model"]) if "model" in request.arguments else None
    resolved = Resolved(profile.name, profile._settings)
    decision = decide(resolved, with_model(gather_facts(), model))
    listed = _list_settings(profile, decision)
    if model is None:
        providers = native_options(resolved).providers
        return Outcome(listed.data | {"providers": providers}, listed.view)
    ran = _run_model(request, profile, decision, model)
    return Outcome(listed.data | ran.data, [*listed.view, "", *ran.view])


def _list_settings(profile: Profile, decision: Decision) -> Outcome:
    settings = profile._settings.plain()
    data = {
        "profile": profile.name,
        "settings": settings,
        "sources": {key: profile.source(key) for key in profile},
        "threads": {key: count._asdict() for key, count in decision.threads.items()},
    }
    if not settings:
        return Outcome(data, [f"{profile.name} sets nothing."])
    rows: list[list[Cell]] = []
    for key, value in without_rules(profile._settings).plain().items():
        text = shown(value)
        if key in decision.threads:
            text += f" = {decision.threads[key].number}: {decision.threads[key].reason}"
        rows.append([key, text, (profile.source(key), "quiet")])
    return Outcome(data, [Table(("setting", "value", "set by"), [*rows, *_rule_rows(profile)])])


def _rule_rows(profile: Profile) -> Iterator[list[Cell]]:
    """Each rule's match, and then all that it changes, with the keys of its profile."""
    for rule in rules_of(profile._settings):
        for key, value, source in rule.written_out():
            yield [key, shown(CATALOGUE[key].kind.plain(value)), (str(source), "quiet")]


def _run_model(request: Request, profile: Profile, decision: Decision, model: Model) -> Outcome:
    arguments = request.arguments
    if "inputs" in arguments and arguments.under("shapes"):
        raise ArgumentError("shapes sizes generated inputs, so it cannot go with inputs.")
    require_free(request, model, [profile])
    feeds = read_feeds(arguments["inputs"], model) if "inputs" in arguments else None
    data: dict[str, Any] = {}
    with Session(arguments["model"], quiet_options(profile._settings)) as session:
        if feeds is None:
            made = run_generated(session, _open_shapes(request, decision), arguments.get("seed", 0))
            results = [made.outputs]
            data |= {"assumed_shapes": made.assumed, "notes": made.notes}
        else:
            results = [run_feed(session, with_input_name(session, feed)) for feed in feeds]
        names = [node.name for node in session.get_outputs()]
        in_effect = describe(session)
        data |= {
            field: in_effect[field] for field in ("providers", "rules", "cache", "replaced_by")
        }
        if decision.settings.get(PROFILING):
            data["trace"] = session.end_profiling()
    named = [dict(zip(names, outputs, strict=True)) for outputs in results]
    arrays = flat_arrays(named)
    if "output" in arguments:
        write_arrays(arguments["output"], arrays, may_overwrite(request))
        data["output"] = arguments["output"]
    data["outputs"] = {
        n: {"dtype": str(a.dtype), "shape": list(a.shape)} for n, a in arrays.items()
    }
    rows = [[name, str(array.dtype), shown(array.shape)] for name, array in arrays.items()]
    return Outcome(data, [Table(("output", "dtype", "shape"), rows), *_remarks(data)])


def _open_shapes(request: Request, decision: Decision) -> dict[str, int]:
    """The session no longer knows the name of a dimension that the profile has fixed."""
    shapes, fixed = request.arguments.under("shapes"), decision.settings.under("free_dimensions")
    for name in shapes.keys() & fixed.keys():
        if shapes.pop(name) != fixed[name]:
            raise ArgumentError(f"shapes.{name}: the profile fixes it at {fixed[name]}.")
    return shapes


def _remarks(data: dict[str, Any]) -> Iterator[str]:
    for name, size in data.get("assumed_shapes", {}).items():
        yield f"Assumed shapes.{name}={size}."
    yield from data.get("notes", ())
    if data["rules"]:
        yield f"Rules that match: {', '.join(data['rules'])}."
    if data["replaced_by"]:
        yield f"Ran {data['replaced_by']} in the model's place."
    if data["cache"] != "off":
        yield f"Cache: {data['cache']}."
    yield f"Ran on {', '.join(data['providers'])}."
    yield from (f"Wrote {data[key]}." for key in ("trace", "output") if key in data)
