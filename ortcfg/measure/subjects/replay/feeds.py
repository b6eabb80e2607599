"""The inputs of replayed calls. They have the recorded shapes, and the values that were kept."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ortcfg.measure.inputs.generate import can_generate, generate_like
from ortcfg.recording.kept_calls import is_whole, read_sample
from ortcfg.recording.kinds import nearest_kind
from ortcfg.recording.layout import Input, Signature
from ortcfg.recording.usage import ModelUse
from ortcfg.recording.values import element_count, size_class

# Such values must agree with their own call's shapes, so another call's will not do.
_TIED_TO_SHAPES = re.compile(r"position|length|lens?$|mask", re.IGNORECASE)
_RANDOM_VALUES = 2**16  # A larger input repeats them, which takes less time than drawing more.


class KeptSample(NamedTuple):
    file: str
    signature: Signature


class Feed(NamedTuple):
    """Where the inputs of a call come from."""

    model: int  # its position in `Schedule.uses`
    signature: Signature
    file: str | None  # It may have only the small inputs.
    is_real: bool  # whether that file has them all
    donor: KeptSample | None  # another call, whose values stand in for those that are missing


class ModelFeeds:
    """The feeds of one model's calls."""

    def __init__(
        self, model: int, use: ModelUse, folder: Path, files: Mapping[str, list[str]]
    ) -> None:
        self._model, self._use, self._files = model, use, files
        self._whole = {
            name: KeptSample(name, signature)
            for key, signature in use.signatures.items()
            for name in files.get(key, ())
            if is_whole(folder, name, signature)
        }

    @property
    def has_real_inputs(self) -> bool:
        return bool(self._whole)

    def of(self, signature: Signature) -> list[Feed]:
        """Those that calls with this signature take in turn. There are none if it cannot be fed."""
        files = self._files.get(signature.key, [])
        if whole := [name for name in files if name in self._whole]:
            return [Feed(self._model, signature, name, True, None) for name in whole]
        donor = self._donor_for(signature)
        lent = {item.name for item in donor.signature.inputs} if donor else set()
        if all(item.name in lent or can_generate([item]) for item in signature.inputs):
            return [Feed(self._model, signature, files[0] if files else None, False, donor)]
        return []

    def _donor_for(self, signature: Signature) -> KeptSample | None:
        kind, size = nearest_kind(self._use.kinds, signature), size_class(signature.inputs)

        def distance(sample: KeptSample) -> tuple[bool, int]:
            return sample.signature.key not in kind.keys, abs(
                size_class(sample.signature.inputs) - size
            )

        return min(self._whole.values(), key=distance, default=None)


def values_of(feeds: Mapping[int, Feed], folder: Path, seed: int) -> dict[int, dict[str, Any]]:
    """The inputs of these feeds, by their numbers, from the recording in this folder."""
    values = {
        number: read_sample(folder, feed.file, feed.signature) if feed.file else {}
        for number, feed in feeds.items()
    }
    donors = {feed.donor.file: feed.donor for feed in feeds.values() if feed.donor}

    @cache
    def lent_by(file: str | None) -> dict[str, Any]:
        return read_sample(folder, *donors[file]) if file else {}

    # A decoder's cache has a new shape in every call. So such inputs are views of one buffer for
    # each name, which is made for the largest and takes no more memory than the program's did.
    buffers: dict[tuple[int, str, str], np.ndarray] = {}
    missing = [
        (number, feed, item)
        for number, feed in feeds.items()
        for item in feed.signature.inputs
        if item.name not in values[number]
    ]
    for number, feed, item in sorted(missing, key=lambda each: -element_count([each[2]])):
        key, size = (feed.model, item.name, item.type), math.prod(item.shape)
        if key not in buffers:
            lent = lent_by(feed.donor.file if feed.donor else None).get(item.name)
            if not item.type.startswith("float") or _TIED_TO_SHAPES.search(item.name):
                values[number][item.name] = _stand_in(item, lent, feed.signature.inputs, seed)
                continue
            if lent is None or not lent.size:
                lent = generate_like(item._replace(shape=[min(size, _RANDOM_VALUES)]), [], seed)
            buffers[key] = np.resize(lent, size).copy()
        values[number][item.name] = buffers[key][:size].reshape(item.shape)
    return values


def real_values(feeds: Sequence[Feed], folder: Path) -> list[dict[str, Any]]:
    """The inputs of these real feeds, with each file once."""
    files = {feed.file: feed for feed in feeds}
    return list(values_of(dict(enumerate(files.values())), folder, seed=0).values())


def _stand_in(item: Input, lent: Any, inputs: Sequence[Input], seed: int) -> Any:
    if not can_generate([item]):
        return lent
    if lent is None or not lent.size or _TIED_TO_SHAPES.search(item.name):
        return generate_like(item, inputs, seed)
    return np.resize(lent, item.shape)
