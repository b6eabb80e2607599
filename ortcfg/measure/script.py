"""A recording as something to replay: which sessions to open, and which calls to make when."""

import random
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ortcfg.backends.capi.library import runtime
from ortcfg.errors import MeasurementError
from ortcfg.measure.generate import can_generate
from ortcfg.model.source import Model
from ortcfg.recording.checking import recorded_models
from ortcfg.recording.contents import sample_files
from ortcfg.recording.layout import Setup, Signature
from ortcfg.recording.reader import Process, Recording, end_times
from ortcfg.recording.usage import ModelUse, SessionUse, usage_of
from ortcfg.recording.values import element_count
from ortcfg.settings.values import Settings

# Idle threads have gone to sleep by then, so a longer pause would only spend the budget.
LONGEST_PAUSE = 0.1
_MOST_PROCESSES = 64
_MOST_GENERATED = 32  # shapes of one model
_MOST_REPEATED_CALLS = 5000


class Feed(NamedTuple):
    """The inputs of a call."""

    model: int  # its position in `Script.uses`
    signature: Signature
    file: str | None  # None where the values are generated


class Seat(NamedTuple):
    """A session of the replay. Recorded sessions that followed one another share a seat."""

    process: int
    model: int
    setup: Setup
    is_inherited: bool


class Step(NamedTuple):
    pause: float  # seconds to wait before the call
    seat: int
    feed: int


class Lane(NamedTuple):
    """The calls of one thread of the replay."""

    process: int
    steps: list[Step]
    last_pause: float


_CALL = np.dtype([("start", "f8"), ("end", "f8"), ("seat", "i4"), ("feed", "i4")])


