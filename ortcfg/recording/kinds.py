"""Grouping a model's calls into a few kinds, such as a decoder's prompts and its steps."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from ortcfg.recording.latencies import Latencies
from ortcfg.recording.layout import Signature
from ortcfg.recording.values import element_count, size_class

_MOST_KINDS = 4
_WIDEST_KIND = math.log(4)  # its costliest shapes over its cheapest
_INPUTS_SHOWN = 3


@dataclass(eq=False)
class CallKind:
    """Calls of one model that have like shapes and cost about the same."""

    keys: set[str]  # of their signatures
    typical: Signature
    latencies: Latencies = field(default_factory=Latencies)


class _Group(NamedTuple):
    """Signatures that are nearly the same. One slow call cannot set them apart."""

    log_seconds: float  # the mean over their calls
    signatures: list[Signature]


def kinds_of(
    signatures: Mapping[str, Signature], calls: Mapping[str, int], log_seconds: Mapping[str, float]
) -> list[CallKind]:
    """The kinds, whose latencies are still to be added.

    Args:
        signatures: Those of one model, by their keys.
        calls: How many calls each key had.
        log_seconds: The sum of the logarithms of their times.
    """
    alike = defaultdict(list)
    for signature in signatures.values():
        alike[_pattern(signature), size_class(signature.inputs)].append(signature)
    groups = []
    for members in alike.values():
        count = sum(calls[each.key] for each in members)
        groups.append(_Group(sum(log_seconds[each.key] for each in members) / count, members))

    parts = [sorted(groups, key=lambda group: group.log_seconds)] if groups else []
    while 0 < len(parts) < _MOST_KINDS and _width(widest := max(parts, key=_width)) > _WIDEST_KIND:
        gaps = [later.log_seconds - earlier.log_seconds for earlier, later in pairwise(widest)]
        cut = gaps.index(max(gaps)) + 1
        parts.remove(widest)
        parts += [widest[:cut], widest[cut:]]
    members_of_parts = ([each for group in part for each in group.signatures] for part in parts)
    return [
        CallKind({each.key for each in members}, _median(members, calls))
        for members in members_of_parts
    ]


def nearest_kind(kinds: Sequence[CallKind], signature: Signature) -> CallKind:
    """The kind of a call that another run of the same program has made."""

    def distance(kind: CallKind) -> tuple[bool, bool, int]:
        sizes_apart = abs(size_class(kind.typical.inputs) - size_class(signature.inputs))
        has_other_pattern = _pattern(kind.typical) != _pattern(signature)
        return signature.key not in kind.keys, has_other_pattern, sizes_apart

    return min(kinds, key=distance)


def label_of(kind: CallKind, kinds: Sequence[CallKind]) -> str:
    """The shape of the first input that tells it from the other kinds of its model."""
    others = [other.typical.inputs for other in kinds if other is not kind]
    for item in kind.typical.inputs:
        if not any(item in inputs for inputs in others):
            return shapes_text(kind.typical._replace(inputs=[item]))
    return f"kind {kinds.index(kind) + 1}"


def shapes_text(signature: Signature) -> str:
    """The shapes of this signature's first inputs, as "x 1x3x32x32"."""
    shown = signature.inputs[:_INPUTS_SHOWN]
    text = ", ".join(f"{i.name} {'x'.join(map(str, i.shape)) or 'scalar'}" for i in shown)
    return text + (", ..." if len(signature.inputs) > len(shown) else "")


def _pattern(signature: Signature) -> tuple[tuple[int, ...], ...]:
    """Which axes are empty, single or longer. That tells a prompt from a step of the same size."""
    return tuple(tuple(min(size, 2) for size in item.shape) for item in signature.inputs)


def _width(groups: Sequence[_Group]) -> float:
    return groups[-1].log_seconds - groups[0].log_seconds


def _median(signatures: list[Signature], calls: Mapping[str, int]) -> Signature:
    """That of the call in the middle, by size."""
    remaining = sum(calls[each.key] for each in signatures) / 2
    for signature in sorted(signatures, key=lambda each: element_count(each.inputs)):
        remaining -= calls[signature.key]
        if remaining <= 0:
            break
    return signature
