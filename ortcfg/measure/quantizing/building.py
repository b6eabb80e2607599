"""A worker's task: build the variants of one model, and judge them on real inputs."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ortcfg.backends.official.package import onnxruntime
from ortcfg.machine.processor import can_saturate
from ortcfg.measure.outputs.difference import full_difference
from ortcfg.measure.tracing.model import read_trace
from ortcfg.measure.workers.processes import Worker
from ortcfg.model.source import Model
from ortcfg.results.difference import Difference

_LEAST_SHARE = 0.2  # of the time in nodes, for an operator to be worth a variant
_FEWEST_FOR_CALIBRATION, _MOST_INPUTS = 3, 48
_SECONDS_OF_JUDGING = 2.0  # for the model itself. Each variant runs the same inputs.


class BuiltVariant(NamedTuple):
    label: str
    path: Path
    difference: Difference  # on inputs that had no part in making it


class Built(NamedTuple):
    variants: list[BuiltVariant]
    notes: list[str]  # each the end of a sentence about the model


@dataclass
class BuildVariants:
    model: Model
    real_inputs: Callable[[], list[dict[str, Any]]]
    stem: Path  # of the files to write

    def __call__(self, worker: Worker) -> Built:
        try:
            return self._build(worker)
        except Exception as error:  # The quantizer's errors share no narrower base.
            return Built([], [f"cannot be quantized ({_first_line(error)})"])

    def _build(self, worker: Worker) -> Built:
        from ortcfg.measure.quantizing import recipes  # It needs the quantize extra.

        logging.disable(logging.WARNING)
        feeds = self.real_inputs()
        feeds = feeds[:: len(feeds) // _MOST_INPUTS + 1]
        shares = self._shares_of_operators(feeds, worker)
        wanted = {
            name: recipe
            for name, recipe in recipes.RECIPES.items()
            if sum(shares.get(operator, 0) for operator in recipe.operators) >= _LEAST_SHARE
        }
        if not wanted:
            return Built(
                [], ["spends little of its time in MatMul or Conv, so it was not quantized"]
            )

        prepared, original = worker.file("prepared").with_suffix(".onnx"), _open(self.model.source)
        recipes.prepare(self.model, prepared)
        references = dict(_outputs_in_time(original, feeds))
        built = Built([], [])
        for name, recipe in wanted.items():
            if recipe.needs_calibration and len(feeds) < _FEWEST_FOR_CALIBRATION:
                built.notes.append(
                    f"has {len(feeds)} real input(s), and the {recipe.label} variant needs "
                    f"{_FEWEST_FOR_CALIBRATION} to be calibrated and judged, so that was skipped"
                )
                continue
            calibrated = range(1, len(feeds), 2) if recipe.needs_calibration else range(0)
            path = self.stem.with_name(f"{self.stem.name}.{name}.onnx")
            try:
                recipe.make(
                    recipes.Job(prepared, path, [feeds[n] for n in calibrated], can_saturate())
                )
                recipes.restore_interface(self.model, path)
                variant, found = _open(path), Difference()
                for number in references.keys() - set(calibrated):
                    found = found.joined(
                        full_difference(variant.run(None, feeds[number]), references[number])
                    )
            except Exception as error:
                built.notes.append(f"has no {recipe.label} variant ({_first_line(error)})")
            else:
                built.variants.append(BuiltVariant(recipe.label, path, found))
        return built

    def _shares_of_operators(
        self, feeds: Sequence[dict[str, Any]], worker: Worker
    ) -> dict[str, float]:
        session = _open(self.model.source, trace_prefix=worker.file("trace"))
        for feed in (feeds[0], feeds[len(feeds) // 2]):
            session.run(None, feed)
        nodes = read_trace(session, warm_up_calls=0).nodes
        total, shares = sum(node.ms for node in nodes) or 1.0, dict[str, float]()
        for node in nodes:
            shares[node.type] = shares.get(node.type, 0) + node.ms / total
        return shares


def _open(source: Path | bytes, trace_prefix: Path | None = None) -> Any:
    options = onnxruntime().SessionOptions()
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if trace_prefix:
        options.enable_profiling, options.profile_file_prefix = True, str(trace_prefix)
    return onnxruntime().InferenceSession(source, options, ["CPUExecutionProvider"])


def _outputs_in_time(session: Any, feeds: Sequence[dict[str, Any]]) -> Iterator[tuple[int, Any]]:
    """By position. Those that calibration leaves out come first, since they suit all variants."""
    deadline = time.monotonic() + _SECONDS_OF_JUDGING
    for number in sorted(range(len(feeds)), key=lambda number: number % 2):
        yield number, session.run(None, feeds[number])
        if time.monotonic() > deadline:
            return


def _first_line(error: Exception) -> str:
    return f"{str(error).strip().partition(chr(10))[0] or type(error).__name__:.200}".rstrip(".")
