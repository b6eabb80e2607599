"""The program turns graph optimization off, for a model that gains from it."""

from collections.abc import Iterator

from ortcfg.recording.findings.evidence import Evidence, Finding, names_of
from ortcfg.recording.findings.sessions import called_sessions, is_the_programs_choice
from ortcfg.recording.usage import ModelUse
from ortcfg.settings.areas.graph import LEVEL

# The runtime lays convolutions out anew, and fuses the small operators of a transformer.
_GAINING_OPERATORS = ("Conv", "BatchNormalization", "Erf", "ReduceMean", "DequantizeLinear")


def find(evidence: Evidence) -> Iterator[Finding]:
    models = [model for model in evidence.costly_models if _would_gain(evidence, model)]
    if models:
        cost = evidence.cpu_cost(sum(model.cpu for model in models))
        message = (
            f"{models[0].setup.opened_by} turns graph optimization off for {names_of(models)}, "
            f"whose calls took {cost.amount:.2f} s of CPU. Turning it on can change the numbers "
            "slightly, so let tune compare them."
        )
        remedy = evidence.command("tune", f"only=[{LEVEL}]", "output=app.yaml")
        yield Finding(
            "optimization_off", message, remedy, cost, (f"{LEVEL}=all",), changes_numbers=True
        )


def _would_gain(evidence: Evidence, model: ModelUse) -> bool:
    if not any(
        session.setup.settings.get(LEVEL) == "disabled"
        and is_the_programs_choice(session.setup, LEVEL)
        for session in called_sessions(model)
    ):
        return False
    # The runtime's own operators show that the model was optimized before it was saved.
    is_optimized = any(node.domain.startswith("com.microsoft") for node in evidence.nodes_of(model))
    return not is_optimized and evidence.has_operator(model, *_GAINING_OPERATORS)
