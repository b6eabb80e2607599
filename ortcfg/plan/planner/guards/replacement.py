"""Whether another model can take a model's place without the program noticing."""

from itertools import zip_longest
from pathlib import Path

from ortcfg.errors import FileError, Problem
from ortcfg.model.interface import Port, interface_of
from ortcfg.model.source import Model
from ortcfg.plan.facts import Facts
from ortcfg.plan.planner.decision import model_of
from ortcfg.settings.values import Settings


def replacement_problem(profile: Settings, key: str, facts: Facts) -> Problem | None:
    """Why the `replace` under this key cannot apply to the facts' model, if it cannot."""
    source, remedy = model_of(facts), "Name another model, or remove the key."
    assert source
    if facts.api.is_package:
        return profile.error(key, "a model package opens its own file", remedy)
    for method, *_ in facts.program.calls if facts.program else ():
        if "initializer" in method.lower():
            message = f"the program gives the model weights of its own, with {method}"
            return profile.error(key, message, remedy)
    try:
        ours = interface_of(Model(Path(profile[key])))
    except FileError:
        return profile.error(key, "the file is missing, or cannot be read", remedy)
    theirs = interface_of(source)
    if ours is None or theirs is None:
        return profile.error(key, "both models must be in the .onnx format", remedy)

    for role, given, wanted in (
        ("input", ours.inputs, theirs.inputs),
        ("output", ours.outputs, theirs.outputs),
    ):
        for port, original in zip_longest(given, wanted):
            if not (port and original and _are_alike(port, original)):
                message = (
                    f"its {role} is {port or 'missing'} where the model has {original or 'none'}"
                )
                remedy = "Export it with the same names, order, types and fixed dimensions."
                return profile.error(key, message, remedy)
    if missing := sorted(theirs.metadata.keys() - ours.metadata.keys()):
        message = f"it lacks the model's metadata {', '.join(missing)}, which a library may read"
        remedy = "Copy the model's metadata_props into it, as onnx.helper.set_model_props does."
        return profile.error(key, message, remedy)
    return None


def _are_alike(port: Port, original: Port) -> bool:
    if (port.name, port.type) != (original.name, original.type):
        return False
    if port.shape and original.shape:
        return port.shape == original.shape
    # One of them does not tell its rank, so the other must not fix a size.
    return all(size is None for size in (*port.shape, *original.shape))
