"""A large model is loaded, and not used."""

from collections.abc import Iterator

from ortcfg.recording.findings.evidence import MIB, Evidence, Finding

_LEAST_BYTES = 16 * MIB


def find(evidence: Evidence) -> Iterator[Finding]:
    if any(process.stopped for process in evidence.recording.processes):
        return  # Its calls may have come after the recording had stopped.
    for model in evidence.models:
        size = evidence.size_of(model)
        if not model.calls and size >= _LEAST_BYTES:
            message = (
                f"{model.setup.opened_by} loaded the {size / MIB:,.0f} MiB of {model.name} in "
                f"{model.load_seconds:.2f} s, and never called it."
            )
            remedy = (
                "Open it at its first use, or turn off the library's feature that needs it. If "
                "the program does use it, record it while it does."
            )
            yield Finding("never_called", message, remedy, evidence.memory_cost(size))
