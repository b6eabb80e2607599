"""The runtime optimizes a model anew at each start."""

from collections.abc import Iterator

from ortcfg.recording.findings.evidence import Evidence, Finding, names_of
from ortcfg.recording.findings.sessions import cache_would_apply
from ortcfg.recording.usage import ModelUse
from ortcfg.settings.areas.graph import LEVEL

_LEAST_SECONDS, _LEAST_SHARE = 0.1, 0.05  # The share is of the command's time.
_LONG_SECONDS = 1.0  # This is slow however long the command ran.


def find(evidence: Evidence) -> Iterator[Finding]:
    models = [model for model in evidence.models if _load_seconds(model) >= _LEAST_SECONDS / 2]
    cost = evidence.time_cost(sum(map(_load_seconds, models)))
    if cost.amount >= _LONG_SECONDS or (
        cost.amount >= _LEAST_SECONDS and cost.share >= _LEAST_SHARE
    ):
        message = (
            f"Loading {names_of(models)} took {cost.amount:.2f} s of CPU, once for each start. "
            "The runtime optimizes a model anew each time, and the cache keeps the result."
        )
        yield evidence.cured_by_cache(Finding("slow_load", message, "", cost), models)


def _load_seconds(model: ModelUse) -> float:
    """A load that only waited, for a disk or a busy CPU, would gain nothing from the cache."""
    return max(
        (
            min(session.start.seconds, session.start.cpu)
            for session in model.loads
            if cache_would_apply(session.setup) and session.setup.settings.get(LEVEL) != "disabled"
        ),
        default=0.0,
    )
