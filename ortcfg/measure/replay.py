"""The sampler for a recording: it replays a stretch of it in fresh processes."""

import time
from collections.abc import Sequence

from ortcfg.backends.capi.library import runtime
from ortcfg.errors import ArgumentError, MeasurementError, OrtcfgError
from ortcfg.machine.cpus import this_cpu
from ortcfg.measure.lab import Candidate, Lab
from ortcfg.measure.metrics import Sample, Workload, counted
from ortcfg.measure.model_files import FileWatch
from ortcfg.measure.processes import (
    LONGEST_WAIT,
    in_fresh_process,
    in_fresh_processes,
    within_budget,
)
from ortcfg.measure.replay_outputs import ReplayOutputs
from ortcfg.measure.replay_sampling import FillCache, Play, Replayed, to_sample
from ortcfg.measure.replay_sessions import opening_of
from ortcfg.measure.results import MODEL_SEPARATOR, BenchResult
from ortcfg.measure.script import Lane, Script
from ortcfg.measure.sharing import failure_for_sharing
from ortcfg.profiles.resolved import Resolved
from ortcfg.recording.reader import read_recording
from ortcfg.settings.areas.process import CACHE
from ortcfg.settings.conflicts import provider_names
from ortcfg.settings.values import Settings
from ortcfg.support.files import StrPath

_SHORTEST_WAIT = 20  # seconds
_SLOWDOWN_ALLOWED = 20  # against the baseline, before a profile counts as hung


def script_of(recording: StrPath, candidates: Sequence[Candidate], **replaced: object) -> Script:
    """The script of this recording. The `replaced` arguments, which it makes needless, are None."""
    for name, value in replaced.items():
        if value is not None:
            raise ArgumentError(
                f"A recording has its own models, inputs and workload, so it cannot go with {name}."
            )
    return Script(read_recording(recording), [candidate.settings for candidate in candidates])


