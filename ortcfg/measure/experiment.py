"""One model, its inputs and a workload: what `bench` and `tune` both sample."""

import math
import time
from collections.abc import Sequence
from typing import Any

from ortcfg.core.library import runtime
from ortcfg.errors import ArgumentError, MeasurementError
from ortcfg.machine.cpus import this_cpu
from ortcfg.measure.arrays import InputsLike, read_feeds
from ortcfg.measure.difference import difference
from ortcfg.measure.lab import Candidate, Lab, OutOfTime
from ortcfg.measure.metrics import Sample, Workload
from ortcfg.measure.processes import WorkerTimeout, in_fresh_process
from ortcfg.measure.results import BenchResult, ProfileResult
from ortcfg.measure.tasks import Measure, Probe
from ortcfg.model.source import Model
from ortcfg.settings.conflicts import provider_names
from ortcfg.settings.values import Settings

_LONGEST_WAIT = 600  # seconds; enough for TensorRT to build an engine


def deadline_of(budget: float | None) -> float:
    """A little is kept back for starting up and for writing the results."""
    return math.inf if budget is None else time.monotonic() + budget * 0.97


class Experiment:
    def __init__(
        self,
        model: Model,
        candidates: Sequence[Candidate],
        inputs: InputsLike | None,
        arguments: Settings,
        deadline: float,
    ) -> None:
        """Probe the model with the first candidate, which is the baseline."""
        self.model, self.arguments, self.baseline = model, arguments, candidates[0]
        self.workload = Workload(**arguments.under("workload"))
        self.differences: dict[str, float] = {}
        self.outputs_repeat = True
        self._checked: set[str] = set()
        shapes = arguments.under("shapes")
        if inputs is not None and shapes:
            raise ArgumentError("shapes sizes generated inputs, so it cannot go with inputs.")
        known = model.dimension_names() or set()
        for candidate in candidates:
            fixed = candidate.settings.under("free_dimensions")
            shapes = {name: size for name, size in fixed.items() if name in known} | shapes
        unfixed = dict.fromkeys(self.baseline.settings.keys_under("free_dimensions"))
        feeds = None if inputs is None else read_feeds(inputs)
        probe = Probe(
            model, self.baseline.settings.changed(unfixed), feeds, shapes, arguments["seed"]
        )
        started = time.monotonic()
        patience = min(arguments.get("timeout", _LONGEST_WAIT), deadline - started)
        try:
            self.probed = in_fresh_process(probe, patience)
        except MeasurementError as error:
            late = time.monotonic() >= deadline
            reason = "did not run once within the budget" if late else error
            raise MeasurementError(f"The baseline '{self.baseline.name}' {reason}.") from None
        self._probe_seconds = time.monotonic() - started

    def sample(self, candidate: Candidate, round_: int, seconds_left: float) -> Sample:
        ends = time.monotonic() + seconds_left
        is_new = candidate.name not in self._checked
        feeds, duration = self.probed.feeds, self.arguments["duration"]
        try:
            if is_new and candidate.settings.get("cache.enabled"):  # measure it warm
                warm_up = Probe(self.model, candidate.settings, feeds[:1], {}, 0)
                in_fresh_process(warm_up, min(self._patience(candidate), seconds_left))
            task = Measure(self.model, candidate.settings, feeds, self.workload, duration, is_new)
            measured = in_fresh_process(
                task, min(self._patience(candidate), ends - time.monotonic())
            )
        except WorkerTimeout:
            if time.monotonic() >= ends:
                raise OutOfTime from None
            raise
        if is_new:
            self._checked.add(candidate.name)
            self._compare_outputs(candidate, measured.outputs)
        return Sample(round_, measured.metrics, measured.latencies)

    def _patience(self, candidate: Candidate) -> float:
        if set(provider_names(candidate.settings)) - {"cpu"}:
            return float(self.arguments.get("timeout", _LONGEST_WAIT))
        callers = max(self.workload.sessions, self.workload.concurrency)
        paced = max(5, len(self.probed.feeds) * callers) / (self.workload.rate or math.inf)
        usual = 20 * self._probe_seconds * callers + 2 * (self.arguments["duration"] + paced)
        return float(self.arguments.get("timeout", max(10, usual)))

    def _compare_outputs(self, candidate: Candidate, outputs: Any) -> None:
        found = difference(outputs, self.probed.outputs)
        if candidate.name == self.baseline.name and found > self.arguments["tolerance"]:
            self.outputs_repeat = False  # the model draws random numbers
            self.differences.clear()
        if self.outputs_repeat:
            self.differences[candidate.name] = found

    def result(self, lab: Lab, candidates: Sequence[Candidate], interrupted: bool) -> BenchResult:
        return BenchResult(
            model=str(self.model.path or "(bytes)"),
            model_sha256=self.model.sha256(),
            runtime=runtime().version,
            cpu=this_cpu(),
            workload=self.workload._asdict(),
            shapes=self.probed.shapes,
            assumed_shapes=self.probed.assumed,
            tolerance=self.arguments["tolerance"],
            interrupted=interrupted,
            profiles=[
                ProfileResult(
                    name=candidate.name,
                    settings=candidate.settings.plain(),
                    samples=lab.samples[candidate.name],
                    failure=lab.failures.get(candidate.name),
                    output_difference=self.differences.get(candidate.name),
                )
                for candidate in candidates
            ],
        )