class Script:
    def __init__(self, recording: Recording, profiles: Sequence[Settings] = ()) -> None:
        """Prepare this recording. Raises if a file has changed, or no call can be replayed.

        A library that one of the `profiles` names need not be verifiable.
        """
        self.recording, self.usage = recording, usage_of(recording)
        models = {setup.model_key: model for setup, model in recorded_models(recording, profiles)}
        self.uses: list[ModelUse] = self.usage.models
        self.models: list[Model] = [models[use.setup.model_key] for use in self.uses]
        self.notes = [
            f"The program used ONNX Runtime {version}, and the replay uses {runtime().version}."
            for version in sorted({process.start.runtime for process in recording.processes})
            if version not in ("", runtime().version)
        ]
        self.feeds: list[Feed] = []
        self.seats: list[Seat] = []
        files = sample_files(recording)
        choices = [self._add_feeds(number, files) for number in range(len(self.uses))]
        seat_of = self._add_seats()
        parts = [self._calls_of(p, seat_of, choices) for p in recording.processes if p.listed_calls]
        calls = np.concatenate([np.empty(0, _CALL), *parts])
        if not len(calls):
            raise MeasurementError(
                " ".join(
                    [f"The recording '{recording.folder}' has no call to replay.", *self.notes]
                )
                + " Record the program while it does some of its work."
            )
        self._calls = _with_short_pauses(calls[np.argsort(calls["start"], kind="stable")])
        self._model_of_call = np.array([seat.model for seat in self.seats])[self._calls["seat"]]
        self.called_models: list[int] = np.unique(self._model_of_call).tolist()
        self.processes = max(seat.process for seat in self.seats) + 1

    @property
    def folder(self) -> Path:
        return self.recording.folder.absolute()

    def excerpt(self, seconds: float, seed: str) -> list[Lane]:
        """About these seconds of the recording, with calls of every model. `seed` says which."""
        chooser, starts = random.Random(seed), self._calls["start"]
        is_chosen, span = np.zeros(len(starts), bool), seconds
        for model in self.called_models:
            own = np.flatnonzero(self._model_of_call == model)
            if not is_chosen[own].any():
                first = min(starts[own[chooser.randrange(len(own))]], starts[-1] - span)
                is_chosen |= (starts >= first) & (starts - span <= first)
                span = seconds / 4  # The first stretch was of the costliest model.
        calls, length = self._joined(np.flatnonzero(is_chosen))
        # A recording that is shorter than a sample is played several times.
        passes = max(min(int(seconds / length), _MOST_REPEATED_CALLS // len(calls)), 1)
        lanes = self._lanes(calls, length)
        return [_repeated(lane, passes) for lane in lanes]

    @cached_property
    def largest_feeds(self) -> dict[int, int]:
        """The largest feed of each seat that is called."""
        seats, feeds = self._calls["seat"], self._calls["feed"]
        return {
            seat: max(np.unique(feeds[seats == seat]).tolist(), key=self.size_of)
            for seat in np.unique(seats).tolist()
        }

    def some_calls(self, model: int, count: int, seed: int) -> list[tuple[int, int]]:
        """The seats and feeds of this many calls of this model, drawn with this seed."""
        own = self._calls[self._model_of_call == model]
        drawn = own[random.Random(seed).choices(range(len(own)), k=count)]
        return list(zip(drawn["seat"].tolist(), drawn["feed"].tolist(), strict=True))

    def size_of(self, feed: int) -> int:
        """The number of elements in the feed with this number."""
        return element_count(self.feeds[feed].signature.inputs)

    def weights(self, lanes: Sequence[Lane]) -> dict[int, float]:
        """For each model, how many recorded calls one of its calls in these lanes stands for."""
        counts = Counter(self.seats[step.seat].model for lane in lanes for step in lane.steps)
        return {model: self.uses[model].calls / count for model, count in counts.items()}

    def _add_feeds(self, model: int, files: dict[str, list[str]]) -> list[Feed]:
        """The feeds that this model's calls may take."""
        use = self.uses[model]
        feeds = [
            Feed(model, signature, name)
            for key, signature in use.signatures.items()
            for name in files.get(key, ())
        ]
        if feeds or not use.signatures:
            return feeds
        common = [
            use.signatures[key] for key, _ in use.calls_by_signature.most_common(_MOST_GENERATED)
        ]
        largest = max(use.signatures.values(), key=lambda each: element_count(each.inputs))
        feeds = [
            Feed(model, each, None) for each in (*common, largest) if can_generate(each.inputs)
        ]
        if feeds:
            self.notes.append(f"The inputs of {use.name} are made up, in the recorded shapes.")
        else:
            self.notes.append(f"{use.name} is not called: its inputs cannot be kept or made up.")
        return feeds

    def _add_seats(self) -> dict[tuple[int, int], int]:
        """The seat of each recorded session, by the id of its process and its own number."""
        active = [process for process in self.recording.processes if process.listed_calls]
        slots = side_by_side([(p.sessions[0].at, p.last_seen) for p in active])
        slot_of = {id(p): slot % _MOST_PROCESSES for p, slot in zip(active, slots, strict=True)}
        groups: dict[tuple[int, int, str], list[SessionUse]] = {}
        for model, use in enumerate(self.uses):
            for session in use.sessions:
                if (slot := slot_of.get(id(session.process))) is not None:
                    groups.setdefault((slot, model, _kind_of(session)), []).append(session)
        seat_of = {}
        for (slot, model, _), sessions in groups.items():
            sessions.sort(key=lambda session: session.start.at)
            copies = side_by_side([(s.start.at, _last_use(s)) for s in sessions])
            for session, copy in zip(sessions, copies, strict=True):
                seat_of[id(session.process), session.number] = len(self.seats) + copy
            seat = Seat(slot, model, sessions[0].setup, sessions[0].start.cause == "inherited")
            self.seats += [seat] * (max(copies) + 1)
        return seat_of

    def _calls_of(
        self, process: Process, seat_of: dict[tuple[int, int], int], choices: list[list[Feed]]
    ) -> np.ndarray:
        recorded = np.concatenate(list(process.calls()))
        recorded = recorded[recorded["failed"] == 0]
        seats = np.array([seat_of[id(process), n] for n in range(len(process.sessions))])
        calls = np.empty(len(recorded), _CALL)
        calls["start"], calls["end"] = recorded["start"], end_times(recorded)
        calls["seat"], calls["feed"] = seats[recorded["session"]], -1
        for number in np.unique(recorded["signature"]):
            own = np.flatnonzero(recorded["signature"] == number)
            model = self.seats[calls["seat"][own[0]]].model
            if feeds := _nearest(choices[model], process.signatures[number]):
                calls["feed"][own] = np.resize([self._number_of(feed) for feed in feeds], len(own))
        return np.asarray(calls[calls["feed"] >= 0])

    def _number_of(self, feed: Feed) -> int:
        if feed not in self.feeds:
            self.feeds.append(feed)
        return self.feeds.index(feed)

    def _joined(self, chosen: np.ndarray) -> tuple[np.ndarray, float]:
        """The chosen calls, each stretch right after the last, and the seconds that they span."""
        stretches, length = [], 0.0
        for positions in np.split(chosen, np.flatnonzero(np.diff(chosen) > 1) + 1):
            calls, following = self._calls[positions], positions[-1] + 1
            # Threads that spin in the pause after the last call are part of its cost.
            pause = self._pause_before(min(following, len(self._calls) - 1))
            shift = length - calls["start"][0]
            calls["start"] += shift
            calls["end"] += shift
            stretches.append(calls)
            length = float(calls["end"].max()) + pause
        return np.concatenate(stretches), max(length, 1e-6)

    def _pause_before(self, position: int) -> float:
        if position == 0:
            return 0.0
        return max(float(self._calls["start"][position] - self._calls["end"][:position].max()), 0)

    def _lanes(self, calls: np.ndarray, length: float) -> list[Lane]:
        """Calls that did not overlap share a thread, which keeps them in their order."""
        lanes = []
        for process in range(self.processes):
            own = [call for call in calls.tolist() if self.seats[call[2]].process == process]
            steps: dict[int, list[Step]] = {}
            ends: dict[int, float] = {}
            threads = side_by_side([(start, end) for start, end, _, _ in own])
            for (start, end, seat, feed), thread in zip(own, threads, strict=True):
                steps.setdefault(thread, []).append(Step(start - ends.get(thread, 0), seat, feed))
                ends[thread] = end
            lanes += [Lane(process, steps[thread], length - ends[thread]) for thread in steps]
        return lanes


def side_by_side(spans: Sequence[tuple[float, float]]) -> list[int]:
    """For each span, in the order of their starts, the first row in which it overlaps no other."""
    ends: list[float] = []
    rows = []
    for start, end in spans:
        row = next((row for row, busy_until in enumerate(ends) if busy_until <= start), len(ends))
        ends[row : row + 1] = [end]
        rows.append(row)
    return rows


def _kind_of(session: SessionUse) -> str:
    """Sessions of one model and one kind are opened alike in a replay."""
    setup = session.setup
    own_profile = setup.report("settings", {}) if setup.names_profile else None
    return repr((setup.options, setup.opened_by, own_profile, session.start.cause == "inherited"))


def _last_use(session: SessionUse) -> float:
    if session.last_call is not None:
        return session.last_call
    return session.process.last_seen if session.closed is None else session.closed


def _nearest(feeds: Sequence[Feed], signature: Signature) -> list[Feed]:
    """The feeds with this signature's shapes, or else those of the nearest size that was kept."""
    names = {item.name for item in signature.inputs}
    size = element_count(signature.inputs)

    def distance(feed: Feed) -> tuple[bool, bool, float]:
        inputs = feed.signature.inputs
        ratio = (element_count(inputs) + 1) / (size + 1)
        is_other = feed.signature.key != signature.key
        return is_other, {item.name for item in inputs} != names, max(ratio, 1 / ratio)

    if not feeds:
        return []
    best = min(feeds, key=distance).signature
    # The call keeps its own outputs and run options.
    borrowed = signature._replace(key=best.key, inputs=best.inputs)
    return [feed._replace(signature=borrowed) for feed in feeds if feed.signature.key == best.key]


def _with_short_pauses(calls: np.ndarray) -> np.ndarray:
    """The calls from time 0, with LONGEST_PAUSE for each longer time in which none was going."""
    pauses = calls["start"][1:] - np.maximum.accumulate(calls["end"])[:-1]
    cut = calls["start"][0] + np.append(0, np.maximum(pauses - LONGEST_PAUSE, 0).cumsum())
    calls["start"] -= cut
    calls["end"] -= cut
    return calls


def _repeated(lane: Lane, passes: int) -> Lane:
    first, *rest = lane.steps
    again = [first._replace(pause=first.pause + lane.last_pause), *rest]
    return lane._replace(steps=lane.steps + again * (passes - 1))
