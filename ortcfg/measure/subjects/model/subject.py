"""The subject for models that are named directly, with their inputs and a workload."""

import os
import time
from collections.abc import Mapping, Sequence
from typing import Any

from ortcfg.backends.capi.facts import gather_facts
from ortcfg.backends.capi.library import runtime
from ortcfg.errors import MeasurementError
from ortcfg.machine.cpus import physical_cores, this_cpu
from ortcfg.measure.outputs.comparer import (
    OutputComparer,
    largest_differences,
    leaves_numbers_alone,
)
from ortcfg.measure.subjects.model.probe import InputsOfModels, plan_probe, short_name
from ortcfg.measure.subjects.model.sampling import FillCache, Measure, Measured, to_sample
from ortcfg.measure.subjects.model.sessions import RequestOutputs
from ortcfg.measure.subjects.model_files import FileWatch, settings_of_model
from ortcfg.measure.subjects.subject import Candidate, Subject, SubjectModel, baseline_error
from ortcfg.measure.workers.consumption import HAS_PSS
from ortcfg.measure.workers.processes import (
    LONGEST_WAIT,
    in_fresh_process,
    in_fresh_processes,
    within_budget,
)
from ortcfg.model.source import Model
from ortcfg.plan.planner.decision import with_model
from ortcfg.results.difference import Difference
from ortcfg.results.measurement import MODELS, Conditions, MeasuredModel
from ortcfg.results.metrics import MODEL_METRICS, Sample
from ortcfg.settings.conflicts import provider_names
from ortcfg.settings.values import Settings

_SHORTEST_WAIT = 10  # seconds
_SLOWDOWN_ALLOWED = 20  # against the baseline, before a profile counts as hung


