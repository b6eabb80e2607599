"""Keeping a bounded sample of real calls, and the models that were given as bytes.

One .npz file holds the inputs of a call. A member's name is the input's position in the signature,
a dot, and the position in a sequence, which is 0 for a tensor. Another holds its outputs, by name.
"""

import os
import zipfile
from collections import Counter
from collections.abc import Mapping
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.lib.format import write_array

from ortcfg.recording import layout
from ortcfg.recording.capture import space
from ortcfg.recording.environment import Destination
from ortcfg.recording.layout import Input, Setup, Signature
from ortcfg.recording.values import as_arrays, describe_input, element_count, size_class
from ortcfg.support.files import replacing
from ortcfg.support.guest import ignoring

# A signature's first call often has an empty state or is a warm-up, so later ones are kept too.
SAMPLED_CALLS = frozenset({1, 8, 64, 512})

# Each model keeps this many samples of any shapes. After them, only a new size gets one.
_FREE_SAMPLES = 32
# The share of the space left that one sample may take. This keeps room for models that come later.
_FOR_FIRST, _FOR_NEW_SIZE, _FOR_MORE = 1.0, 0.5, 0.05
_MOST_FOR_OUTPUTS = 0.25
_ARCHIVE_OVERHEAD = 512  # bytes for each array, at most
# Small inputs, such as lengths and positions, must fit the shapes of the others. So a replay needs
# them for every signature, whereas it can make up the large ones.
_SMALL_INPUT = 4096  # elements


class KeptCall(NamedTuple):
    """A call whose inputs have been written."""

    stem: str  # the path of its files, without their endings
    share_for_outputs: float


class Samples:
    """What one process keeps. Whatever another has kept already, it leaves."""

    def __init__(self, to: Destination) -> None:
        self._to = to
        self._space = space.Allowance(to, space.DATA)
        self._sizes: dict[str, Counter[int]] = {}  # each model's samples, by their size class

    def keep_model(self, sha256: str, content: bytes) -> None:
        """Store a model that has this hash and content, if there is room."""
        path = os.path.join(self._to.folder, layout.MODELS, f"{sha256}.onnx")
        if not os.path.exists(path) and self._space.take(len(content)):
            with replacing(path, 0o600) as file:
                file.write(content)

    def offer(
        self, setup: Setup, signature: Signature, call: int, feed: Mapping[str, Any]
    ) -> KeptCall | None:
        """Store the inputs of a call if they add enough to its model's, or else the small ones.

        Args:
            setup: That of the session.
            signature: The call's signature.
            call: How many calls with that signature have succeeded, this one included.
            feed: The inputs.
        """
        if not self._to.keep_inputs:
            return None
        sizes = self._sizes.setdefault(setup.model_key, Counter())
        size = size_class(signature.inputs)
        stem = os.path.join(self._to.folder, layout.INPUTS, f"{signature.key}-{call}")
        path, is_official = stem + layout.CALL_INPUTS, setup.options is not None
        if os.path.exists(path):
            sizes[size] += 1
            return None

        inputs = dict(enumerate(signature.inputs))
        if size not in sizes or sizes.total() < _FREE_SAMPLES:
            share = _FOR_MORE if size in sizes else _FOR_NEW_SIZE if sizes else _FOR_FIRST
            if self._write(path, _members(inputs, feed, is_official), share):
                sizes[size] += 1
                return KeptCall(stem, min(share, _MOST_FOR_OUTPUTS))
        small = {n: item for n, item in inputs.items() if 0 < element_count([item]) <= _SMALL_INPUT}
        if call == 1 and small and self._write(path, _members(small, feed, is_official), _FOR_MORE):
            return KeptCall(stem, 0.0)
        return None

    def keep_outputs(
        self, call: KeptCall, outputs: Mapping[str, Any], types: Mapping[str, str]
    ) -> None:
        """Store the tensors among a call's outputs. `types` are the model's, by name."""
        members = {}
        for name, value in outputs.items():
            described = describe_input(name, value, types.get(name, ""))
            if described.type == layout.SEQUENCE:
                continue
            if found := _members({0: described}, outputs, is_official=False):
                [members[name]] = found.values()
        if members:
            self._write(call.stem + layout.CALL_OUTPUTS, members, call.share_for_outputs)

    def _write(self, path: str, members: Mapping[str, np.ndarray] | None, share: float) -> bool:
        if members is None or not self._space.take(sum(map(_stored_size, members.values())), share):
            return False
        with replacing(path, 0o600) as file:
            _write_arrays(file, members)
        return True


def _members(
    inputs: Mapping[int, Input], feed: Mapping[str, Any], is_official: bool
) -> dict[str, np.ndarray] | None:
    """The arrays of these inputs, which are given by position. None if one cannot be kept."""
    members = {}
    for position, described in inputs.items():
        arrays = None
        with ignoring(ValueError, TypeError, OverflowError):  # NumPy cannot read these values.
            arrays = as_arrays(described, feed[described.name], is_official)
        if arrays is None:
            return None
        for index, array in enumerate(arrays):
            members[f"{position}.{index}"] = array
    return members


def _stored_size(array: np.ndarray) -> int:
    if array.dtype != object:
        return array.nbytes + _ARCHIVE_OVERHEAD
    # Every string is stored as wide as the longest, in four bytes a character.
    longest = max((len(item) for item in array.flat), default=0)
    return array.size * max(longest, 1) * 4 + _ARCHIVE_OVERHEAD


def _write_arrays(file: BinaryIO, members: Mapping[str, np.ndarray]) -> None:
    """`numpy.savez` imports at its first use, and a child that is forked meanwhile would hang."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in members.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                plain = array.astype(str) if array.dtype == object else array
                write_array(member, plain, allow_pickle=False)
