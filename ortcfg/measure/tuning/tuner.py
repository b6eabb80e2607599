"""The course of one `tune`: record, prepare the search, run it, and gather its outcome."""

import math
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from ortcfg.errors import MeasurementError
from ortcfg.measure.contention import Contention
from ortcfg.measure.quantizing.saving import ProfileWithVariants
from ortcfg.measure.rounds import Progress, Rounds, deadline_for
from ortcfg.measure.subjects.command.subject import CommandSubject
from ortcfg.measure.subjects.replay.schedule import Schedule
from ortcfg.measure.subjects.replay.subject import ReplaySubject
from ortcfg.measure.subjects.subject import Candidate, Subject
from ortcfg.measure.tuning.changes import Change
from ortcfg.measure.tuning.confirming import CommandConfirmation, Confirmation
from ortcfg.measure.tuning.first_run import record_first_run
from ortcfg.measure.tuning.goals import duration_for, goal_for, goal_on_the_command
from ortcfg.measure.tuning.judging import LATENCY_METRICS
from ortcfg.measure.tuning.result import TuneResult, tune_result, tuned_profile
from ortcfg.measure.tuning.search import Search
from ortcfg.measure.tuning.space import Space
from ortcfg.measure.tuning.variants import Variants
from ortcfg.measure.workers.private_folder import PrivateFolder
from ortcfg.measure.workers.processes import OutOfTime
from ortcfg.profiles.profile import Profile
from ortcfg.results.search_outcome import SearchOutcome
from ortcfg.settings.areas.process import CACHE_BYTES
from ortcfg.settings.values import Settings

# A command is confirmed on itself if the budget has room for this many of its runs.
_RUNS_IN_A_BUDGET = 16
_MOST_FOR_RECORDING = 0.25  # of the budget. A longer recording is not counted beyond that.
_SLOWDOWN_ALLOWED = 20  # against its first run, before a command counts as hung
_SECONDS_WORTH_CACHING = 0.1


