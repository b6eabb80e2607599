"""A rule of the profile matches no model."""

from collections.abc import Iterator

from ortcfg.recording.findings.evidence import Evidence, Finding, names_of
from ortcfg.recording.layout import Setup


def find(evidence: Evidence) -> Iterator[Finding]:
    recording = evidence.recording
    used = {rule for setup in recording.setups for rule in setup.report("rules", [])}
    for rule in recording.manifest.rules:
        if rule not in used:
            names = names_of(evidence.models)
            message = f"The rule {rule} matched none of the program's models: {names}."
            yield Finding("unused_rule", message, rule_remedy(rule, evidence.models[0].setup))


def rule_remedy(rule: str, setup: Setup) -> str:
    """What to do about a rule that matches nothing, with a match for this setup as the example."""
    match = f"{{opened_by: {setup.opened_by}}}"
    if setup.path:
        match = repr(setup.path.replace("\\", "/").rpartition("/")[2])
    return f"In the profile, remove models.{rule}, or give it a match such as: match: {match}"
