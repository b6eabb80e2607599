"""`check recording=`: does a profile still give the answers that were recorded?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ortcfg.backends.capi.library import runtime
from ortcfg.backends.report import describe
from ortcfg.errors import OrtcfgError
from ortcfg.machine.cpus import this_cpu
from ortcfg.machine.processor import features_checksum
from ortcfg.measure.outputs.difference import difference, full_difference
from ortcfg.measure.subjects.replay.feeds import Feed, values_of
from ortcfg.measure.subjects.replay.outputs import Group, group_of
from ortcfg.measure.subjects.replay.schedule import Schedule
from ortcfg.measure.subjects.replay.sessions import (
    Opening,
    bound_call,
    official_errors,
    opening_of,
    prepare,
)
from ortcfg.measure.subjects.subject import Candidate
from ortcfg.measure.workers.processes import LONGEST_WAIT, Worker, in_fresh_process
from ortcfg.profiles.naming import BASELINE
from ortcfg.profiles.resolved import Resolved
from ortcfg.recording.kept_calls import has_outputs, read_outputs
from ortcfg.results.answers import AnswerCheck
from ortcfg.results.difference import BROKEN, LARGEST_NOISE, Difference
from ortcfg.settings.areas.rules import is_replacement_key
from ortcfg.settings.values import Settings

Outputs = dict[str, Any]  # of one call, by name

_STOCK = Candidate(BASELINE, Settings())


class Answers(NamedTuple):
    outputs: dict[int, Outputs]  # by feed, for the real ones
    own_difference: float  # between two runs of the same call
    skipped: dict[str, str]


@dataclass
class RunKeptCalls:
    """A worker's task."""

    folder: Path
    opening: Opening
    feeds: Mapping[int, Feed]

    def __call__(self, worker: Worker) -> Answers:
        with official_errors():
            session, outputs, own_difference = prepare(self.opening)(), {}, 0.0
            for number, feed in self.feeds.items():
                values = values_of({number: feed}, self.folder, seed=0)[number]
                call = bound_call(session, self.opening.session.setup, feed, values)
                result = call()
                if feed.is_real:
                    names = feed.signature.outputs or [node.name for node in session.get_outputs()]
                    outputs[number] = dict(zip(names, result, strict=True))
                    own_difference = max(own_difference, difference(call(), result))
            return Answers(outputs, own_difference, describe(session)["skipped"])


def check_answers(
    schedule: Schedule, profile: Candidate, tolerance: float
) -> Iterator[AnswerCheck]:
    """One for each way in which the program opened each model."""
    groups: dict[Group, tuple[int, set[int]]] = {}
    for session, feed in schedule.calls_of():
        replayed = schedule.sessions[session]
        groups.setdefault(group_of(replayed.model, replayed.setup), (session, set()))[1].add(feed)
    for (model, _), (session, feeds) in sorted(groups.items()):
        yield _ModelCheck(schedule, model, session, feeds, tolerance).under(profile)
    for model in set(range(len(schedule.uses))) - {model for model, _ in groups}:
        why = "its calls cannot be replayed" if schedule.uses[model].calls else "it was not called"
        yield AnswerCheck(schedule.uses[model].name, "not comparable", why)


