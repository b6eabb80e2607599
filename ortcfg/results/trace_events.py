"""The runtime's own trace of a session, reduced to the time of each node."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

Event = Mapping[str, Any]  # in Chrome's trace format, with `ts` and `dur` in microseconds

_NODE_SUFFIX = "_kernel_time"
_MAX_STEPS = 5000  # on the timeline of one call, where a loop can run a node without end


class NodeTime(NamedTuple):
    """A node of the graph as the runtime has optimized it."""

    name: str
    type: str
    provider: str
    ms: float  # in a call, on average, without the nodes of its subgraphs


class Span(NamedTuple):
    """A stretch of a timeline, in milliseconds."""

    label: str
    start: float
    length: float


class Trace(NamedTuple):
    nodes: list[NodeTime]  # the costliest first
    calls: list[Span]
    steps: list[Span]  # the nodes of the call of median length, labelled by their operator types


@dataclass
class _Execution:
    """One run of one node."""

    event: Event
    own_time: float
    has_subgraph: bool = False


def summarize(events: Sequence[Event], warm_up_calls: int) -> Trace:
    """Where the time of a session's calls went.

    Args:
        events: The content of the file that `end_profiling` names.
        warm_up_calls: How many of the first calls to leave out.
    """
    runs = [e for e in events if e["cat"] == "Session" and e["name"] == "model_run"]
    calls = sorted(runs, key=lambda event: event["ts"])[warm_up_calls:]
    if not calls:
        return Trace([], [], [])
    start, end = calls[0]["ts"], _end_of(calls[-1])
    executions = _with_own_times(
        event
        for event in events
        if event["cat"] == "Node"
        and event["name"].endswith(_NODE_SUFFIX)
        and start <= event["ts"] <= end
    )
    totals: dict[tuple[str, str, str], float] = defaultdict(float)
    for execution in executions:
        name, facts = execution.event["name"].removesuffix(_NODE_SUFFIX), execution.event["args"]
        totals[name, facts["op_name"], facts["provider"]] += execution.own_time
    nodes = [NodeTime(*node, total / 1000 / len(calls)) for node, total in totals.items()]

    typical = sorted(calls, key=lambda event: event["dur"])[len(calls) // 2]
    steps = [
        _span(execution.event["args"]["op_name"], execution.event, typical["ts"])
        for execution in executions
        if not execution.has_subgraph and typical["ts"] <= execution.event["ts"] <= _end_of(typical)
    ]
    return Trace(
        nodes=sorted(nodes, key=lambda node: node.ms, reverse=True),
        calls=[_span("call", call, start) for call in calls],
        steps=steps[:_MAX_STEPS],
    )


def _with_own_times(events: Iterable[Event]) -> list[_Execution]:
    """The event of an If or a Loop spans those of its subgraph, which must not count twice."""
    executions = []
    unfinished: dict[int, list[_Execution]] = defaultdict(list)  # for each thread, outermost first
    for event in sorted(events, key=lambda event: (event["ts"], -event["dur"])):
        enclosing = unfinished[event["tid"]]
        while enclosing and _end_of(enclosing[-1].event) <= event["ts"]:
            enclosing.pop()
        if enclosing:
            parent = enclosing[-1]
            parent.own_time = max(parent.own_time - event["dur"], 0)
            parent.has_subgraph = True
        execution = _Execution(event, event["dur"])
        enclosing.append(execution)
        executions.append(execution)
    return executions


def _end_of(event: Event) -> float:
    return float(event["ts"] + event["dur"])


def _span(label: str, event: Event, origin: float) -> Span:
    return Span(label, (event["ts"] - origin) / 1000, event["dur"] / 1000)
