"""The subject for a recording: each sample replays a stretch of it in fresh processes."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

from ortcfg.backends.capi.library import runtime
from ortcfg.errors import MeasurementError, OrtcfgError
from ortcfg.machine.cpus import this_cpu
from ortcfg.measure.subjects.model_files import FileWatch
from ortcfg.measure.subjects.replay.feeds import real_values
from ortcfg.measure.subjects.replay.fidelity import doubts_about, is_as_recorded
from ortcfg.measure.subjects.replay.outputs import ReplayOutputs
from ortcfg.measure.subjects.replay.sampling import CallKey, Play, Replayed, to_sample
from ortcfg.measure.subjects.replay.schedule import Schedule
from ortcfg.measure.subjects.replay.sessions import opening_of
from ortcfg.measure.subjects.replay.timeline import Lane
from ortcfg.measure.subjects.subject import Candidate, Subject, SubjectModel, baseline_error
from ortcfg.measure.workers.consumption import HAS_PSS
from ortcfg.measure.workers.processes import LONGEST_WAIT, in_fresh_processes, within_budget
from ortcfg.profiles.resolved import Resolved
from ortcfg.profiles.rules import rules_of, settings_for
from ortcfg.recording.facts import facts_of
from ortcfg.recording.findings.evidence import Evidence
from ortcfg.recording.findings.listing import findings_of
from ortcfg.recording.place import held_for_replay
from ortcfg.reports.sharing import failure_for_sharing
from ortcfg.results.difference import Difference
from ortcfg.results.measurement import RECORDING, Conditions, MeasuredModel
from ortcfg.results.metrics import MEMORY_METRICS, OBJECTIVES, REPLAY_METRICS, Sample, Workload
from ortcfg.settings.areas.process import CACHE
from ortcfg.settings.areas.rules import is_replacement_key
from ortcfg.settings.conflicts import provider_names
from ortcfg.settings.values import Settings

_SHORTEST_WAIT = 20  # seconds
_SLOWDOWN_ALLOWED = 20  # against the baseline, before a profile counts as hung


class ReplaySubject(Subject):
    metrics = tuple(name for name in REPLAY_METRICS if HAS_PSS or name != "pss")
    is_launched = True

    def __init__(self, schedule: Schedule) -> None:
        super().__init__()
        self.schedule, self.processes = schedule, schedule.processes
        self.own_profile = schedule.own_profile
        self._cached: set[str] = set()
        self._skipped: dict[str, dict[int, dict[str, str]]] = {}
        self._most_lanes, self._probe_seconds = 1, float(LONGEST_WAIT)

    def held(self) -> AbstractContextManager[object]:
        return held_for_replay(self.schedule.folder)

    def start(self, candidates: Sequence[Candidate], arguments: Settings, deadline: float) -> None:
        """Make some calls with the baseline, which show whether its outputs repeat."""
        self._candidates, self._baseline, self._arguments = candidates, candidates[0], arguments
        self._files = FileWatch(self.schedule.models, [each.settings for each in candidates])
        self._hashes = [model.sha256() for model in self.schedule.models]
        self._outputs = outputs = ReplayOutputs(self.schedule, self._baseline, arguments["seed"])
        started = time.monotonic()
        task = replace(
            self._task(self._baseline), compared=outputs.all_calls, repeated=outputs.quickest
        )
        try:
            processes = self._play(self._baseline, task, deadline)
        except MeasurementError as error:
            failure = baseline_error(self._baseline, error, time.monotonic() >= deadline)
            raise MeasurementError(" ".join([str(failure), *self._departures()])) from None
        self._probe_seconds = time.monotonic() - started
        outputs.start(processes, arguments["tolerance"])

    def sample(self, candidate: Candidate, round_: int, seconds_left: float) -> Sample:
        try:
            return self._sample(candidate, round_, time.monotonic() + seconds_left)
        except OrtcfgError as error:
            self.shared_texts[str(error)] = failure_for_sharing(error)
            raise

    @property
    def differences(self) -> dict[str, Difference]:
        return self._outputs.differences

    def can_vouch_for(self, settings: Settings) -> bool:
        return self._outputs.can_vouch_for(settings)

    def require_unchanged(self) -> None:
        self._files.require_unchanged()

    def models(self) -> list[SubjectModel]:
        schedule, found = self.schedule, []
        total = sum(use.seconds for use in schedule.uses) or 1.0
        for number, (use, model) in enumerate(zip(schedule.uses, schedule.models, strict=True)):
            setups = {repr(s.setup): s.setup for s in use.sessions if not s.setup.names_profile}
            real = [feed for feed in schedule.feeds if feed.model == number and feed.is_real]
            subject_model = SubjectModel(
                name=use.name,
                model=model,
                share=use.seconds / total,
                openings=[facts_of(setup, model) for setup in setups.values()],
                default_threads=use.sessions[0].process.start.default_threads,
                opened_by=use.setup.opened_by,
                real_inputs=partial(real_values, real, schedule.folder),
            )
            found.append(subject_model)
        return found

    def remedies(self) -> list[tuple[str, ...]]:
        findings = findings_of(Evidence(self.schedule.recording, self.schedule.usage))
        return [finding.overrides for finding in findings if finding.overrides]

    def conditions(self, samples: Mapping[str, Sequence[Sample]]) -> Conditions:
        schedule, uses = self.schedule, self.schedule.uses
        paths = [str(model.path or "(bytes)") for model in schedule.models]
        is_held_to_it = is_as_recorded(schedule, self._baseline)
        of_baseline = samples.get(self._baseline.name, []) if is_held_to_it else []
        return Conditions(
            subject=RECORDING,
            name=", ".join(use.name for use in uses),
            models=list(map(MeasuredModel, paths, self._hashes)),
            runtime=runtime().version,
            cpu=this_cpu(),
            tolerance=self._arguments["tolerance"],
            workload=Workload(concurrency=self._most_lanes, processes=schedule.processes),
            input_notes=[*self._departures(), *self._notes_on_profiles()],
            not_comparable={uses[n].name: why for n, why in self._outputs.not_comparable.items()},
            runtime_share=schedule.usage.runtime_share,
            kinds=[kind.recorded for kind in schedule.kinds if kind.matters],
            doubts=doubts_about(schedule, of_baseline),
        )

    def _sample(self, candidate: Candidate, round_: int, deadline: float) -> Sample:
        schedule, seed = self.schedule, f"{self._arguments['seed']} {round_}"
        lanes = schedule.excerpt(self._arguments["duration"], seed)
        for process in range(schedule.processes):
            self._most_lanes = max(self._most_lanes, sum(lane.process == process for lane in lanes))
        opening = self._task(candidate)
        task = replace(
            opening,
            first_calls=schedule.first_calls(),
            warm_ups=self._warm_ups(lanes),
            later_calls=lanes,
            compared=self._outputs.wanted_of(candidate),
        )

        self.require_unchanged()
        with within_budget(deadline):
            uses_cache = any(each.settings.get(CACHE) for each in task.openings)
            if uses_cache and candidate.name not in self._cached:
                self._play(candidate, opening, deadline)  # The samples must find a warm cache.
                self._cached.add(candidate.name)
            processes = self._play(candidate, task, deadline)
        self.require_unchanged()

        skipped = {model: keys for process in processes for model, keys in process.skipped.items()}
        self._require_effect(candidate, skipped)
        if candidate in self._candidates:
            self._skipped[candidate.name] = skipped
        self._outputs.add(candidate.name, processes)
        return to_sample(round_, schedule, task, processes)

    def _task(self, candidate: Candidate) -> Play:
        """One that only opens the sessions."""
        schedule = self.schedule
        openings = [opening_of(schedule, each, candidate.settings) for each in schedule.sessions]
        return Play(schedule.folder, openings, {}, self._arguments["seed"])

    def _play(self, candidate: Candidate, task: Play, deadline: float) -> list[Replayed]:
        steps = (step for lane in (*task.first_calls, *task.later_calls) for step in lane.steps)
        used = {step.feed for step in steps} | {
            feed for _, feed in (*task.warm_ups, *task.compared)
        }
        task = replace(task, feeds={feed: self.schedule.feeds[feed] for feed in used})

        patience = max(_SHORTEST_WAIT, _SLOWDOWN_ALLOWED * self._probe_seconds)
        if any(set(provider_names(opening.settings)) - {"cpu"} for opening in task.openings):
            patience = LONGEST_WAIT
        allowed = self._arguments.get("timeout", min(patience, LONGEST_WAIT))
        timeout = float(min(allowed, deadline - time.monotonic()))
        # Some keys take effect only in a process that was started as `ortcfg run` starts it.
        return in_fresh_processes(task, timeout, self.processes, Resolved(*candidate))

    def _warm_ups(self, lanes: Sequence[Lane]) -> list[CallKey]:
        """The largest inputs make the arena grow, and repeated shapes get a plan for their memory.

        A shape that the program used once is new to the replay too.
        """
        schedule = self.schedule

        def largest_of(keys: Sequence[CallKey]) -> list[CallKey]:
            return list(dict(sorted(keys, key=lambda key: schedule.size_of(key[1]))).items())

        keys = list(
            dict.fromkeys((step.session, step.feed) for lane in lanes for step in lane.steps)
        )
        chosen = largest_of(schedule.calls_of()) if self._is_about_memory else []
        firsts = [(s.session, s.feed) for lane in schedule.first_calls() for s in lane.steps]
        chosen = [key for key in chosen if key not in firsts]
        seconds_left = self._arguments["duration"] / 2
        for key in (*largest_of(keys), *(key for key in keys if schedule.is_repeated(key[1]))):
            if key not in chosen and schedule.seconds_of(key[1]) <= seconds_left:
                chosen.append(key)
                seconds_left -= schedule.seconds_of(key[1])
        return chosen

    @property
    def _is_about_memory(self) -> bool:
        """Then the peak must be that of the whole recording. `bench` reports every metric."""
        goal = OBJECTIVES[self._arguments.get("objective", "memory")]
        return any(name in MEMORY_METRICS for name in (goal, *self._arguments.under("limits")))

    def _require_effect(self, candidate: Candidate, skipped: dict[int, dict[str, str]]) -> None:
        """What is the baseline under another name must not pass a gate, or win by luck."""
        for keys in skipped.values():
            for key in filter(is_replacement_key, keys):
                raise MeasurementError(f"cannot apply {key}: {keys[key]}.")
        if candidate in self._candidates:
            return  # The user has asked for this one, and gets a note on each skipped key.
        reasons = []
        for session in self.schedule.sessions:
            before = opening_of(self.schedule, session, self._baseline.settings).settings
            after = opening_of(self.schedule, session, candidate.settings).settings
            changed = [key for key in {*before, *after} if before.get(key) != after.get(key)]
            reasons += [skipped[session.model].get(key) for key in changed]
        if reasons and all(reasons):
            raise MeasurementError(f"cannot apply here: {reasons[0]}.")

    def _departures(self) -> list[str]:
        """How the replay differs from the program."""
        schedule, notes = self.schedule, list(self.schedule.notes)
        for session in schedule.sessions:
            name, options = schedule.uses[session.model].name, session.setup.options
            if options and options.not_kept:
                notes.append(
                    f"{name} is opened without the program's {', '.join(options.not_kept)}."
                )
            if session.setup.names_profile:
                notes.append(f"{name} keeps the profile that the program names for it.")
            if session.is_inherited:
                notes.append(
                    f"{name} came through fork. Each process opens its own, on one thread."
                )
        for feed in schedule.feeds:
            if feed.signature.method == "run_with_iobinding":
                notes.append(f"{schedule.uses[feed.model].name} is called without its I/O binding.")
        return list(dict.fromkeys(notes))

    def _notes_on_profiles(self) -> Iterator[str]:
        schedule = self.schedule
        for name, by_model in self._skipped.items():
            for model, skipped in by_model.items():
                for key, reason in skipped.items():
                    fact = f"{name} skips {key} for {schedule.uses[model].name}"
                    # The reason may be an error of the runtime that quotes the program's options.
                    self.shared_texts[f"{fact}: {reason}."] = f"{fact}."
                    yield f"{fact}: {reason}."
        for name, settings in self._candidates:
            unused = {rule.name for rule in rules_of(settings)}
            for session in schedule.sessions if unused else ():
                source = schedule.models[session.model]
                unused -= set(settings_for(settings, source, session.setup.callers)[1])
            yield from (f"The rule {rule} of {name} matches no model." for rule in sorted(unused))
