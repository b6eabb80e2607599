"""Several sessions each hold a copy of the same weights."""

from collections.abc import Iterator

from ortcfg.recording.findings.evidence import MIB, Evidence, Finding
from ortcfg.recording.findings.sessions import cache_would_apply, reopenings
from ortcfg.recording.usage import most_at_once

_LEAST_BYTES = 8 * MIB


def find(evidence: Evidence) -> Iterator[Finding]:
    for model in evidence.models:
        size = evidence.size_of(model)
        private = [session for session in model.loads if cache_would_apply(session.setup)]
        # A program that replaces its session holds two for a moment, and that is `reopened`.
        replacing = set(map(id, reopenings(model)))
        copies = most_at_once(
            (s.start.at, s.process.last_seen if s.closed is None else s.closed)
            for s in private
            if id(s) not in replacing or s.closed is None
        )
        if (copies - 1) * size >= _LEAST_BYTES:
            processes = min(len({id(session.process) for session in private}), copies)
            where = f" in {processes} processes" if processes > 1 else ""
            message = (
                f"{copies} sessions{where} each held their own copy of the {size / MIB:,.0f} MiB "
                f"of {model.name}. Sessions that load it from the cache share one."
            )
            cost = evidence.memory_cost((copies - 1) * size)
            yield evidence.cured_by_cache(Finding("duplicated_weights", message, "", cost), [model])
