"""A recording as something to replay: which sessions to open, and which calls to make when."""

import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ortcfg.backends.capi.library import runtime
from ortcfg.errors import MeasurementError
from ortcfg.measure.subjects.replay.feeds import Feed, ModelFeeds
from ortcfg.measure.subjects.replay.timeline import CALL, Lane, Step, Timeline, side_by_side
from ortcfg.profiles.naming import BASELINE, DEFAULT
from ortcfg.recording.checking import recorded_models
from ortcfg.recording.kept_calls import sample_files
from ortcfg.recording.kinds import CallKind
from ortcfg.recording.layout import Setup
from ortcfg.recording.reader import Process, Recording, end_times
from ortcfg.recording.usage import SessionUse, usage_of
from ortcfg.recording.values import element_count
from ortcfg.results.measurement import RecordedKind
from ortcfg.settings.values import Settings

_MOST_PROCESSES = 64


class ReplayedSession(NamedTuple):
    """Recorded sessions that followed one another are one session of the replay."""

    process: int
    model: int
    setup: Setup
    is_inherited: bool


class ReplayedKind(NamedTuple):
    model: int
    calls: CallKind
    recorded: RecordedKind
    matters: bool


class Schedule:
    """Sessions, feeds and kinds are known by their positions in its lists."""

    def __init__(
        self,
        recording: Recording,
        profiles: Sequence[Settings] = (),
        may_have_changed: bool = False,
    ) -> None:
        """Raises if no call can be replayed. The other arguments are those of `recorded_models`."""
        self.recording, self.usage = recording, usage_of(recording)
        found = recorded_models(recording, profiles, may_have_changed)
        by_key = {each.setup.model_key: each for each in found}
        self.uses = self.usage.models
        self.models = [by_key[use.setup.model_key].model for use in self.uses]
        self.changed_files = [by_key[use.setup.model_key].changed_files for use in self.uses]
        self.notes = [
            f"The program used ONNX Runtime {version}, and the replay uses {runtime().version}."
            for version in sorted({process.start.runtime for process in recording.processes})
            if version not in ("", runtime().version)
        ]
        self.kinds = self._kinds()
        self.sessions: list[ReplayedSession] = []
        self.feeds: list[Feed] = []
        self._feed_numbers: dict[str, int] = {}
        calls, is_first = self._all_calls()

        self.processes = max(session.process for session in self.sessions) + 1
        self._everything = Timeline(calls)
        # A session's first call is slower than the rest. So it is replayed first, and stands for
        # the first calls of its kind in all the recorded sessions.
        self._firsts = np.sort(np.unique(calls["session"], return_index=True)[1])
        kind_of_first = np.full(len(self.sessions), -1)
        kind_of_first[calls["session"][self._firsts]] = calls["kind"][self._firsts]
        is_first &= calls["kind"] == kind_of_first[calls["session"]]
        is_first[self._firsts] = True
        self._later = Timeline(calls[~is_first])
        seconds = np.maximum(calls["end"] - calls["start"], 1e-9)
        self._seconds = [np.bincount(calls["kind"], seconds * own) for own in (~is_first, is_first)]
        self._feed_calls = np.bincount(calls["feed"])
        self._feed_seconds = np.bincount(calls["feed"], seconds) / np.maximum(self._feed_calls, 1)

    @property
    def folder(self) -> Path:
        return self.recording.folder.absolute()

    @property
    def own_profile(self) -> str:
        """A program that opens ortcfg's own classes has `default` without `run`, not `stock`."""
        setups = [session.setup for session in self.sessions]
        if self.recording.manifest.profile_words:
            has_default = all(setup.options is None for setup in setups)
        else:
            has_default = all(setup.report("profile", None) == DEFAULT for setup in setups)
        return DEFAULT if has_default else BASELINE

    @property
    def main_kinds(self) -> list[int]:
        """Those that matter, and the costliest of each other model. The costliest come first."""
        called = np.unique(self._everything.calls["kind"]).tolist()
        first_of_model = {self.kinds[number].model: number for number in reversed(called)}
        return [n for n in called if self.kinds[n].matters or n in first_of_model.values()]

    def first_calls(self) -> list[Lane]:
        """For each process, the first call of each of its sessions, with the pause after it."""
        lanes: dict[int, Lane] = {}
        for position in self._firsts.tolist():
            start, end, process, session, feed, kind = self._everything.calls[position].tolist()
            _, steps, pause = lanes.get(process, Lane(process, [], 0.0))
            steps.append(Step(pause, session, feed, kind, end - start))
            lanes[process] = Lane(process, steps, self._everything.pause_after(position))
        return list(lanes.values())

    def excerpt(self, seconds: float, seed: str) -> list[Lane]:
        """About these seconds of the later calls, with each main kind. `seed` says which."""
        return self._later.excerpt(self.main_kinds, seconds, seed)

    def weights(self, lanes: Sequence[Lane], are_first: bool) -> dict[int, float]:
        """For each kind, how many times its calls in these lanes go into its recorded time."""
        seconds: Counter[int] = Counter()
        for step in (step for lane in lanes for step in lane.steps):
            seconds[step.kind] += max(step.recorded, 1e-9)  # type: ignore[assignment]
        return {kind: float(self._seconds[are_first][kind]) / own for kind, own in seconds.items()}

    def calls_of(self, kind: int | None = None) -> list[tuple[int, int]]:
        """The different pairs of a session and a feed, in all calls or in those of one kind."""
        calls = self._everything.calls
        own = calls if kind is None else calls[calls["kind"] == kind]
        pairs = np.unique(own["session"].astype(np.int64) * len(self.feeds) + own["feed"])
        return [divmod(pair, len(self.feeds)) for pair in pairs.tolist()]

    def some_calls(self, kind: int, count: int, seed: int) -> list[tuple[int, int]]:
        """The sessions and feeds of this many calls of this kind, drawn with this seed."""
        own = self._everything.calls[self._everything.calls["kind"] == kind]
        drawn = own[random.Random(seed).choices(range(len(own)), k=count)]
        return list(zip(drawn["session"].tolist(), drawn["feed"].tolist(), strict=True))

    def size_of(self, feed: int) -> int:
        """The number of its elements."""
        return element_count(self.feeds[feed].signature.inputs)

    def seconds_of(self, feed: int) -> float:
        """What a call with it took in the program, on average."""
        return float(self._feed_seconds[feed])

    def is_repeated(self, feed: int) -> bool:
        """Whether the program made several calls in its shapes. The runtime plans those once."""
        model, signature, *_ = self.feeds[feed]
        return self.uses[model].calls_by_signature[signature.key] > 2

    def _kinds(self) -> list[ReplayedKind]:
        total = sum(use.latencies.total for use in self.uses) or 1.0
        kinds = []
        for model, use in enumerate(self.uses):
            for kind in use.kinds:
                own = kind.latencies
                figures = own.count, own.total / total, own.mean * 1000, own.longest * 1000
                recorded = RecordedKind(use.name_of(kind), *figures)
                kinds.append(ReplayedKind(model, kind, recorded, self.usage.matters(use, kind)))
        return sorted(kinds, key=lambda kind: -kind.recorded.share)

    def _all_calls(self) -> tuple[np.ndarray, np.ndarray]:
        """Those that can be replayed, in order, and which were the first of a recorded session."""
        files = sample_files(self.recording)
        feeds = [
            ModelFeeds(n, use, self.recording.folder, files) for n, use in enumerate(self.uses)
        ]
        session_of = self._add_sessions()
        active = [process for process in self.recording.processes if process.listed_calls]
        parts = [self._calls_of(process, session_of, feeds) for process in active]
        calls = np.concatenate([np.empty(0, CALL), *(own for own, _ in parts)])
        is_first = np.concatenate([np.empty(0, bool), *(own for _, own in parts)])

        for model, use in enumerate(self.uses):
            own = [feed for feed in self.feeds if feed.model == model]
            if use.signatures and not own:
                self.notes.append(
                    f"{use.name} is not called: its inputs cannot be kept or made up."
                )
            elif own and not feeds[model].has_real_inputs:
                self.notes.append(f"The inputs of {use.name} are made up, in the recorded shapes.")
        if not len(calls):
            fact = f"The recording '{self.recording.folder}' has no call to replay."
            advice = "Record the program while it does some of its work."
            raise MeasurementError(" ".join([fact, *self.notes, advice]))
        order = np.argsort(calls["start"], kind="stable")
        return calls[order], is_first[order]

    def _add_sessions(self) -> dict[tuple[int, int], int]:
        """The replay's session for each recorded one, by its process's id and its own number."""
        active = [process for process in self.recording.processes if process.listed_calls]
        slots = side_by_side([(p.sessions[0].at, p.last_seen) for p in active])
        slot_of = {id(p): slot % _MOST_PROCESSES for p, slot in zip(active, slots, strict=True)}
        groups: dict[tuple[int, int, str], list[SessionUse]] = {}
        for model, use in enumerate(self.uses):
            for session in use.sessions:
                if (slot := slot_of.get(id(session.process))) is not None:
                    groups.setdefault((slot, model, _way_of_opening(session)), []).append(session)

        session_of = {}
        for (slot, model, _), recorded in groups.items():
            recorded.sort(key=lambda session: session.start.at)
            copies = side_by_side([(s.start.at, _last_use(s)) for s in recorded])
            for session, copy in zip(recorded, copies, strict=True):
                session_of[id(session.process), session.number] = len(self.sessions) + copy
            is_inherited = recorded[0].start.cause == "inherited"
            replayed = ReplayedSession(slot, model, recorded[0].setup, is_inherited)
            self.sessions += [replayed] * (max(copies) + 1)
        return session_of

    def _calls_of(
        self, process: Process, session_of: dict[tuple[int, int], int], feeds: list[ModelFeeds]
    ) -> tuple[np.ndarray, np.ndarray]:
        recorded = np.concatenate(list(process.calls()))
        recorded = recorded[recorded["failed"] == 0]
        sessions = [session_of[id(process), n] for n in range(len(process.sessions))]
        calls = np.empty(len(recorded), CALL)
        calls["start"], calls["end"] = recorded["start"], end_times(recorded)
        calls["session"], calls["feed"] = np.array(sessions)[recorded["session"]], -1
        calls["process"] = self.sessions[sessions[0]].process

        kind_of = {key: number for number, kind in enumerate(self.kinds) for key in kind.calls.keys}
        for number in np.unique(recorded["signature"]):
            own, signature = recorded["signature"] == number, process.signatures[number]
            calls["kind"][own] = kind = kind_of[signature.key]
            if choices := feeds[self.kinds[kind].model].of(signature):
                calls["feed"][own] = np.resize(list(map(self._number_of, choices)), own.sum())
        is_first = np.zeros(len(calls), bool)
        is_first[np.unique(recorded["session"], return_index=True)[1]] = True
        can_be_fed = calls["feed"] >= 0
        return calls[can_be_fed], is_first[can_be_fed]

    def _number_of(self, feed: Feed) -> int:
        number = self._feed_numbers.setdefault(repr((feed.signature, feed.file)), len(self.feeds))
        if number == len(self.feeds):
            self.feeds.append(feed)
        return number


def _way_of_opening(session: SessionUse) -> str:
    """Sessions of one model for which this is the same are opened alike in a replay."""
    setup = session.setup
    own_profile = setup.report("settings", {}) if setup.names_profile else None
    return repr((setup.options, setup.opened_by, own_profile, session.start.cause == "inherited"))


def _last_use(session: SessionUse) -> float:
    if session.last_call is not None:
        return session.last_call
    return session.process.last_seen if session.closed is None else session.closed