class Replay:
    def __init__(
        self,
        script: Script,
        candidates: Sequence[Candidate],
        arguments: Settings,
        deadline: float,
        with_largest: bool,
        must_apply: bool = False,
    ) -> None:
        """Replay once with the baseline, which shows whether its outputs repeat.

        Args:
            script: What to replay.
            candidates: The profiles that are known so far, the baseline first.
            arguments: The checked arguments of `bench` or `tune`.
            deadline: When the budget ends, on the monotonic clock.
            with_largest: Whether every sample warms up on each model's largest input. That takes
                longer, and makes the peak of memory that of the whole recording.
            must_apply: Whether a candidate fails if all that it changes is skipped. It is then
                the baseline under another name, and could only win by luck.
        """
        self.script, self._arguments, self._with_largest = script, arguments, with_largest
        self._baseline, self._must_apply = candidates[0], must_apply
        self.files = FileWatch(script.models, [candidate.settings for candidate in candidates])
        self._shared_texts: dict[str, str] = {}
        self._hashes = [model.sha256() for model in script.models]
        self._cached: set[str] = set()
        self._skipped: dict[str, dict[int, dict[str, str]]] = {}
        self._most_lanes, self._probe_seconds = 1, float(LONGEST_WAIT)
        baseline, started = candidates[0], time.monotonic()
        try:
            processes = self._play(baseline, self._lanes(1), deadline, is_probe=True)
        except MeasurementError as error:
            is_late = time.monotonic() >= deadline
            reason = "did not run once within the budget. Raise budget=" if is_late else error
            advice = " ".join(self._differences_from_program())
            raise MeasurementError(
                f"The baseline '{baseline.name}' {reason}. {advice}".strip()
            ) from None
        self._probe_seconds = time.monotonic() - started
        self._outputs = ReplayOutputs(script, baseline, processes, arguments["tolerance"])

    @property
    def differences(self) -> dict[str, float]:
        """See `Sampler`."""
        return self._outputs.differences

    @property
    def not_comparable(self) -> dict[int, str]:
        """Why the outputs of some models prove nothing, by their positions in `Script.uses`."""
        return self._outputs.not_comparable

    def can_vouch_for(self, settings: Settings) -> bool:
        """Whether these settings leave the numbers of every model alone that is not comparable."""
        return self._outputs.can_vouch_for(settings)

    def sample(self, candidate: Candidate, round_: int, seconds_left: float) -> Sample:
        """Replay this round's stretch under a candidate. See `Sampler`."""
        try:
            return self._sample(candidate, round_, seconds_left)
        except OrtcfgError as error:
            self._shared_texts[str(error)] = failure_for_sharing(error)
            raise

    def _sample(self, candidate: Candidate, round_: int, seconds_left: float) -> Sample:
        deadline, lanes = time.monotonic() + seconds_left, self._lanes(round_)
        self.files.require_unchanged()
        with within_budget(deadline):
            processes = self._play(candidate, lanes, deadline)
        self.files.require_unchanged()
        skipped = {model: keys for process in processes for model, keys in process.skipped.items()}
        if self._must_apply:
            self._require_effect(candidate, skipped)
        self._skipped[candidate.name] = skipped
        self._outputs.add(candidate.name, processes)
        return to_sample(round_, processes, self.script.weights(lanes))

    def _require_effect(self, candidate: Candidate, skipped: dict[int, dict[str, str]]) -> None:
        reasons = []
        for seat in self.script.seats:
            before = opening_of(self.script, seat, self._baseline.settings).settings
            after = opening_of(self.script, seat, candidate.settings).settings
            changed = [key for key in {*before, *after} if before.get(key) != after.get(key)]
            reasons += [skipped[seat.model].get(key) for key in changed]
        if reasons and all(reasons):
            raise MeasurementError(f"cannot apply here: {reasons[0]}.")

    def _lanes(self, round_: int) -> list[Lane]:
        seed = f"{self._arguments['seed']} {round_}"
        lanes = self.script.excerpt(self._arguments["duration"], seed)
        for process in range(self.script.processes):
            self._most_lanes = max(self._most_lanes, sum(lane.process == process for lane in lanes))
        return lanes

    def _play(
        self, candidate: Candidate, lanes: list[Lane], deadline: float, is_probe: bool = False
    ) -> list[Replayed]:
        script = self.script
        openings = [opening_of(script, seat, candidate.settings) for seat in script.seats]
        patience = max(_SHORTEST_WAIT, _SLOWDOWN_ALLOWED * self._probe_seconds)
        if any(set(provider_names(opening.settings)) - {"cpu"} for opening in openings):
            patience = LONGEST_WAIT

        def timeout() -> float:
            allowed = self._arguments.get("timeout", min(patience, LONGEST_WAIT))
            return float(min(allowed, deadline - time.monotonic()))

        # Some keys take effect only in a process that was started as `ortcfg run` starts it.
        profile = Resolved(candidate.name, candidate.settings)
        cached = [opening for opening in openings if opening.settings.get(CACHE)]
        if cached and candidate.name not in self._cached:
            in_fresh_process(FillCache(cached), timeout(), profile)
            self._cached.add(candidate.name)
        warm_ups = self._warm_ups(lanes)
        feeds = {feed: script.feeds[feed] for feeds in warm_ups.values() for feed in feeds}
        seconds, seed = self._arguments["duration"] / 2, self._arguments["seed"]
        task = Play(script.folder, openings, feeds, warm_ups, lanes, seconds, seed, is_probe)
        return in_fresh_processes(task, timeout(), script.processes, profile)

    def _warm_ups(self, lanes: Sequence[Lane]) -> dict[int, list[int]]:
        """Each seat's feeds, the largest first, because that one makes the arena grow."""
        script = self.script
        feeds: dict[int, set[int]] = {}
        for step in (step for lane in lanes for step in lane.steps):
            feeds.setdefault(step.seat, set()).add(step.feed)
        if self._with_largest:
            for seat, feed in script.largest_feeds.items():
                feeds.setdefault(seat, set()).add(feed)
        return {seat: sorted(own, key=script.size_of, reverse=True) for seat, own in feeds.items()}

    def _differences_from_program(self) -> list[str]:
        script, notes = self.script, list(self.script.notes)
        for seat in script.seats:
            name, options = script.uses[seat.model].name, seat.setup.options
            if options and options.not_kept:
                notes.append(
                    f"{name} is opened without the program's {', '.join(options.not_kept)}."
                )
            if seat.setup.names_profile:
                notes.append(f"{name} keeps the profile that the program names for it.")
            if seat.is_inherited:
                notes.append(
                    f"{name} came through fork. Each process opens its own, on one thread."
                )
        for feed in script.feeds:
            if feed.signature.method == "run_with_iobinding":
                notes.append(f"{script.uses[feed.model].name} is called without its I/O binding.")
        return list(dict.fromkeys(notes))

    def result(self, lab: Lab, candidates: Sequence[Candidate], interrupted: bool) -> BenchResult:
        """What the lab has measured of these candidates, and under which conditions."""
        script, notes = self.script, self._differences_from_program()
        shared_texts = dict(self._shared_texts)
        for name, by_model in self._skipped.items():
            for model, skipped in by_model.items():
                for key, reason in skipped.items():
                    fact = f"{name} skips {key} for {script.uses[model].name}"
                    notes.append(f"{fact}: {reason}.")
                    # The reason may be an error of the runtime that quotes the program's options.
                    shared_texts[notes[-1]] = f"{fact}."
        workload = Workload(concurrency=self._most_lanes, processes=script.processes)
        replayed = f"{counted(len(script.uses), 'model')}, {counted(self._most_lanes, 'caller')}"
        if script.processes > 1:
            replayed += f" in each of {script.processes} processes"
        description = f"Replay of {script.recording.folder} ({replayed}), where a request is a call"
        return BenchResult(
            model=MODEL_SEPARATOR.join(str(model.path or "(bytes)") for model in script.models),
            model_sha256=MODEL_SEPARATOR.join(self._hashes),
            runtime=runtime().version,
            cpu=this_cpu(),
            workload={
                **workload._asdict(),
                "description": description,
                "runtime_share": script.usage.runtime_share,
            },
            shapes={},
            assumed_shapes={},
            tolerance=self._arguments["tolerance"],
            interrupted=interrupted,
            profiles=[lab.result_of(candidate) for candidate in candidates],
            input_notes=notes,
            not_comparable={
                script.uses[model].name: reason for model, reason in self.not_comparable.items()
            },
            _shared_texts=shared_texts,
        )
