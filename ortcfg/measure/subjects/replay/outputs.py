"""The outputs of a replay, compared for each way in which the program opened each model."""

import random
from collections.abc import Sequence
from typing import Any

from ortcfg.measure.outputs.comparer import (
    OutputComparer,
    largest_differences,
    leaves_numbers_alone,
)
from ortcfg.measure.subjects.replay.sampling import CallKey, Replayed
from ortcfg.measure.subjects.replay.schedule import Schedule
from ortcfg.measure.subjects.subject import Candidate
from ortcfg.profiles.rules import settled_for
from ortcfg.recording.layout import Setup
from ortcfg.recording.stored import stored_settings
from ortcfg.results.difference import Difference
from ortcfg.settings.values import Settings

# A model's position, and the options of its sessions. A change may leave one session as it was
# and alter another, so the outputs of the first say nothing of the second.
Group = tuple[int, str]

_SECONDS_OF_FURTHER_CALLS = 0.5  # as recorded, beyond one call of each kind


def group_of(model: int, setup: Setup) -> Group:
    own_profile = setup.report("settings", {}) if setup.names_profile else None
    return model, repr((setup.own_settings, own_profile))


class ReplayOutputs:
    def __init__(self, schedule: Schedule, baseline: Candidate, seed: int) -> None:
        """Choose the calls to compare. `start` must follow."""
        self._schedule, self._baseline = schedule, baseline
        # These include the sessions that were never called, and so have no outputs.
        self._setups = {
            group_of(model, session.setup): session.setup
            for model, use in enumerate(schedule.uses)
            for session in use.sessions
        }
        self._groups = [group_of(session.model, session.setup) for session in schedule.sessions]
        self.quickest = self._quickest_of_each_group(schedule.calls_of())
        self.all_calls = self._chosen_calls(seed)

    def start(self, probed: Sequence[Replayed], tolerance: float) -> None:
        """Take the baseline's outputs of `all_calls`, with repeats of the `quickest`."""
        real = {feed.model for feed in self._schedule.feeds if feed.is_real}
        self._comparers = {
            group: OutputComparer(
                self._baseline.name,
                self._outputs_of(group, probed),
                tolerance,
                group[0] not in real,
            )
            for group in self._setups
        }
        for process in probed:
            for (session, feed), repeats in process.repeated.items():
                self._comparers[self._groups[session]].add_repeats(feed, repeats)

    def wanted_of(self, candidate: Candidate) -> list[CallKey]:
        """The calls whose outputs would show something new. A harmless change needs few."""
        harmless = {g for g in self._setups if self._is_left_alone(g, candidate.settings)}
        return [
            key
            for key in self.all_calls
            if self._comparers[group := self._groups[key[0]]].wants(candidate.name, key[1])
            and (key in self.quickest or not (group in harmless or self._comparers[group].varies))
        ]

    def add(self, profile: str, processes: Sequence[Replayed]) -> None:
        """Take the outputs of one sample of this profile."""
        for group, comparer in self._comparers.items():
            comparer.add(profile, self._outputs_of(group, processes))

    @property
    def differences(self) -> dict[str, Difference]:
        return largest_differences(self._comparers.values())

    @property
    def not_comparable(self) -> dict[int, str]:
        """Why the outputs of some models prove nothing, by their positions in `Schedule.uses`."""
        return {
            model: reason
            for (model, _), comparer in self._comparers.items()
            if (reason := comparer.why_not_comparable)
        }

    def can_vouch_for(self, settings: Settings) -> bool:
        """Whether these settings leave the numbers alone wherever those are not comparable."""
        unseen = (group for group, each in self._comparers.items() if each.why_not_comparable)
        return all(self._is_left_alone(group, settings) for group in unseen)

    def _is_left_alone(self, group: Group, settings: Settings) -> bool:
        setup, model = self._setups[group], self._schedule.models[group[0]]
        if setup.names_profile:
            return True  # No other profile reaches it.
        own = stored_settings(setup.own_settings)
        before, after = (
            settled_for(each, model, setup.callers) for each in (self._baseline.settings, settings)
        )
        return leaves_numbers_alone(own.updated(before), own.updated(after))

    def _quickest_of_each_group(self, calls: Sequence[CallKey]) -> list[CallKey]:
        """Real inputs come before made-up ones."""
        schedule = self._schedule

        def rank(key: CallKey) -> tuple[bool, float]:
            return not schedule.feeds[key[1]].is_real, schedule.seconds_of(key[1])

        best = {self._groups[key[0]]: key for key in sorted(calls, key=rank, reverse=True)}
        return list(best.values())

    def _chosen_calls(self, seed: int) -> list[CallKey]:
        schedule, keys = self._schedule, list(self.quickest)
        for kind in schedule.main_kinds:
            keys += self._quickest_of_each_group(schedule.calls_of(kind))
        chosen = {
            (self._groups[session], feed): (session, feed) for session, feed in reversed(keys)
        }

        real = [key for key in schedule.calls_of() if schedule.feeds[key[1]].is_real]
        seconds_left = _SECONDS_OF_FURTHER_CALLS
        for session, feed in random.Random(seed).sample(real, len(real)):
            if (self._groups[session], feed) not in chosen and schedule.seconds_of(
                feed
            ) <= seconds_left:
                chosen[self._groups[session], feed] = session, feed
                seconds_left -= schedule.seconds_of(feed)
        return list(chosen.values())

    def _outputs_of(self, group: Group, processes: Sequence[Replayed]) -> dict[int, Any]:
        """The outputs of a group's sessions, by feed."""
        return {
            feed: outputs
            for process in processes
            for (session, feed), outputs in process.outputs.items()
            if self._groups[session] == group
        }
