"""A provider was asked for, and the session runs without it."""

from collections.abc import Iterator

from ortcfg.errors import PROVIDER_MISSING
from ortcfg.recording.findings.evidence import Evidence, Finding, names_of
from ortcfg.recording.findings.sessions import is_the_programs_choice
from ortcfg.recording.usage import ModelUse
from ortcfg.settings.providers import KNOWN_PROVIDERS, short_name
from ortcfg.support.spelling import did_you_mean


def find(evidence: Evidence) -> Iterator[Finding]:
    missing: dict[str, dict[str, ModelUse]] = {}
    reasons: dict[str, dict[str, ModelUse]] = {}
    for model in evidence.models:
        for setup in (session.setup for session in model.sessions):
            if reason := setup.report("skipped", {}).get("providers"):
                reasons.setdefault(reason, {})[model.name] = model
            # Where the profile chooses the providers, the program's own list does not count.
            if setup.options and is_the_programs_choice(setup, "providers"):
                for name in setup.options.providers.keys() - set(setup.providers):
                    missing.setdefault(name, {})[model.name] = model
    for name, models in sorted(missing.items()):
        first = next(iter(models.values()))
        message = (
            f"The program asked for {name}, and ran {names_of(list(models.values()))} on "
            f"{', '.join(first.setup.providers)}."
        )
        yield Finding(PROVIDER_MISSING, message, _provider_remedy(evidence, name))
    for reason, models in reasons.items():
        message = f"{names_of(list(models.values()))} ran without the profile's provider: {reason}."
        remedy = f"Install the provider, or do without it: {_on_the_cpu(evidence)}"
        yield Finding(PROVIDER_MISSING, message, remedy)


def _on_the_cpu(evidence: Evidence) -> str:
    return evidence.command("run", "providers=[cpu]")


def _provider_remedy(evidence: Evidence, name: str) -> str:
    known = [provider.long_name for provider in KNOWN_PROVIDERS.values()]
    if name not in known and (hint := did_you_mean(name, known, cutoff=0.85)):
        return f"{hint} Correct the name in the program's providers=[...]."
    if short_name(name) in ("cuda", "tensorrt"):
        return (
            "With an NVIDIA GPU: pip uninstall -y onnxruntime && pip install --force-reinstall "
            f"'onnxruntime-gpu[cuda,cudnn]'\n    Without one: {_on_the_cpu(evidence)}"
        )
    return f"Install a build of the runtime that has it, or do without it: {_on_the_cpu(evidence)}"
