"""The runtime's own threads spin in the pauses between calls."""

import math
from collections.abc import Iterator

from ortcfg.recording.findings.evidence import Evidence, Finding, names_of
from ortcfg.recording.findings.sessions import (
    called_sessions,
    threads_of,
)
from ortcfg.recording.reader import Process
from ortcfg.recording.usage import SessionUse
from ortcfg.settings.areas.threads import OWN_POOL, STOP_SPINNING

_LEAST_SECONDS, _LEAST_SHARE = 0.05, 0.2  # The share is of the models' CPU time, spinning included.


def find(evidence: Evidence) -> Iterator[Finding]:
    models = [model for model in evidence.models if any(map(_spins, called_sessions(model)))]
    idle = sum(model.cpu_after_calls for model in models)
    # What the pauses cost may be another pool's doing.
    idle = min(idle, sum(map(_cpu_of_pools, evidence.recording.processes)))
    working = sum(model.cpu for model in evidence.models)
    if idle >= _LEAST_SECONDS and idle >= _LEAST_SHARE * (idle + working):
        message = (
            f"The idle threads of {names_of(models)} spin between calls. The pauses took "
            f"{idle:.2f} s of CPU on other threads than the caller, and the calls {working:.2f} s."
        )
        found = Finding("idle_spinning", message, "", evidence.cpu_cost(idle))
        yield evidence.cured_by(found, models, f"{STOP_SPINNING}=true")


def _cpu_of_pools(process: Process) -> float:
    """From the first call on, because a new pool spins once anyway. Unknown is no limit."""
    first_call = next((float(calls["start"].min()) for calls in process.calls()), math.inf)
    later = [snapshot.pool_cpu for snapshot in process.snapshots if snapshot.at >= first_call]
    if not process.snapshots:
        return math.inf
    return later[-1] - later[0] if later else 0.0


def _spins(session: SessionUse) -> bool:
    settings = session.setup.settings
    return (
        threads_of(session) > 1
        and settings.get(OWN_POOL) is not False
        and not settings.get(STOP_SPINNING)
        and settings.get("session.intra_op.allow_spinning", True)
        # To the runtime, any other spelling than "1" turns spinning off.
        and "unchecked.session.intra_op.allow_spinning" not in settings
    )
