"""The first run of the models: it finds inputs that work, and how many of them fit in a sample."""

import random
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ortcfg.errors import ArgumentError
from ortcfg.measure.inputs.arrays import Feed, InputsLike, read_feeds
from ortcfg.measure.inputs.generate import required_inputs, run_generated
from ortcfg.measure.outputs.comparer import repeated_outputs
from ortcfg.measure.subjects.model.sessions import (
    RequestInputs,
    RequestOutputs,
    checked_outputs,
    open_sessions,
    with_input_name,
)
from ortcfg.measure.workers.processes import Worker
from ortcfg.model.dimensions import accepted_names, constant_sizes, require_known
from ortcfg.model.source import Model
from ortcfg.results.metrics import Workload
from ortcfg.session.session import Session
from ortcfg.settings.values import Settings

# One model's inputs, or for several models a list with an item for each. None generates them.
InputsOfModels = InputsLike | Sequence[InputsLike | None] | None


class Probed(NamedTuple):
    requests: list[RequestInputs]  # shuffled, so that any stretch of them stands for the whole
    per_sample: int  # how many of them fit in one sample
    outputs: dict[int, RequestOutputs]  # for the requests that were run, by their positions
    shapes: dict[str, int]
    assumed: dict[str, int]
    notes: list[str]
    repeats: list[RequestOutputs]  # of further runs of the first request

    def positions_for(self, round_: int) -> list[int]:
        """The requests of a round. Every profile gets the same, and the next round moves on."""
        if self.per_sample == len(self.requests):
            return list(range(self.per_sample))
        first = (round_ - 1) * self.per_sample
        return [(first + offset) % len(self.requests) for offset in range(self.per_sample)]


@dataclass
class Probe:
    """A worker's task."""

    models: Sequence[Model]
    settings: Settings
    feeds: list[list[Feed] | None]  # for each model, with None where they are to be generated
    shapes: dict[str, int]
    seed: int
    workload: Workload
    seconds: float  # of requests in a sample

    def __call__(self, worker: Worker) -> Probed:
        sessions = open_sessions(self.models, self.settings)
        probed = self._inputs(sessions)
        # The largest request warms the sessions, and shows how long a sample may take at worst.
        checked_outputs(sessions, max(probed.requests, key=_size_in_bytes))
        # A sample ends with a whole pass over its requests. With half of the duration for a
        # pass, it overruns by that much at most.
        seconds_left = self.seconds / 2
        pause = self.workload.processes / self.workload.rate if self.workload.rate else 0
        for position, request in enumerate(probed.requests):
            started = time.perf_counter()
            probed.outputs[position] = checked_outputs(sessions, request)
            seconds_left -= max(time.perf_counter() - started, pause) * self.workload.sessions
            if seconds_left <= 0:
                break
        first = partial(checked_outputs, sessions, probed.requests[0])
        repeats = repeated_outputs(first, probed.outputs[0])
        return probed._replace(per_sample=len(probed.outputs), repeats=repeats)

    def _inputs(self, sessions: Sequence[Session]) -> Probed:
        require_known([node for s in sessions for node in required_inputs(s)], self.shapes)
        shapes: dict[str, int] = {}
        assumed: dict[str, int] = {}
        notes, feeds_by_model = [], []
        for model, session, feeds in zip(self.models, sessions, self.feeds, strict=True):
            prefix = f"{short_name(model)}: " if len(self.models) > 1 else ""
            if feeds is None:
                names = accepted_names(required_inputs(session))
                given = {name: size for name, size in self.shapes.items() if name in names}
                made = run_generated(session, given, self.seed)
                feeds, sizes = [made.feed], made.shapes
                assumed |= {name: size for name, size in made.assumed.items() if name not in shapes}
                notes += [prefix + note for note in made.notes]
            else:
                feeds = [with_input_name(session, feed) for feed in feeds]
                sizes = constant_sizes(session.get_inputs(), feeds)
            for name, size in sizes.items():
                if shapes.setdefault(name, size) != size:
                    notes.append(f"{prefix}Its dimension {name} is {size}, not {shapes[name]}.")
            feeds_by_model.append(feeds)
        # A model with fewer feeds than another starts again from its first.
        requests: list[RequestInputs] = [
            [feeds[number % len(feeds)] for feeds in feeds_by_model]
            for number in range(max(map(len, feeds_by_model)))
        ]
        random.Random(self.seed).shuffle(requests)
        return Probed(requests, len(requests), {}, shapes, assumed, notes, [])


def plan_probe(
    models: Sequence[Model],
    profiles: Sequence[Settings],
    inputs: InputsOfModels,
    arguments: Settings,
) -> Probe:
    """The probe for a measurement.

    Args:
        models: The models that each request runs.
        profiles: All that will be measured. The first runs the probe.
        inputs: The user's inputs.
        arguments: The checked `shapes`, `seed`, `workload` and `duration`.
    """
    feeds = _feeds_by_model(inputs, models)
    shapes = arguments.under("shapes")
    if shapes and None not in feeds:
        raise ArgumentError("shapes sizes generated inputs, so it cannot go with inputs.")
    # Where a profile fixes a dimension, every profile is measured at that size.
    known = {name for model in models for name in model.dimension_names() or ()}
    for settings in profiles:
        for name, size in settings.under("free_dimensions").items():
            if name in known:
                shapes.setdefault(name, size)
    # A session forgets the name of a dimension that is fixed, and the probe needs the names.
    unfixed = profiles[0].changed(dict.fromkeys(profiles[0].keys_under("free_dimensions")))
    workload = Workload(**arguments.under("workload"))
    return Probe(models, unfixed, feeds, shapes, arguments["seed"], workload, arguments["duration"])


def short_name(model: Model) -> str:
    """The name of the model's file, without its folder."""
    return Path(model.path or "(bytes)").name


def _feeds_by_model(inputs: InputsOfModels, models: Sequence[Model]) -> list[list[Feed] | None]:
    count = len(models)
    if inputs is None:
        return [None] * count
    if count == 1:
        return [read_feeds(inputs, models[0])]  # type: ignore[arg-type]
    if isinstance(inputs, Mapping) or not isinstance(inputs, list | tuple) or len(inputs) != count:
        raise ArgumentError(
            f"With {count} models, inputs is a list of {count}, in the models' order, "
            "such as inputs=[a.npz,b.npz]. An item that is null is generated."
        )
    return [
        None if item is None else read_feeds(item, model)
        for item, model in zip(inputs, models, strict=True)
    ]


def _size_in_bytes(request: RequestInputs) -> int:
    return sum(getattr(value, "nbytes", 0) for feed in request for value in feed.values())
