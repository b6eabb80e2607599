"""An 8-bit model gives wrong numbers, because its sums overflow on this CPU."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ortcfg.errors import OrtcfgError
from ortcfg.machine import processor
from ortcfg.recording.findings.evidence import Evidence, Finding
from ortcfg.recording.findings.sessions import is_on_the_cpu
from ortcfg.recording.kept_calls import is_whole, read_sample
from ortcfg.recording.usage import ModelUse
from ortcfg.recording.values import element_count
from ortcfg.settings.areas.threads import INTRA_THREADS

_PRECISE = "session.x64quantprecision"
_INTEGER_OPERATORS = """MatMulInteger QLinearMatMul QLinearConv QGemm QAttention DequantizeLinear
    DynamicQuantizeMatMul MatMulIntegerToFloat DynamicQuantizeLSTM""".split()
_ROUNDING = 1e-3  # of an output's largest value


def find(evidence: Evidence) -> Iterator[Finding]:
    if not processor.can_saturate():
        return
    for model in evidence.models:
        setup = model.setup
        is_exposed = is_on_the_cpu(setup) and not setup.settings.get(_PRECISE)
        if not is_exposed or not evidence.has_operator(model, *_INTEGER_OPERATORS):
            continue
        if (error := _error_of(evidence, model)) > _ROUNDING:
            message = (
                f"The 8-bit sums of {model.name} overflow on this CPU, which has no VNNI. On a "
                f"recorded input, an output is off by {error:.1%} of its largest value. The "
                "remedy changes the outputs to the right ones, and is slower."
            )
            found = Finding("int8_saturation", message, "")
            cured = evidence.cured_by(found, [model], f"{_PRECISE}=true")
            yield cured._replace(overrides=())  # `tune` would refuse it for what it changes.


def _error_of(evidence: Evidence, model: ModelUse) -> float:
    """It runs the smallest call that was kept, with the setting and without."""
    from ortcfg.session.session import Session  # Imported late: few recordings need a runtime.

    file, folder = evidence.file_of(model), evidence.recording.folder
    by_size = sorted(evidence.samples_of(model), key=lambda each: element_count(each[1].inputs))
    sample = next((each for each in by_size if is_whole(folder, *each)), None)
    if file is None or sample is None:
        return 0.0
    feed = read_sample(folder, *sample)
    try:
        with Session(file.source, {INTRA_THREADS: 1}) as plain:
            given, again = plain.run(None, feed), plain.run(None, feed)
        with Session(file.source, {INTRA_THREADS: 1, _PRECISE: True}) as precise:
            right = precise.run(None, feed)
    except OrtcfgError:  # It needs the program's own operators or weights.
        return 0.0
    is_random = _largest_error(again, given) > 0
    return 0.0 if is_random else _largest_error(given, right)


def _largest_error(outputs: list[Any], right: list[Any]) -> float:
    errors = [0.0]
    for given, wanted in zip(outputs, right, strict=True):
        if isinstance(wanted, np.ndarray) and wanted.size and wanted.dtype.kind in "fiu":
            if given.shape != wanted.shape:
                return 1.0
            given, wanted = given.astype(float), wanted.astype(float)
            errors.append(np.abs(given - wanted).max() / (np.abs(wanted).max() or 1))
    return float(max(errors))
