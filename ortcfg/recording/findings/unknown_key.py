"""The program sets a config entry that the runtime ignores or misreads."""

from collections.abc import Iterator

from ortcfg.recording.config_entries import fault_of_entry
from ortcfg.recording.findings.evidence import Evidence, Finding


def find(evidence: Evidence) -> Iterator[Finding]:
    seen = set()
    for model in evidence.models:
        for setup in (session.setup for session in model.sessions):
            for key, text in setup.options.entries.items() if setup.options else ():
                if (key, text) not in seen and (fault := fault_of_entry(key, text)):
                    message = (
                        f"{setup.opened_by} sets {key!r} to {text!r} for {model.name}, {fault[0]}."
                    )
                    yield Finding("unknown_key", message, fault[1])
                seen.add((key, text))
