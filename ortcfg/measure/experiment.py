"""The sampler for models that are named directly, with their inputs and a workload."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from ortcfg.backends.capi.library import runtime
from ortcfg.errors import MeasurementError
from ortcfg.machine.cpus import this_cpu
from ortcfg.measure.lab import Candidate, Lab
from ortcfg.measure.metrics import Sample
from ortcfg.measure.model_files import FileWatch, settings_of_model
from ortcfg.measure.output_check import OutputComparer, largest_differences, leaves_numbers_alone
from ortcfg.measure.probe import InputsOfModels, plan_probe, short_name
from ortcfg.measure.processes import (
    LONGEST_WAIT,
    in_fresh_process,
    in_fresh_processes,
    within_budget,
)
from ortcfg.measure.results import MODEL_SEPARATOR, BenchResult
from ortcfg.measure.sampling import FillCache, Measure, Measured, to_sample
from ortcfg.measure.sessions import RequestOutputs
from ortcfg.model.source import Model
from ortcfg.settings.conflicts import provider_names
from ortcfg.settings.values import Settings

_SHORTEST_WAIT = 10  # seconds
_SLOWDOWN_ALLOWED = 20  # against the baseline, before a profile counts as hung


class Experiment:
    def __init__(
        self,
        models: Sequence[Model],
        candidates: Sequence[Candidate],
        inputs: InputsOfModels,
        arguments: Settings,
        deadline: float,
    ) -> None:
        """Run the models once with the baseline, to find inputs that work.

        Args:
            models: The models that each request runs, in order.
            candidates: The profiles that are known so far, the baseline first.
            inputs: The user's inputs, or None to generate them.
            arguments: The checked arguments of `bench` or `tune`.
            deadline: When the budget ends, on the monotonic clock.
        """
        self.models, self._arguments = models, arguments
        baseline, profiles = candidates[0], [candidate.settings for candidate in candidates]
        self.files = FileWatch(models, profiles)
        self._hashes = [model.sha256() for model in models]
        probe = plan_probe(models, profiles, inputs, arguments)
        self._workload = probe.workload
        started = time.monotonic()
        timeout = min(arguments.get("timeout", LONGEST_WAIT), deadline - started)
        try:
            self.probed = in_fresh_process(probe, timeout)
        except MeasurementError as error:
            is_late = time.monotonic() >= deadline
            reason = "did not run once within the budget. Raise budget=" if is_late else error
            raise MeasurementError(f"The baseline '{baseline.name}' {reason}.") from None
        self._probe_seconds = time.monotonic() - started
        self._baseline = baseline
        self._cached: set[str] = set()
        # Each model has its own, so that one which draws random numbers leaves the rest checked.
        self._comparers: list[OutputComparer] = []
        for model, feeds in enumerate(probe.feeds):
            reference = _outputs_of(model, self.probed.outputs)
            comparer = OutputComparer(
                baseline.name, reference, arguments["tolerance"], is_made_up=feeds is None
            )
            comparer.add_repeats(0, [outputs[model] for outputs in self.probed.repeats])
            self._comparers.append(comparer)

    @property
    def differences(self) -> dict[str, float]:
        """See `Sampler`."""
        return largest_differences(self._comparers)

    @property
    def not_comparable(self) -> dict[int, str]:
        """Why the outputs of some models prove nothing, by their positions in `models`."""
        reasons = (comparer.why_not_comparable for comparer in self._comparers)
        return {model: reason for model, reason in enumerate(reasons) if reason}

    def can_vouch_for(self, settings: Settings) -> bool:
        """Whether these settings leave the numbers of every model alone that is not comparable."""
        return all(
            leaves_numbers_alone(
                settings_of_model(self._baseline.settings, self.models[model]),
                settings_of_model(settings, self.models[model]),
            )
            for model in self.not_comparable
        )

    def sample(self, candidate: Candidate, round_: int, seconds_left: float) -> Sample:
        """Measure a candidate in fresh processes. See `Sampler`."""
        deadline = time.monotonic() + seconds_left
        self.files.require_unchanged()
        with within_budget(deadline):
            processes = self._measure(candidate, round_, deadline)
        self.files.require_unchanged()
        for model, comparer in enumerate(self._comparers):
            comparer.add(candidate.name, _outputs_of(model, processes[0].outputs))
        return to_sample(round_, processes)

    def _measure(self, candidate: Candidate, round_: int, deadline: float) -> list[Measured]:
        def timeout() -> float:
            return min(self._hung_after(candidate), deadline - time.monotonic())

        name, settings = candidate
        uses_cache = any(each.get("cache.enabled") for each in self._settings_by_model(candidate))
        if uses_cache and name not in self._cached:
            in_fresh_process(FillCache(self.models, settings), timeout())
            self._cached.add(name)
        requests = {n: self.probed.requests[n] for n in self.probed.positions_for(round_)}
        unchecked = [n for n in requests if any(c.wants(name, n) for c in self._comparers)]
        duration = self._arguments["duration"]
        task = Measure(self.models, settings, requests, self._workload, duration, unchecked)
        return in_fresh_processes(task, timeout(), self._workload.processes)

    def _settings_by_model(self, candidate: Candidate) -> list[Settings]:
        return [settings_of_model(candidate.settings, model) for model in self.models]

    def _hung_after(self, candidate: Candidate) -> float:
        """The seconds after which a sample of this candidate counts as hung."""
        if "timeout" in self._arguments:
            return float(self._arguments["timeout"])
        if any(set(provider_names(each)) - {"cpu"} for each in self._settings_by_model(candidate)):
            return LONGEST_WAIT
        workload = self._workload
        copies = max(workload.sessions, workload.concurrency) * workload.processes
        serving: float = self._arguments["duration"]
        if workload.rate:
            serving += 5 * self.probed.per_sample * copies / workload.rate
        return max(_SHORTEST_WAIT, _SLOWDOWN_ALLOWED * self._probe_seconds * copies + 2 * serving)

    def result(self, lab: Lab, candidates: Sequence[Candidate], interrupted: bool) -> BenchResult:
        """What the lab has measured of these candidates, and under which conditions."""
        notes = list(self.probed.notes)
        per_sample, total = self.probed.per_sample, len(self.probed.requests)
        if per_sample < total:
            reached = min(per_sample * lab.rounds, total)
            notes.append(
                f"Each round used {per_sample} of the {total} inputs, and {reached} were used "
                "in all. A longer duration= fits more."
            )
        return BenchResult(
            model=MODEL_SEPARATOR.join(str(model.path or "(bytes)") for model in self.models),
            model_sha256=MODEL_SEPARATOR.join(self._hashes),
            runtime=runtime().version,
            cpu=this_cpu(),
            workload=self._workload._asdict(),
            shapes=self.probed.shapes,
            assumed_shapes=self.probed.assumed,
            tolerance=self._arguments["tolerance"],
            interrupted=interrupted,
            profiles=[lab.result_of(candidate) for candidate in candidates],
            input_notes=notes,
            not_comparable={
                short_name(self.models[model]): reason
                for model, reason in self.not_comparable.items()
            },
        )


def _outputs_of(model: int, outputs: Mapping[int, RequestOutputs]) -> dict[int, Any]:
    """One model's part of these outputs, by request."""
    return {request: of_models[model] for request, of_models in outputs.items()}