class ModelSubject(Subject):
    metrics = tuple(name for name in MODEL_METRICS if HAS_PSS or name != "pss")

    def __init__(
        self, models: Sequence[Model], inputs: InputsOfModels, arguments: Settings
    ) -> None:
        """Each request runs these models in order. None for `inputs` generates them."""
        super().__init__()
        self._models, self._inputs = models, inputs
        self.processes = arguments.get("workload.processes", 1)

    def start(self, candidates: Sequence[Candidate], arguments: Settings, deadline: float) -> None:
        """Run the models once with the baseline, to find inputs that work."""
        self._baseline, self._arguments = candidates[0], arguments
        profiles = [candidate.settings for candidate in candidates]
        self._files = FileWatch(self._models, profiles)
        self._hashes = [model.sha256() for model in self._models]
        probe = plan_probe(self._models, profiles, self._inputs, arguments)
        self._workload, self._given_feeds = probe.workload, probe.feeds

        started = time.monotonic()
        timeout = min(arguments.get("timeout", LONGEST_WAIT), deadline - started)
        try:
            self._probed = in_fresh_process(probe, timeout)
        except MeasurementError as error:
            raise baseline_error(self._baseline, error, time.monotonic() >= deadline) from None
        self._probe_seconds = time.monotonic() - started
        self._cached: set[str] = set()
        # Each model has its own, so that one which draws random numbers leaves the rest checked.
        self._comparers: list[OutputComparer] = []
        for model, feeds in enumerate(probe.feeds):
            reference = _outputs_of(model, self._probed.outputs)
            comparer = OutputComparer(
                self._baseline.name, reference, arguments["tolerance"], is_made_up=feeds is None
            )
            comparer.add_repeats(0, [outputs[model] for outputs in self._probed.repeats])
            self._comparers.append(comparer)

    @property
    def differences(self) -> dict[str, Difference]:
        return largest_differences(self._comparers)

    @property
    def _not_comparable(self) -> dict[int, str]:
        """Why the outputs of some models prove nothing, by their positions."""
        reasons = (comparer.why_not_comparable for comparer in self._comparers)
        return {model: reason for model, reason in enumerate(reasons) if reason}

    def require_unchanged(self) -> None:
        self._files.require_unchanged()

    def models(self) -> list[SubjectModel]:
        """Each counts the same, because a request is timed as a whole."""
        threads, found = physical_cores(range(os.cpu_count() or 1)), []
        for number, model in enumerate(self._models):
            # These have been given their names, and come in the order of the requests.
            feeds = [dict(request[number]) for request in self._probed.requests]
            real_inputs = feeds[: len(self._given_feeds[number] or ())].copy
            facts = with_model(gather_facts(), model)._replace(environment=None)
            share = 1 / len(self._models)
            found.append(
                SubjectModel(short_name(model), model, share, [facts], threads, None, real_inputs)
            )
        return found

    @property
    def fixable_sizes(self) -> dict[str, int]:
        sizes = self._probed.shapes
        for model in self._models:
            names = model.dimension_names() or set()
            sizes = {name: size for name, size in sizes.items() if name in names}
        return sizes

    def can_vouch_for(self, settings: Settings) -> bool:
        return all(
            leaves_numbers_alone(
                settings_of_model(self._baseline.settings, self._models[model]),
                settings_of_model(settings, self._models[model]),
            )
            for model in self._not_comparable
        )

    def sample(self, candidate: Candidate, round_: int, seconds_left: float) -> Sample:
        deadline = time.monotonic() + seconds_left
        self._files.require_unchanged()
        with within_budget(deadline):
            processes = self._measure(candidate, round_, deadline)
        self._files.require_unchanged()
        for model, comparer in enumerate(self._comparers):
            comparer.add(candidate.name, _outputs_of(model, processes[0].outputs))
        return to_sample(round_, processes)

    def _measure(self, candidate: Candidate, round_: int, deadline: float) -> list[Measured]:
        def timeout() -> float:
            return min(self._hung_after(candidate), deadline - time.monotonic())

        name, settings = candidate
        uses_cache = any(each.get("cache.enabled") for each in self._settings_by_model(candidate))
        if uses_cache and name not in self._cached:
            in_fresh_process(FillCache(self._models, settings), timeout())
            self._cached.add(name)
        requests = {n: self._probed.requests[n] for n in self._probed.positions_for(round_)}
        unchecked = [n for n in requests if any(c.wants(name, n) for c in self._comparers)]
        duration = self._arguments["duration"]
        task = Measure(self._models, settings, requests, self._workload, duration, unchecked)
        return in_fresh_processes(task, timeout(), self._workload.processes)

    def _settings_by_model(self, candidate: Candidate) -> list[Settings]:
        return [settings_of_model(candidate.settings, model) for model in self._models]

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
            serving += 5 * self._probed.per_sample * copies / workload.rate
        return max(_SHORTEST_WAIT, _SLOWDOWN_ALLOWED * self._probe_seconds * copies + 2 * serving)

    def conditions(self, samples: Mapping[str, Sequence[Sample]]) -> Conditions:
        notes = list(self._probed.notes)
        per_sample, total = self._probed.per_sample, len(self._probed.requests)
        if per_sample < total:
            rounds = {sample.round for own in samples.values() for sample in own}
            reached = min(per_sample * len(rounds), total)
            notes.append(
                f"Each round used {per_sample} of the {total} inputs, and {reached} were used "
                "in all. A longer duration= fits more."
            )
        paths = [str(model.path or "(bytes)") for model in self._models]
        return Conditions(
            subject=MODELS,
            name=", ".join(map(short_name, self._models)),
            models=list(map(MeasuredModel, paths, self._hashes)),
            runtime=runtime().version,
            cpu=this_cpu(),
            tolerance=self._arguments["tolerance"],
            workload=self._workload,
            shapes=self._probed.shapes,
            assumed_shapes=self._probed.assumed,
            input_notes=notes,
            not_comparable={
                short_name(self._models[model]): reason
                for model, reason in self._not_comparable.items()
            },
        )


def _outputs_of(model: int, outputs: Mapping[int, RequestOutputs]) -> dict[int, Any]:
    """One model's part of these outputs, by request."""
    return {request: of_models[model] for request, of_models in outputs.items()}
