"""A costly model has operators that are slower in 8 bits than they were in float."""

from collections.abc import Iterator

from ortcfg.recording.findings.evidence import Evidence, Finding
from ortcfg.recording.findings.sessions import is_on_the_cpu


def find(evidence: Evidence) -> Iterator[Finding]:
    for model in evidence.costly_models:
        count = sum(node.type == "ConvInteger" for node in evidence.nodes_of(model))
        if count and is_on_the_cpu(model.setup):
            message = (
                f"{model.name} has {count} ConvInteger node(s), which dynamic quantization makes. "
                f"They are slower on the CPU than float ones, and its calls took {model.cpu:.2f} s "
                "of CPU."
            )
            remedy = (
                "Use the float model, in the program or with a rule's replace. From that one, "
                "'ortcfg tune quantize=true' makes 8-bit convolutions that are fast."
            )
            yield Finding("slow_operators", message, remedy, evidence.cpu_cost(model.cpu))
