"""What `tune quantize=true` gains on unedited programs, and against variants made by hand."""

import difflib
import logging
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.quantization import matmul_nbits_quantizer as nbits

import ortcfg
from benchmarks import clients, models
from benchmarks.method import (
    ORTCFG,
    Figures,
    interleaved,
    output_of,
    program,
    report,
    run_chosen,
    whole_run,
)
from benchmarks.one_command import ALONE, tune
from ortcfg.machine.processor import can_saturate
from ortcfg.measure.inputs.arrays import read_feeds
from ortcfg.model.source import Model

ROUNDS = 4
HAS_VNNI = not can_saturate()


def dynamic(source: str, target: Path) -> None:
    quantization.quantize_dynamic(
        source, target, ["MatMul"], per_channel=True, reduce_range=not HAS_VNNI
    )


def in_blocks(source: str, target: Path) -> None:
    settings = nbits.DefaultWeightOnlyQuantConfig(is_symmetric=True, accuracy_level=4, bits=8)
    quantizer = nbits.MatMulNBitsQuantizer(onnx.load(source), bits=8, algo_config=settings)
    quantizer.process()
    onnx.save(quantizer.model.model, target)


def by_hand(scratch: Path, tuned: str, source: str, make: Callable[[str, Path], None]) -> str:
    """The tuned profile, with a variant that the quantizer has made straight from the source."""
    target = scratch / f"{Path(source).stem}-{make.__name__}.onnx"
    make(source, target)
    made, original = onnx.load(target), onnx.load(source, load_external_data=False)
    del made.graph.output[:]
    made.graph.output.extend(original.graph.output)
    onnx.save(made, target)
    settings = {k: v for k, v in ortcfg.load_profile(tuned).items() if not k.endswith(".replace")}
    rule = {"match": Path(source).name, "replace": str(target)}
    path = target.with_suffix(".yaml")
    ortcfg.Profile(settings | {"models.by_hand": rule}).save(path, overwrite=True)
    output_of(*ORTCFG, "check", f"+profile={path}", f"model={source}")
    return str(path)


def tuned_profile(scratch: Path, command: list[str], *words: str) -> str:
    profile = tune(scratch, command, "quantize=true", *words).profile
    if not profile:
        raise SystemExit("MISSED: nothing was confirmed.")
    return profile


def measured(command: list[str], figure: str, tuned: str, *others: str) -> dict[str, list[Figures]]:
    """It reports the tuned profile against the best of the `others` that were made by hand."""
    sides = [ALONE, tuned, *others]
    samples = interleaved(lambda side: whole_run(command, side), sides, ROUNDS)
    made = [side for side in others if side.endswith(".yaml")]
    best = min(made, key=lambda side: median(sample[figure] for sample in samples[side]))
    report(f"  tuned / {Path(best).stem}", figure, samples[tuned], samples[best], at_most=1.1)
    return samples


def outputs_of(command: list[str], profile: str, scratch: Path) -> list[np.ndarray]:
    whole_run([*command, "--requests", "0", "--outputs", f"{scratch}/outputs.npz"], profile)
    with np.load(scratch / "outputs.npz") as outputs:
        return list(outputs.values())


def report_agreement(label: str, found: float, wanted: float) -> None:
    print(
        f"  {label}: {found:.4f}  {'met' if found >= wanted else 'MISSED'} >= {wanted}", flush=True
    )


def fastembed(scratch: Path) -> None:
    folder = models.minilm_folder(scratch / "minilm")
    command = program("search", folder, "--requests", 3, "--pause", 0)
    tuned = tuned_profile(scratch, command, "tolerance=0.2", "budget=90")
    others = [
        by_hand(scratch, tuned, f"{folder}/model.onnx", make) for make in (dynamic, in_blocks)
    ]
    samples = measured(command, "ms", tuned, *others)
    report(
        "fastembed, alone / tuned", "ms", samples[ALONE], samples[tuned], 1.7 if HAS_VNNI else 1.15
    )
    before, after = (np.array(outputs_of(command, side, scratch)) for side in (ALONE, tuned))
    report_agreement("lowest cosine", (before * after).sum(1).min(), 0.98)


def transformers_js(scratch: Path) -> None:
    command = clients.node(scratch, 20)
    tuned = tuned_profile(scratch, command, "tolerance=0.2", "budget=90")
    source = f"{command[2]}/onnx/model.onnx"
    others = [by_hand(scratch, tuned, source, make) for make in (dynamic, in_blocks)]
    samples = measured(command, "ms", tuned, *others)
    report(
        "transformers.js, alone / tuned",
        "ms",
        samples[ALONE],
        samples[tuned],
        1.7 if HAS_VNNI else 1.15,
    )
    report_agreement(
        "cosine", np.dot(samples[ALONE][0]["outputs"], samples[tuned][0]["outputs"]), 0.98
    )


def ocr(scratch: Path) -> None:
    from benchmarks.programs.ocr import MODELS

    command = program("pages", "--requests", 2, "--pause", 0)
    tuned = tuned_profile(scratch, command, "tolerance=1", "budget=150")
    source = str(next(MODELS.glob("*_det_*.onnx")))
    output_of(*ORTCFG, "record", f"output={scratch}/pages", "--", *command)

    def static(source: str, target: Path) -> None:
        class Reader:
            feeds = iter(read_feeds(scratch / "pages", Model.of(source)))

            def get_next(self) -> dict | None:
                return next(self.feeds, None)

        quantization.quant_pre_process(source, target, skip_symbolic_shape=True)
        # The detector's own opset has no scale for each channel.
        onnx.save(onnx.version_converter.convert_version(onnx.load(target), 13), target)
        unsigned = quantization.QuantType.QUInt8
        quantization.quantize_static(
            target,
            target,
            Reader(),
            op_types_to_quantize=["Conv"],
            per_channel=True,
            activation_type=unsigned,
        )

    samples = measured(command, "ms", tuned, by_hand(scratch, tuned, source, static), "low_memory")
    report("rapidocr, low_memory / tuned", "ms", samples["low_memory"], samples[tuned], 1.25)
    # These six pages are not among those that it was tuned on.
    before, after = (
        "".join(outputs_of(program("letters"), side, scratch)[0]) for side in (ALONE, tuned)
    )
    same = difflib.SequenceMatcher(None, before, after, autojunk=False).ratio()
    report_agreement(f"the same, of {len(before)} characters", same, 0.99)


def decoder(scratch: Path) -> None:
    files = models.decoder_files(scratch)
    command = program("generation", *files, "--requests", 1, "--pause", 0)
    tuned = tuned_profile(scratch, command, "objective=cpu", "tolerance=0.3", "budget=180")
    others = [by_hand(scratch, tuned, files[0], make) for make in (dynamic, in_blocks)]
    samples = measured(command, "step CPU ms", tuned, *others)
    report("distilgpt2, alone / tuned", "step CPU ms", samples[ALONE], samples[tuned], 1.6)
    report("distilgpt2, alone / tuned", "peak MiB", samples[ALONE], samples[tuned], 1.4)
    before, after = (outputs_of(command, side, scratch)[0] for side in (ALONE, tuned))
    print(f"  equal next tokens, of {len(before)}: {(before == after).mean():.1%}")


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # The quantizer turns every library's log on.
    print("This CPU has VNNI." if HAS_VNNI else "This CPU has no VNNI.")
    run_chosen(fastembed, transformers_js, ocr, decoder)
