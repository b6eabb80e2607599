"""The Python half of the run path: the model's inputs and outputs, and the wording of errors.

native/run/call.c takes an ordinary array as it is, and calls the methods here for everything else.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ortcfg.backends.capi import conversion
from ortcfg.backends.capi.conversion import NEEDS_ML_DTYPES, USE_IO_BINDING, Unfit
from ortcfg.backends.capi.library import runtime
from ortcfg.backends.capi.table import CONSTANTS
from ortcfg.errors import InputError, OrtError
from ortcfg.model.description import ELEMENT_TYPES, Description, NodeArg, split_type
from ortcfg.support.spelling import did_you_mean

_ELEMENT_NUMBERS = {f"tensor({name})": number for number, name in enumerate(ELEMENT_TYPES)}
# The runtime says one of these when an array that it was to write has the wrong shape.
_WRONG_OUTPUT_SHAPE = ("for output:", "OrtValue shape verification failed", "pre-allocated output")


class Port(NamedTuple):
    """An input or output, as native/run/runner.c reads it."""

    name: str
    element: int  # ONNX's number for the element type, or 0 unless it is a plain tensor
    required: bool
    is_passed_through: bool = False  # It is an output that is also an input.


class Signature:
    def __init__(self, description: Description) -> None:
        initializers = description.overridable_initializers
        self._input_types = {node.name: node.type for node in [*description.inputs, *initializers]}
        self._output_types = {node.name: node.type for node in description.outputs}
        self.inputs = (
            *(_port(node) for node in description.inputs),
            *(_port(node)._replace(required=False) for node in initializers),
        )
        self.outputs = tuple(
            _port(node)._replace(is_passed_through=node.name in self._input_types)
            for node in description.outputs
        )
        types = [*self._input_types.values(), *self._output_types.values()]
        if any("bfloat16" in type_ for type_ in types):
            conversion.load_bfloat16()

    def as_dict(self, mapping: Any, argument: str) -> dict[str, Any]:
        if isinstance(mapping, Mapping):
            return dict(mapping)
        given = type(mapping).__name__
        hint = f" {USE_IO_BINDING}." if given.endswith("IOBinding") else ""
        raise InputError(f"{argument} must map names to values, not be a {given}.{hint}")

    # Inputs

    def prepare(self, name: str, value: Any) -> Any:
        """The input in a form that C can read, or None if it is left out."""
        if value is None:
            return None
        type_ = self._input_types[name]
        try:
            return conversion.convert(value, type_)
        except Unfit as reason:
            raise InputError(f"The input '{name}' is a {type_}, but {reason}.") from None

    def reject_input(self, name: Any) -> NoReturn:
        raise _unknown("input", name, list(self._input_types))

    def reject_missing(self, feed: dict[str, Any]) -> NoReturn:
        required = [port.name for port in self.inputs if port.required]
        missing = ", ".join(repr(name) for name in required if feed.get(name) is None)
        raise InputError(f"Missing input: {missing}. The model needs {required}.")

    # Outputs

    def reject_output(self, name: Any) -> NoReturn:
        raise _unknown("output", name, list(self._output_types))

    def reject_output_names(self, names: Any) -> NoReturn:
        hint = f" {USE_IO_BINDING}." if type(names).__name__.endswith("IOBinding") else ""
        raise InputError(f"The output names must be a list or None, not {names!r:.80}.{hint}")

    def reject_output_type(self, name: str) -> NoReturn:
        type_ = self._output_types[name]
        if "bfloat16" in type_:
            raise InputError(f"The output '{name}' is a {type_}, but {NEEDS_ML_DTYPES}.")
        raise InputError(f"The output '{name}' has a type that NumPy cannot hold.")

    def reject_unset(self, name: str) -> NoReturn:
        raise OrtError(
            CONSTANTS["ORT_FAIL"],
            f"The runtime left the output '{name}' unset, though it is not optional. A provider "
            f"that replays a captured graph does that. {USE_IO_BINDING}.",
        )

    # The arrays of `out=`

    def check_out_names(self, out: dict[Any, Any], wanted: tuple[str, ...] | None) -> None:
        for name in out:
            if name not in self._output_types:
                self.reject_output(name)
            if wanted is not None and name not in wanted:
                raise InputError(f"out= has '{name}'. Add it to the output names, {list(wanted)}.")

    def reject_destination(self, name: str, given: Any) -> NoReturn:
        type_ = self._output_types[name]
        try:
            reason = _why_not_writable(given, type_)
        except Unfit as unfit:
            reason = str(unfit)
        raise InputError(f"The output '{name}' is a {type_}, but {reason}.")

    def reject_overlap(self, name: str, role: str, other: str) -> NoReturn:
        remedy = "Give each output an array of its own."
        if role == "input":
            remedy = "For a state, keep two arrays and swap them after each run."
        raise InputError(
            f"The array in out= for '{name}' shares memory with the {role} '{other}', which "
            f"could give wrong numbers. {remedy}"
        )

    def copy_into(self, name: str, destination: np.ndarray, output: np.ndarray) -> np.ndarray:
        if destination.shape != output.shape:
            raise InputError(
                f"The output '{name}' has the shape {output.shape}, "
                f"but its array in out= has {destination.shape}."
            )
        np.copyto(destination, output)
        return destination

    def raise_failure(self, status: int, out: dict[str, np.ndarray]) -> None:
        """Raise the status of a failed run, and blame the arrays if their shapes are the cause."""
        try:
            runtime().check(status)
        except OrtError as error:
            if not any(words in str(error) for words in _WRONG_OUTPUT_SHAPE):
                raise
            shapes = ", ".join(f"'{name}' has {array.shape}" for name, array in out.items())
            raise InputError(f"An array in out= has the wrong shape ({shapes}): {error}") from None


def _port(node: NodeArg) -> Port:
    is_optional = node.type.startswith("optional")
    return Port(node.name, _ELEMENT_NUMBERS.get(node.type, 0), required=not is_optional)


def _unknown(role: str, name: Any, known: list[str]) -> InputError:
    hint = did_you_mean(str(name), known) or f"It has {known}."
    return InputError(f"The model has no {role} {name!r}. {hint}")


def _why_not_writable(given: Any, type_: str) -> str:
    container, element = split_type(type_)
    if container != "tensor" or element == "string":
        return "only a tensor of numbers can be written in place. Take it out of out="
    dtype = conversion.dtype_of(element)
    if not isinstance(given, np.ndarray):
        reason = f"out= has a {type(given).__name__} for it, and takes only NumPy arrays"
        if conversion.is_official_value(given) or conversion.is_on_a_device(given):
            return f"{reason}. {USE_IO_BINDING}"
        return reason
    remedy = f"Make it with np.empty(shape, '{dtype}')"
    if given.dtype != dtype:
        return f"its array in out= has the dtype {given.dtype}. {remedy}"
    if not given.flags.writeable:
        return f"its array in out= is read-only. {remedy}"
    return f"its array in out= is not C-contiguous and aligned. {remedy}"