class Tuner:
    def __init__(
        self,
        stack: ExitStack,
        arguments: Settings,
        asked: Sequence[Change],
        progress: Progress | None,
    ) -> None:
        """The budget starts now. `stack` releases all that the tuning holds."""
        self._stack, self._arguments, self._asked, self._progress = (
            stack,
            arguments,
            asked,
            progress,
        )
        self._started, self._contention = time.monotonic(), Contention()
        self._remarks: list[str] = []
        # The command, while the winner is to be confirmed on it, and the seconds of one run.
        self._command: CommandSubject | None = None
        self._run_seconds, self._is_baseline_alone = 0.0, False

    def record(self, command: Sequence[str], baseline: Candidate | None) -> Subject:
        """Run the command for the first time, and give its replay."""
        arguments, folder = self._arguments, self._stack.enter_context(PrivateFolder())
        first = record_first_run(command, baseline, folder)
        budget, self._run_seconds = arguments["budget"], first.seconds
        self._started = max(self._started, time.monotonic() - _MOST_FOR_RECORDING * budget)
        schedule = Schedule(first.recording, [baseline.settings] if baseline else [])

        if arguments.get("confirm") == "replay":
            self._fall_back("as confirm=replay asks")
        elif first.was_stopped:
            self._fall_back("because a server is never started again")
        elif goal_on_the_command(arguments) is None:
            self._fall_back(f"because a whole command does not show its {arguments['objective']}")
        elif first.seconds * _RUNS_IN_A_BUDGET > budget:
            needed = math.ceil(first.seconds * _RUNS_IN_A_BUDGET * 0.15) * 10
            self._fall_back(
                f"because the command is too long for the budget (budget={needed} would do)"
            )
        else:
            self._command, self._is_baseline_alone = CommandSubject(command), baseline is None
            self._command.recorded = schedule.usage
        slow = [
            u.name
            for u in schedule.uses
            if not u.setup.path and u.load_seconds > _SECONDS_WORTH_CACHING
        ]
        if slow and not (baseline and baseline.settings.get(CACHE_BYTES)):
            self._remarks.append(
                f"{slow[0]} is given as bytes, so the cache was not tried on it. If it may be "
                f"stored on disk unencrypted, add {CACHE_BYTES}=true and tune again."
            )
        return ReplaySubject(schedule)

    def search(self, subject: Subject, baseline: Candidate) -> TuneResult:
        goal, arguments = goal_for(self._arguments, subject), self._arguments
        if "duration" not in arguments:
            arguments = arguments.changed({"duration": duration_for(goal, arguments["budget"])})
        self._stack.enter_context(subject.held())
        confirmation = self._confirmation_on_the_command(baseline)
        self._report("preparing")
        subject.start([baseline], arguments, self._deadline)
        space, rounds = Space(subject, baseline.settings, arguments), self._rounds_of(subject)
        search = Search(rounds, baseline, goal, space, confirmation)

        variants, interrupted, overhead = Variants(arguments), False, 0.0
        try:
            starts, changes = space.changes(goal.metric, self._asked)
            if arguments.get("quantize"):
                variants.build(space, subject, baseline, self._deadline, self._report)
            overhead = time.monotonic() - self._started
            if confirmation or self._is_true_to_its_recording(rounds, baseline):
                self._run(search, changes, starts, variants)
        except KeyboardInterrupt:
            interrupted = True

        subject.require_unchanged()
        if failure := rounds.failures.get(baseline.name):
            raise MeasurementError(f"The baseline '{baseline.name}' failed: {failure}")
        if not rounds.samples[baseline.name] and not interrupted:
            raise MeasurementError(
                "The budget ended before the baseline's first sample. A search takes about sixty "
                "samples, so raise budget=, or lower duration=."
            )
        outcome = self._outcome_of(search, variants, interrupted, overhead)
        settings = (search.winner if outcome.improved else baseline).settings
        has_variants = any(variant.is_chosen for variant in outcome.variants)
        profile = tuned_profile(outcome, settings, ProfileWithVariants if has_variants else Profile)
        variants.hand_over(profile)
        return tune_result(outcome, profile, self._command is not None)

    @property
    def _deadline(self) -> float:
        return deadline_for(self._arguments["budget"], self._started)

    def _report(self, name: str) -> None:
        if self._progress:
            self._progress((time.monotonic() - self._started) / self._arguments["budget"], name)

    def _rounds_of(self, subject: Subject, prefix: str = "") -> Rounds:
        seed = self._arguments["seed"]
        return Rounds(
            subject, time.monotonic, self._deadline, seed, lambda name: self._report(prefix + name)
        )

    def _fall_back(self, reason: str) -> None:
        self._command = None
        self._remarks.append(f"The answer rests on the replay, and not on the command, {reason}.")

    def _confirmation_on_the_command(self, baseline: Candidate) -> Confirmation | None:
        """It runs the command a second time, to see whether that does the same work."""
        command, goal = self._command, goal_on_the_command(self._arguments)
        if not (command and goal):
            return None
        if self._is_baseline_alone:
            baseline = baseline._replace(settings=Settings())
        timeout = self._arguments.get("timeout", _SLOWDOWN_ALLOWED * self._run_seconds + 10)
        command.times_calls = goal.metric in LATENCY_METRICS
        self._stack.enter_context(command.held())
        command.start([baseline], Settings().changed({"timeout": timeout}), self._deadline)
        self._report("running the command again")
        started = time.monotonic()
        try:
            command.rehearse(baseline, self._deadline)
        except OutOfTime:
            raise MeasurementError(
                "The command's second run outlasted the budget. Use confirm=replay."
            ) from None
        except MeasurementError as error:
            self._distrust_the_command(error)
            return None
        rounds = self._rounds_of(command, "the command with ")
        return CommandConfirmation(rounds, baseline, goal, command, time.monotonic() - started)

    def _distrust_the_command(self, error: MeasurementError) -> None:
        """Only the first part of the error is in our own words, and so holds no secret."""
        self._fall_back(f"because a later run of it {str(error).partition(': ')[0]}")

    def _is_true_to_its_recording(self, rounds: Rounds, baseline: Candidate) -> bool:
        """A search on which nothing can be confirmed is not worth the time. One sample may err."""
        with suppress(OutOfTime):
            for _ in range(3):
                if rounds.count and not rounds.measurement([baseline]).conditions.doubts:
                    return True
                if not rounds.subject.is_launched:
                    return True
                rounds.run_round([baseline])
        return not rounds.measurement([baseline]).conditions.doubts

    def _run(
        self, search: Search, changes: list[Change], starts: list[Change], variants: Variants
    ) -> None:
        try:
            search.run(changes, starts, variants.alternatives())
        except MeasurementError as error:  # Only the confirmation on the command raises one.
            self._distrust_the_command(error)
            search.confirmation = Confirmation(search.rounds, search.baseline, search.goal)
            search.decided = search.confirm() != "open"

    def _outcome_of(
        self, search: Search, variants: Variants, interrupted: bool, overhead: float
    ) -> SearchOutcome:
        trials = search.rounds.measurement(list(search.tried.values()))._replace(
            interrupted=interrupted
        )
        trials = trials.with_conditions(others_share=self._contention.others_share())
        remarks = [*variants.notes, *self._remarks]
        if trials.conditions.doubts and self._command:
            remarks.append(
                f"The replay guided the search poorly: {'; '.join(trials.conditions.doubts)}."
            )
            trials = trials.with_conditions(doubts=[])
        is_trusted, samples = not trials.conditions.doubts, trials.baseline.samples
        seconds = max(1.2 * (overhead + search.seconds_needed()), 1.5 * self._arguments["budget"])
        return SearchOutcome(
            metric=search.confirmation.goal.metric,
            limits=list(search.confirmation.goal.limits),
            trials=trials,
            confirmation=search.confirmation.measurement(),
            improved=search.improved and is_trusted,
            decided=search.decided and is_trusted,
            winner=search.winner.name if search.change else None,
            objection=search.confirmation.objection,
            untried=len(search.untried),
            left_out=len(search.left_out),
            broken_limits=search.goal.broken_limits(samples) if samples else [],
            better_budget=math.ceil(seconds / 10) * 10,
            variants=variants.outcomes(search, search.improved and is_trusted),
            remarks=remarks,
        )
