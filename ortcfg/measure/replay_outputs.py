"""The outputs of a replay, compared for each way in which the program opened each model."""

from collections.abc import Sequence
from typing import Any

from ortcfg.measure.lab import Candidate
from ortcfg.measure.output_check import OutputComparer, largest_differences, leaves_numbers_alone
from ortcfg.measure.replay_sampling import Replayed
from ortcfg.measure.script import Script
from ortcfg.profiles.rules import settings_for
from ortcfg.recording.checking import stored_settings
from ortcfg.recording.layout import Setup
from ortcfg.settings.values import Settings

# A model's position, and the options of its sessions. A change may leave one session as it was
# and alter another, so the outputs of the first say nothing of the second.
_Group = tuple[int, str]


class ReplayOutputs:
    def __init__(
        self, script: Script, baseline: Candidate, probed: Sequence[Replayed], tolerance: float
    ) -> None:
        """Start from the processes of the baseline's first replay of this script."""
        self._script, self._baseline = script, baseline
        # These include the sessions that were never called, and so have no outputs.
        self._setups = {
            _group_of(model, session.setup): session.setup
            for model, use in enumerate(script.uses)
            for session in use.sessions
        }
        self._seat_groups = [_group_of(seat.model, seat.setup) for seat in script.seats]
        made_up = {feed.model for feed in script.feeds if feed.file is None}
        self._comparers = {
            group: OutputComparer(
                baseline.name, self._outputs_of(group, probed), tolerance, group[0] in made_up
            )
            for group in self._setups
        }
        for process in probed:
            for (seat, feed), repeats in process.repeated.items():
                self._comparers[self._seat_groups[seat]].add_repeats(feed, repeats)

    @property
    def differences(self) -> dict[str, float]:
        """Each profile's largest difference in any model."""
        return largest_differences(self._comparers.values())

    @property
    def not_comparable(self) -> dict[int, str]:
        """Why the outputs of some models prove nothing, by their positions in `Script.uses`."""
        return {
            model: reason
            for (model, _), comparer in self._comparers.items()
            if (reason := comparer.why_not_comparable)
        }

    def add(self, profile: str, processes: Sequence[Replayed]) -> None:
        """Take the outputs of one sample of this profile."""
        for group, comparer in self._comparers.items():
            comparer.add(profile, self._outputs_of(group, processes))

    def can_vouch_for(self, settings: Settings) -> bool:
        """Whether these settings leave the numbers alone wherever those are not comparable."""
        for group, setup in self._setups.items():
            # No profile reaches a session for which the program names one of its own.
            if self._comparers[group].why_not_comparable and not setup.names_profile:
                own, model = stored_settings(setup.own_settings), self._script.models[group[0]]
                before, _ = settings_for(self._baseline.settings, model, setup.callers)
                after, _ = settings_for(settings, model, setup.callers)
                if not leaves_numbers_alone(own.updated(before), own.updated(after)):
                    return False
        return True

    def _outputs_of(self, group: _Group, processes: Sequence[Replayed]) -> dict[int, Any]:
        """The outputs of a group's sessions, by feed."""
        return {
            feed: outputs
            for process in processes
            for (seat, feed), outputs in process.outputs.items()
            if self._seat_groups[seat] == group
        }


def _group_of(model: int, setup: Setup) -> _Group:
    own_profile = setup.report("settings", {}) if setup.names_profile else None
    return model, repr((setup.own_settings, own_profile))
