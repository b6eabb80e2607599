"""The program has left the runtime's profiler on."""

from collections.abc import Iterator

from ortcfg.recording.findings.evidence import MIB, Evidence, Finding
from ortcfg.recording.findings.sessions import called_sessions, is_the_programs_choice
from ortcfg.recording.usage import SessionUse
from ortcfg.settings.areas.diagnostics import PROFILING

_LEAST_CALLS = 20  # Fewer are a look at the model, and no oversight.
_LEAST_EVENTS = 100


def find(evidence: Evidence) -> Iterator[Finding]:
    for model in evidence.models:
        sessions = [
            session
            for session in called_sessions(model)
            if session.setup.settings.get(PROFILING)
            and is_the_programs_choice(session.setup, PROFILING)
        ]
        if not sessions or model.calls < _LEAST_CALLS:
            continue
        if model.calls * (len(evidence.nodes_of(model)) + 2) >= _LEAST_EVENTS:
            growth = max(map(_growth, sessions))
            message = (
                f"{sessions[0].setup.opened_by} leaves the profiler on for {model.name}, which "
                f"keeps an event in memory for each node of each call. The process grew by "
                f"{growth / MIB:,.1f} MiB in {model.calls:,} calls."
            )
            found = Finding("profiler_on", message, "", evidence.memory_cost(growth))
            yield evidence.cured_by(found, [model], f"{PROFILING}=false")


def _growth(session: SessionUse) -> int:
    """In bytes, from its first call on."""
    began = session.first_call or 0
    sizes = [snapshot.resident for snapshot in session.process.snapshots if snapshot.at >= began]
    return max(sizes) - sizes[0] if sizes else 0
