"""The inputs are mostly padding, although the model takes any length."""

from collections.abc import Iterator

import numpy as np

from ortcfg.model.interface import interface_of
from ortcfg.recording.findings.evidence import Evidence, Finding
from ortcfg.recording.kept_calls import read_sample
from ortcfg.recording.usage import ModelUse

_LEAST_PADDING = 0.6
_MOST_SAMPLES = 64


def find(evidence: Evidence) -> Iterator[Finding]:
    for model in evidence.costly_models:
        masks = list(_masks_of(evidence, model))
        total = sum(mask.size for mask in masks)
        padding = 1 - sum(map(np.count_nonzero, masks)) / total if total else 0.0
        if padding < _LEAST_PADDING:
            continue
        cost = evidence.cpu_cost(model.cpu * padding)
        message = (
            f"{padding:.0%} of the inputs of {model.name} is padding, by their masks. It takes any "
            f"length, and spent about {cost.amount:.2f} s of CPU on the padding."
        )
        remedy = (
            "In the tokenizer, pad only to the longest text of a batch, as with padding='longest', "
            "and put texts of like length into one batch."
        )
        yield Finding("padded_inputs", message, remedy, cost)


def _masks_of(evidence: Evidence, model: ModelUse) -> Iterator[np.ndarray]:
    """Those that mark the tokens of another input. A decoder's mask covers its cache too."""
    samples = evidence.samples_of(model)
    if not any("mask" in item.name.lower() for _, each in samples for item in each.inputs):
        return
    file = evidence.file_of(model)
    interface = interface_of(file) if file else None
    of_any_length = [
        p.name for p in (interface.inputs if interface else ()) if p.shape[1:] == (None,)
    ]
    for name, signature in samples[:: len(samples) // _MOST_SAMPLES + 1]:
        shapes = [item.shape for item in signature.inputs]
        for item in signature.inputs:
            is_mask = "mask" in item.name.lower() and item.name in of_any_length
            if is_mask and shapes.count(item.shape) > 1:
                mask = read_sample(evidence.recording.folder, name, signature).get(item.name)
                if mask is not None and _marks_tokens(item.name, mask):
                    yield mask


def _marks_tokens(name: str, mask: np.ndarray) -> bool:
    """In some models, 1 marks the padding. Their rows start with 0."""
    if not mask.size or not np.isin(mask, (0, 1)).all():
        return False
    return "attention" in name.lower() or bool(mask[:, 0].all())
