"""Saving an optimized model, and showing that the copy computes what its source does.

That a copy loads proves little: the runtime checks neither what it writes nor what it maps.
"""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ortcfg.cache.building import UnusableCopy
from ortcfg.errors import InputError, OrtError
from ortcfg.model.description import Description
from ortcfg.model.layout import BadLayout, Layout, checked_layout
from ortcfg.model.made_up import trial_inputs
from ortcfg.model.node_order import put_large_weights_first
from ortcfg.model.randomness import unseeded_operators
from ortcfg.model.source import Model
from ortcfg.plan.facts import Facts
from ortcfg.plan.plan import Plan
from ortcfg.plan.planner.decision import Decision, with_model
from ortcfg.plan.planner.lowering import lower
from ortcfg.settings.areas.diagnostics import LOG_LEVELS, PROFILING
from ortcfg.settings.areas.graph import LEVEL
from ortcfg.settings.areas.model_files import (
    SAVE_PREPACKED,
    SAVED_MODEL,
    SAVED_WEIGHTS,
    SAVED_WEIGHTS_MIN_SIZE,
    WEIGHTS_FOLDER,
)
from ortcfg.settings.areas.process import HUGE_PAGES
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.conflicts import uses_only_the_cpu
from ortcfg.support.guest import ignoring

SAVE_FORMAT = "session.save_model_format"
SAVING_KEYS = (SAVED_MODEL, SAVED_WEIGHTS, SAVED_WEIGHTS_MIN_SIZE, SAVE_PREPACKED, SAVE_FORMAT)
_SEVERITY_KEYS = ("session.log_severity_level", "run.log_severity_level")

# The source's run may take this share of the time that saving took, so that a first load stays
# about as long as it would be without a comparison.
_RUN_SHARE, _SHORTEST_RUN_LIMIT = 0.25, 0.05  # the second in seconds
_TOLERANCE = 1e-3  # Both run the same kernels, and a fault gives wholly other numbers.


class Trial(Protocol):
    """A session of ortcfg's own, which no program sees."""

    description: Description

    def run(self, feed: Mapping[str, Any]) -> list[Any]:
        """All the outputs. Raises `OrtError` or `InputError`."""

    def stop(self) -> None:
        """End the run at its next operator. Any thread may call it."""

    def close(self) -> None: ...


# It opens the facts' model with the plan, and raises `OrtError` if the runtime cannot.
StartTrial = Callable[[Plan, Facts], Trial]


def save_and_verify(
    decision: Decision, model: Model, start_trial: StartTrial, is_entry: bool = False
) -> tuple[Description, int]:
    """Save the model where the decision says, and give its description and its mapped weights.

    `is_entry` says that it is for the cache, so only the runtime will ever read it.

    Raises:
        UnusableCopy: The copy cannot stand in for the model.
    """
    settings, copy = decision.settings, Path(decision.settings[SAVED_MODEL])
    try:
        started = time.monotonic()
        with closing(_start(decision, model, start_trial)) as source:
            limit = max((time.monotonic() - started) * _RUN_SHARE, _SHORTEST_RUN_LIMIT)
            layout = Layout(0, {}) if Model(copy).is_ort_format() else checked_layout(copy)
            if is_entry:
                put_large_weights_first(copy, layout.prepacked)
            description, feed, expected = source.description, {}, None
            # A custom operator is the program's code, and may do anything with made-up inputs.
            if uses_only_the_cpu(settings) and "custom_ops_libraries" not in settings:
                with ignoring(InputError, OrtError):
                    feed = trial_inputs(description.inputs)
                    expected = _run_within(limit, source, feed)
        loading = for_saved_copy(decision).varied(
            {"session.load_model_format": settings.get(SAVE_FORMAT)}
        )
        with closing(_start(loading, Model(copy), start_trial)) as saved:
            if _interface(saved.description) != _interface(description):
                raise UnusableCopy("its optimized form has other inputs or outputs")
            # The same work may take longer now, on a busy machine.
            found = None if expected is None else _run_within(100 * limit, saved, feed)
    except BadLayout as error:
        raise UnusableCopy(f"in its optimized form, {error}") from None
    except OrtError as error:
        said = str(error).partition("\n")[0].rstrip(".")
        raise UnusableCopy(f"the runtime cannot save it in a form that works ({said})") from None
    if expected is not None and not _outputs_agree(found, expected, model):
        raise UnusableCopy("its optimized form gives other outputs")
    return description, layout.mapped_weights


def for_saved_copy(decision: Decision) -> Decision:
    """The decision that loads a saved model, without doing again what was done to it."""
    done = [*SAVING_KEYS, WEIGHTS_FOLDER, *decision.settings.keys_under("free_dimensions")]
    return decision.varied({LEVEL: "disabled"} | dict.fromkeys(done))


def _start(decision: Decision, model: Model, start_trial: StartTrial) -> Trial:
    """A trial logs nothing, and writes no other file than the copy."""
    changes: dict[str, Any] = {PROFILING: None, HUGE_PAGES: None}
    for key in decision.settings:
        if key not in SAVING_KEYS and (CATALOGUE[key].writes or CATALOGUE[key].leaves_files):
            changes[key] = None
    changes |= dict.fromkeys(decision.settings.keys_under("run"))
    changes |= dict.fromkeys(_SEVERITY_KEYS, LOG_LEVELS.index("fatal"))
    return start_trial(lower(decision.varied(changes)), with_model(decision.facts, model))


def _run_within(seconds: float, trial: Trial, feed: Mapping[str, Any]) -> list[Any]:
    timer = threading.Timer(seconds, trial.stop)
    try:
        timer.start()
    except RuntimeError as error:  # The process may start no more threads, or is about to end.
        raise InputError(str(error)) from None
    try:
        return trial.run(feed)
    finally:
        timer.cancel()
        timer.join()


def _interface(description: Description) -> list[list[tuple[str, str]]]:
    groups = description.inputs, description.outputs, description.overridable_initializers
    return [[(node.name, node.type) for node in nodes] for nodes in groups]


def _outputs_agree(found: Any, expected: Any, model: Model) -> bool:
    if _are_close(found, expected):
        return True
    # A model that draws random numbers differs even from itself, but it gives no NaN by chance.
    return bool(unseeded_operators(model)) and (_is_finite(found) or not _is_finite(expected))


def _are_close(found: Any, expected: Any) -> bool:
    if isinstance(expected, dict):
        return list(found) == list(expected) and _are_close([*found.values()], [*expected.values()])
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(_are_close, found, expected))
    found, expected = np.asarray(found), np.asarray(expected)
    if found.shape != expected.shape or expected.dtype.kind != "f":
        return bool(np.array_equal(found, expected))
    with np.errstate(all="ignore"):  # The program may have made NumPy's warnings errors.
        # The median keeps a mask's huge values from hiding the rest.
        sizes = np.sort(np.abs(expected[np.isfinite(expected)]))
        floor = _TOLERANCE * float(sizes[sizes.size // 2]) if sizes.size else 0.0
        return bool(np.allclose(found, expected, _TOLERANCE, floor, equal_nan=True))


def _is_finite(outputs: Any) -> bool:
    if isinstance(outputs, list):
        return all(map(_is_finite, outputs))
    array = np.asarray(outputs)
    return array.dtype.kind != "f" or bool(np.isfinite(array).all())
