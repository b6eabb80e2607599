"""Adding up a recording by model. The calls are read a part at a time, so memory stays flat."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ortcfg.recording.contents import model_name
from ortcfg.recording.kinds import CallKind, kinds_of, label_of
from ortcfg.recording.latencies import Latencies
from ortcfg.recording.layout import SessionStart, Setup, Signature
from ortcfg.recording.reader import Process, Recording, end_times

_TIME_SLICES = 2**16
# Idle workers spin for well under this many seconds, so more CPU in a pause is someone else's.
_LONGEST_SPIN = 0.1
_SHORTEST_CALL = 1e-7
_LONG_STALL = 0.05  # seconds for which a call keeps an event loop waiting
_SHARE_THAT_MATTERS = 0.05  # of the time in all calls


class SessionUse(NamedTuple):
    process: Process
    number: int
    setup: Setup
    start: SessionStart
    closed: float | None
    first_call: float | None
    last_call: float | None


@dataclass
class ModelUse:
    """All that the processes did with one model. Times are in seconds."""

    name: str
    sessions: list[SessionUse] = field(default_factory=list)
    calls: int = 0
    failed_calls: int = 0
    seconds: float = 0.0
    cpu: float = 0.0
    cpu_after_calls: float = 0.0  # what other threads used in the pauses that followed its calls
    latencies: Latencies = field(default_factory=Latencies)  # of the calls that succeeded
    stalls: Latencies = field(default_factory=Latencies)  # the long calls in an event loop
    signatures: dict[str, Signature] = field(default_factory=dict)  # by their keys
    calls_by_signature: Counter[str] = field(default_factory=Counter)
    log_seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # likewise
    kinds: list[CallKind] = field(default_factory=list)  # the costliest first

    @property
    def setup(self) -> Setup:
        """The first with which it was opened."""
        return self.sessions[0].setup

    @property
    def loads(self) -> list[SessionUse]:
        """Its sessions, without those that a process inherited."""
        return [session for session in self.sessions if session.start.cause != "inherited"]

    @property
    def load_seconds(self) -> float:
        return sum(session.start.seconds for session in self.sessions)

    def share_of(self, kind: CallKind) -> float:
        """That kind's part of the time in this model's calls."""
        return kind.latencies.total / self.latencies.total if self.latencies.total else 0.0

    def name_of(self, kind: CallKind) -> str:
        """The model's name, with the kind's shapes if it has several."""
        return self.name if len(self.kinds) == 1 else f"{self.name} ({label_of(kind, self.kinds)})"


class Usage(NamedTuple):
    models: list[ModelUse]  # the costliest first
    # The shares of the command's time in which at least one call, or one call or load, was going.
    call_share: float
    runtime_share: float

    def share_of(self, model: ModelUse) -> float:
        """This model's part of `call_share`."""
        total = sum(each.seconds for each in self.models)
        return self.call_share * model.seconds / total if total else 0.0

    def matters(self, model: ModelUse, kind: CallKind) -> bool:
        """Whether it takes much of the time, or has the slowest call of a model that does."""
        least = _SHARE_THAT_MATTERS * sum(each.latencies.total for each in self.models)
        is_slowest = kind is max(model.kinds, key=lambda each: each.latencies.mean)
        return (model if is_slowest else kind).latencies.total >= least


