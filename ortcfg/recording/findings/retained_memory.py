"""An arena keeps the memory that one large input needed."""

import math
from collections.abc import Iterator

import numpy as np

from ortcfg.recording.findings.evidence import MIB, Evidence, Finding
from ortcfg.recording.findings.sessions import (
    called_sessions,
    is_on_the_cpu,
)
from ortcfg.recording.layout import Setup
from ortcfg.recording.usage import SessionUse
from ortcfg.recording.values import element_count
from ortcfg.settings.areas.memory import ARENA
from ortcfg.settings.areas.run import SHRINKAGE

_LEAST_BYTES, _LEAST_SHARE = 64 * MIB, 0.3  # The share is of what the process holds in the end.
_LARGE = 4  # times the elements of the usual call


def find(evidence: Evidence) -> Iterator[Finding]:
    for model in evidence.models:
        sessions = [s for s in called_sessions(model) if _keeps_memory(s.setup)]
        shrinks = any(signature.run_options for signature in model.signatures.values())
        if not sessions or shrinks or not model.kinds:
            continue
        usual = max(model.kinds, key=lambda kind: kind.latencies.count).typical
        kept = max(_kept_by(session, _LARGE * element_count(usual.inputs)) for session in sessions)
        if kept:
            message = (
                f"The process grew by {kept / MIB:,.0f} MiB in an unusually large call of "
                f"{model.name}, and kept that. An arena gives nothing back unless it is told to."
            )
            found = Finding("retained_memory", message, "", evidence.memory_cost(kept))
            yield evidence.cured_by(found, [model], f"{SHRINKAGE}=cpu:0")


def _keeps_memory(setup: Setup) -> bool:
    settings = setup.settings
    return is_on_the_cpu(setup) and settings.get(ARENA, True) and not settings.get(SHRINKAGE)


def _kept_by(session: SessionUse, large: int) -> int:
    """The bytes that came with its first call of this many elements and stayed, if many."""
    process = session.process
    numbers = [
        n for n, each in enumerate(process.signatures) if element_count(each.inputs) >= large
    ]
    starts = [
        calls["start"][(calls["session"] == session.number) & np.isin(calls["signature"], numbers)]
        for calls in process.calls()
    ]
    began = np.concatenate(starts).min(initial=math.inf)
    ended = math.inf if session.closed is None else session.closed
    before = [each.resident for each in process.snapshots if each.at <= began]
    after = [each.resident for each in process.snapshots if began < each.at <= ended]
    if not before or not after:
        return 0
    # Memory that came only later is something else's.
    kept = min(after[0], after[-1]) - before[-1]
    return kept if kept >= max(_LEAST_BYTES, _LEAST_SHARE * after[-1]) else 0