class _ModelCheck:
    def __init__(
        self, schedule: Schedule, model: int, session: int, feeds: set[int], tolerance: float
    ) -> None:
        self._schedule, self._model, self._tolerance = schedule, model, tolerance
        self._session, self._use = schedule.sessions[session], schedule.uses[model]
        self._real = {n: schedule.feeds[n] for n in sorted(feeds) if schedule.feeds[n].is_real}
        # Calls whose inputs were not kept show nothing of the answers, but they too must not fail.
        others = sorted(feeds - self._real.keys(), key=schedule.size_of)
        self._made_up = {n: schedule.feeds[n] for n in (*others[:1], *others[-1:])}

    def under(self, profile: Candidate) -> AnswerCheck:
        check = AnswerCheck(self._use.name, "not comparable", changes=self._changes(profile))
        options = self._session.setup.options
        if options and options.not_kept:
            return check._replace(
                reason=f"the program's {', '.join(options.not_kept)} cannot be replayed"
            )
        try:
            answers = self._run(profile)
        except OrtcfgError as error:
            if not self._made_up or self._works(_STOCK):
                return check._replace(status="failed", reason=str(error))
            self._made_up = {}  # They may be to blame, whereas the real ones did work once.
            return self.under(profile)
        for key in filter(is_replacement_key, answers.skipped):
            return check._replace(status="failed", reason=f"skips {key}: {answers.skipped[key]}")
        if not self._real:
            return check._replace(reason="none of its inputs were kept")
        if answers.own_difference > min(self._tolerance, LARGEST_NOISE):
            return check._replace(reason="its outputs vary from run to run")
        return self._compared(check, answers)

    def _compared(self, check: AnswerCheck, answers: Answers) -> AnswerCheck:
        folder = self._schedule.folder
        files = {n: str(feed.file) for n, feed in self._real.items()}
        expected = {
            n: read_outputs(folder, file) for n, file in files.items() if has_outputs(folder, file)
        }
        check = check._replace(reference="the recorded outputs")
        has_all = len(expected) == len(files) and all(
            expected[n].keys() >= answers.outputs[n].keys() for n in files
        )
        if not has_all and not self._schedule.changed_files[self._model]:
            stock = self._run(_STOCK).outputs
            reference = (
                "the recorded outputs, and stock's where none were kept"
                if expected
                else "stock, since no outputs were kept"
            )
            expected = {n: stock[n] | expected.get(n, {}) for n in files}
            check = check._replace(reference=reference)
        elif not expected:
            return check._replace(reason="it has changed, and the recording has no outputs of it")

        output, found = _largest_difference(answers.outputs, expected)
        if found.exceeds(self._tolerance) and self._is_as_recorded:
            # Only the profile has changed, so what stock cannot repeat is the replay's fault.
            _, under_stock = _largest_difference(self._run(_STOCK).outputs, expected)
            if under_stock.exceeds(self._tolerance):
                return check._replace(reason="even stock does not repeat the recorded outputs")
        status: Any = "different" if found.exceeds(self._tolerance) else "same"
        return check._replace(status=status, calls=len(expected), output=output, difference=found)

    def _run(self, profile: Candidate) -> Answers:
        opening = opening_of(self._schedule, self._session, profile.settings)
        task = RunKeptCalls(self._schedule.folder, opening, self._real | self._made_up)
        return in_fresh_process(task, LONGEST_WAIT, Resolved(*profile))

    def _works(self, profile: Candidate) -> bool:
        try:
            self._run(profile)
        except OrtcfgError:
            return False
        return True

    @property
    def _is_as_recorded(self) -> bool:
        return not self._schedule.recording.manifest.profile_words and not self._changes(_STOCK)

    def _changes(self, profile: Candidate) -> Sequence[str]:
        """What is not as it was when the program was recorded."""
        manifest, changes = self._schedule.recording.manifest, []
        if self._schedule.changed_files[self._model]:
            changes.append("the model's files")
        if (version := self._use.sessions[0].process.start.runtime) != runtime().version:
            changes.append(f"the runtime (from {version} to {runtime().version})")
        if manifest.cpu != this_cpu():
            changes.append(f"the CPU (from {manifest.cpu} to {this_cpu()})")
        elif manifest.cpu_features not in (None, features_checksum()):
            changes.append("the CPU's features")
        if profile.name != (manifest.profile or BASELINE) or (
            profile.settings and not manifest.profile
        ):
            changes.append(f"the profile (from {manifest.profile or 'none'} to {profile.name})")
        return changes


def _largest_difference(
    outputs: Mapping[int, Outputs], expected: Mapping[int, Outputs]
) -> tuple[str, Difference]:
    """The name of the output that differs most, and the difference over all of them."""
    worst, total = "", Difference()
    for feed, reference in expected.items():
        for name, wanted in reference.items():
            given = outputs[feed]
            found = full_difference(given[name], wanted) if name in given else BROKEN
            if found.error > total.error:
                worst = name
            total = total.joined(found)
    return worst, total