class BusyTime:
    """How many seconds of work fall into each of a number of equal slices of time."""

    def __init__(self, seconds: float, slices: int) -> None:
        self.width, self._slices = max(seconds, 1e-6) / slices, slices
        self._partial, self._steps = np.zeros(slices + 1), np.zeros(slices + 1)

    def add(self, starts: np.ndarray, ends: np.ndarray) -> None:
        """Add work that has these starts and ends."""
        for times, sign in ((starts, 1), (ends, -1)):
            index = np.minimum(times // self.width, self._slices - 1).astype(np.intp)
            np.add.at(self._partial, index, sign * ((index + 1) * self.width - times))
            np.add.at(self._steps, index + 1, sign * self.width)

    def shares(self) -> np.ndarray:
        """How much of each slice is busy, from 0 to 1."""
        seconds = (self._partial + self._steps.cumsum())[:-1]
        return np.asarray(np.clip(seconds / self.width, 0, 1))


def usage_of(recording: Recording) -> Usage:
    """What this recording's program did with each of its models."""
    models: dict[str, ModelUse] = {}
    busy = BusyTime(recording.seconds, _TIME_SLICES)
    for process in recording.processes:
        _add_process(process, models, busy)
    call_share = float(busy.shares().mean())
    # The calls for which there was no room have a sum, and no times.
    unlisted = [sum(seconds for _, seconds in p.unlisted.values()) for p in recording.processes]
    unlisted_share = max(unlisted, default=0) / max(recording.seconds, 1e-6)
    loads = [session for process in recording.processes for session in process.sessions]
    busy.add(np.array([s.at for s in loads]), np.array([s.at + s.seconds for s in loads]))
    used = sorted(models.values(), key=lambda model: -model.seconds)
    _tell_names_apart(used)
    _add_kinds(recording, models)
    return Usage(
        used,
        call_share=min(call_share + unlisted_share, 1.0),
        runtime_share=min(float(busy.shares().mean()) + unlisted_share, 1.0),
    )


def most_at_once(spans: Iterable[tuple[float, float]]) -> int:
    """The largest number of these spans of time that overlap."""
    edges = sorted(edge for start, end in spans for edge in ((start, 1), (end, -1)))
    return int(np.cumsum([step for _, step in edges]).max(initial=0))


def _add_process(process: Process, models: dict[str, ModelUse], busy: BusyTime) -> None:
    setups = [process.setups[session.setup] for session in process.sessions]
    for setup in setups:
        if setup.model_key not in models:
            models[setup.model_key] = ModelUse(model_name(setup))
    uses, positions = list(models.values()), {key: n for n, key in enumerate(models)}
    model_of_session = np.array([positions[setup.model_key] for setup in setups], np.intp)
    first, last = np.full(len(setups), np.inf), np.full(len(setups), -np.inf)
    for calls in process.calls():
        ends, model_of_call = end_times(calls), model_of_session[calls["session"]]
        busy.add(calls["start"], ends)
        np.minimum.at(first, calls["session"], calls["start"])
        np.maximum.at(last, calls["session"], ends)
        most_spin = _LONGEST_SPIN * max(process.start.cores - 1, 1)
        cpu_after = np.append(np.minimum(calls["pause_cpu"][1:], most_spin), 0)
        for position in np.unique(model_of_call):
            own = model_of_call == position
            _add_calls(uses[position], process, calls[own])
            uses[position].cpu_after_calls += float(cpu_after[own].sum())
    for number, (setup, start) in enumerate(zip(setups, process.sessions, strict=True)):
        span = (first[number], last[number]) if np.isfinite(first[number]) else (None, None)
        use = SessionUse(process, number, setup, start, process.closed.get(number), *span)
        models[setup.model_key].sessions.append(use)
    for number, (count, seconds) in process.unlisted.items():
        if model := models.get(process.setups[number].model_key):
            model.calls += count
            model.seconds += seconds


def _add_calls(model: ModelUse, process: Process, calls: np.ndarray) -> None:
    good = calls[calls["failed"] == 0]
    model.calls += len(calls)
    model.failed_calls += len(calls) - len(good)
    model.seconds += float(calls["seconds"].sum(dtype=float))
    model.cpu += float(calls["cpu"].sum(dtype=float))
    model.latencies.add(good["seconds"])

    logs = np.log(np.maximum(good["seconds"].astype(float), _SHORTEST_CALL))
    counts, sums = np.bincount(good["signature"]), np.bincount(good["signature"], logs)
    in_event_loop = []
    for number in np.flatnonzero(counts):
        signature = process.signatures[number]
        model.signatures.setdefault(signature.key, signature)
        model.calls_by_signature[signature.key] += int(counts[number])
        model.log_seconds[signature.key] += float(sums[number])
        if signature.in_event_loop:
            in_event_loop.append(number)
    is_stall = np.isin(good["signature"], in_event_loop) & (good["seconds"] >= _LONG_STALL)
    model.stalls.add(good["seconds"][is_stall])


def _add_kinds(recording: Recording, models: dict[str, ModelUse]) -> None:
    """The kinds are known only once all calls have been seen, so those are read again."""
    kinds = []
    for model in models.values():
        model.kinds = kinds_of(model.signatures, model.calls_by_signature, model.log_seconds)
        kinds += model.kinds
    number_of = {key: number for number, kind in enumerate(kinds) for key in kind.keys}
    for process in recording.processes:
        by_signature = np.array([number_of.get(each.key, -1) for each in process.signatures])
        for calls in process.calls():
            good = calls[calls["failed"] == 0]
            numbers = by_signature[good["signature"]]
            for number in np.unique(numbers):
                kinds[number].latencies.add(good["seconds"][numbers == number])
    for model in models.values():
        model.kinds.sort(key=lambda kind: -kind.latencies.total)


def _tell_names_apart(models: list[ModelUse]) -> None:
    """Many models are called model.onnx, so a name gets as much of its path as tells it apart."""
    for depth in range(2, 5):
        names = Counter(model.name for model in models)
        for model in models:
            if model.setup.path and (names[model.name] > 1 or model.name == "model.onnx"):
                model.name = Path(*Path(model.setup.path).parts[-depth:]).as_posix()
