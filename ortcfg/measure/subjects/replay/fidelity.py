"""Holding a replay against its recording."""

from collections.abc import Sequence
from statistics import median

from ortcfg.machine.cpus import this_cpu
from ortcfg.measure.subjects.replay.schedule import Schedule
from ortcfg.measure.subjects.subject import Candidate
from ortcfg.reports.words import duration
from ortcfg.results.metrics import KIND_PREFIX, Sample

_MOST_TIMES_OFF = 2
# Less than this is the noise of a busy machine, or the cost of Python itself.
_LEAST_TOTAL_MS, _LEAST_ERROR_MS = 100, 0.25


def is_as_recorded(schedule: Schedule, candidate: Candidate) -> bool:
    """Whether this candidate is the program as it was recorded, on the same kind of machine."""
    manifest = schedule.recording.manifest
    if manifest.cpu != this_cpu():
        return False
    if not manifest.profile_words:
        return not candidate.settings or candidate.name == schedule.own_profile
    has_overrides = any("=" in word and "profile=" not in word for word in manifest.profile_words)
    return candidate.name == manifest.profile and not has_overrides


def doubts_about(schedule: Schedule, samples: Sequence[Sample]) -> list[str]:
    """A clause for each kind that matters, and whose cost in these samples is far from its own."""
    doubts = []
    for kind in (each.recorded for each in schedule.kinds if each.matters):
        metric = KIND_PREFIX + kind.name if len(schedule.kinds) > 1 else "mean"
        found = [sample.metrics[metric] for sample in samples if metric in sample.metrics]
        if not found or kind.calls * kind.mean_ms < _LEAST_TOTAL_MS:
            continue
        low, high = sorted((median(found), kind.mean_ms))
        if high > max(low * _MOST_TIMES_OFF, low + _LEAST_ERROR_MS):
            doubts.append(
                f"a call of {kind.name} takes {duration(median(found) / 1000)} in it, and took "
                f"{duration(kind.mean_ms / 1000)} in the program"
            )
    return doubts
