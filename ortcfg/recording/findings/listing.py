"""All the findings of a recording."""

import math

from ortcfg.recording.findings import (
    blocks_event_loop,
    duplicated_weights,
    idle_spinning,
    int8_saturation,
    never_called,
    optimization_off,
    other_thread_pools,
    padded_inputs,
    parallel_mode,
    profiler_on,
    provider_missing,
    reopened,
    retained_memory,
    slow_load,
    slow_operators,
    too_few_threads,
    too_many_threads,
    unknown_key,
    unused_rule,
)
from ortcfg.recording.findings.evidence import Evidence, Finding
from ortcfg.recording.findings.no_sessions import no_sessions

_MODULES = (
    provider_missing,
    unknown_key,
    unused_rule,
    int8_saturation,
    too_many_threads,
    too_few_threads,
    idle_spinning,
    other_thread_pools,
    parallel_mode,
    optimization_off,
    slow_operators,
    padded_inputs,
    blocks_event_loop,
    reopened,
    slow_load,
    duplicated_weights,
    retained_memory,
    never_called,
    profiler_on,
)
CODES = (*(module.__name__.rpartition(".")[2] for module in _MODULES), "no_sessions")


def findings_of(evidence: Evidence) -> list[Finding]:
    """Mistakes come first, and then the others, the costliest first."""
    if not evidence.models:
        # Where the recording stopped, a note says so, and nothing is known of the program.
        has_stopped = any(process.stopped for process in evidence.recording.processes)
        return [] if has_stopped else [no_sessions(evidence.recording)]
    findings = [finding for module in _MODULES for finding in module.find(evidence)]
    return sorted(findings, key=lambda each: -each.cost.share if each.cost else -math.inf)
