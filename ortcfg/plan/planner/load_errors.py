"""The cure for a load that failed. The runtime's own message names only the symptom."""

import re
from collections.abc import Iterator
from pathlib import Path

from ortcfg.errors import FileError
from ortcfg.model.source import Model
from ortcfg.plan.planner.providers import remedy_for
from ortcfg.settings.areas.graph import DISABLED_OPTIMIZERS, LEVEL
from ortcfg.settings.areas.model_files import SAVED_MODEL, SAVED_WEIGHTS, WEIGHTS_FOLDER
from ortcfg.settings.values import Settings

_FROM_GIT_LFS = (
    "is a Git LFS pointer, and not the real file. Run 'git lfs pull' in its repository, or "
    "download the file itself."
)

# What people load in place of a model, by its first bytes.
_NOT_A_MODEL = {
    rb"version https://git-lfs": _FROM_GIT_LFS,
    rb"(?i)\s*<(!doctype|html|\?xml)": "is a web page. Download the raw file, and not its page.",
    rb"PK\x03\x04": "is a zip archive or a PyTorch checkpoint. Unpack it, or export it to ONNX.",
    rb"\x1f\x8b": "is compressed with gzip. Unpack it.",
    rb"\x80[\x02-\x05]": "is a Python pickle. Export the model to ONNX.",
    rb"GGUF|....TFL3|\x89HDF|....\0\0\0\0\{": "is a model in another format. Export it to ONNX.",
    rb'\s*\{\s*"': "is JSON text. Name the .onnx file.",
}

# Cures, by a pattern in the runtime's message.
_CURES = {
    r"is not a registered function/op|No opset import for domain": (
        "If a library supplies this operator, list it under custom_ops_libraries. If it is a "
        "standard one, upgrade onnxruntime."
    ),
    r"Unsupported model IR version": (
        "Upgrade onnxruntime, or export the model with a lower ir_version."
    ),
    r"under development|only \*guarantees\* support": (
        "Upgrade onnxruntime, export the model with a lower opset, or try "
        "session.allow_released_opsets_only=false."
    ),
    r"Could not find an implementation": (
        "None of the providers has this operator for these types. Add one that has to providers, "
        "upgrade onnxruntime, or export the model with other types."
    ),
    r"core[/\\]optimizer|[a-z]Fusion|InsertedPrecisionFreeCast|Transformer": (
        f"A graph optimizer failed. Lower {LEVEL}, or list the optimizer under "
        f"{DISABLED_OPTIMIZERS}."
    ),
    r"fallback to CPU EP has been explicitly disabled": (
        "Remove session.disable_cpu_ep_fallback to let the CPU run those nodes."
    ),
    r"ORT model verification failed|ORT format model version": (
        "If this is an .onnx model, set session.load_model_format=ONNX. If not, convert it again "
        "with this runtime."
    ),
}


def cures(model: Model, settings: Settings, message: str) -> list[str]:
    """Sentences that say what to do about the runtime's message."""
    try:
        found = list(_about_files(model, settings, message))
    except FileError:
        found = []
    if found:
        return found
    # The model's own path must not be mistaken for a part of the runtime's words.
    words = message.replace(str(model.path), "")
    found = [cure for pattern, cure in _CURES.items() if re.search(pattern, words)]
    if settings.get("session.strict_shape_type_inference") and "InferenceError" in words:
        found.append("Remove session.strict_shape_type_inference to let it pass with a warning.")
    if SAVED_MODEL in settings and SAVED_WEIGHTS not in settings and "serializ" in words:
        found.append(f"A model above 2 GB can be saved only with {SAVED_WEIGHTS}.")
    if "Available memory of" in words and "env.arena.max_mem" in settings:
        found.append("Raise env.arena.max_mem.")
    return found or list(_about_providers(settings))


def cures_for_source(source: str | bytes, message: str) -> list[str]:
    """The same for a model's path or bytes, opened without a profile."""
    model = Model(source if isinstance(source, bytes) else Path(source).absolute())
    return cures(model, Settings(), message)


def _about_providers(settings: Settings) -> Iterator[str]:
    """Some meet their device, or read their options, only when a model loads."""
    for provider in settings.get("providers", ()):
        if provider.options:
            yield f"Check the options of {provider.name}: {', '.join(provider.option_texts)}."
        if provider.name != "cpu":
            yield remedy_for(provider)


def _about_files(model: Model, settings: Settings, message: str) -> Iterator[str]:
    with model.content() as content:
        start = content[:64]
    for pattern, what in _NOT_A_MODEL.items():
        if re.match(pattern, start, re.DOTALL):
            yield f"This {what}"
            return
    if "protobuf parsing failed" in message.lower():
        if model.is_ort_format():
            yield "It is a .ort model. Name it so, or set session.load_model_format=ORT."
        else:
            yield "It is cut short, damaged or not an ONNX model. Download or export it again."
        return
    folder = settings.get(WEIGHTS_FOLDER)
    for name in model.weight_file_names():
        place = model.weight_files([name], folder)[-1]
        if place.is_file():
            with place.open("rb") as file:
                if file.read(64).startswith(b"version https://git-lfs"):
                    yield f"'{place}' {_FROM_GIT_LFS}"
                    return
        if model.path is None and not folder:
            yield (
                f"Its weights are in the file '{name}'. Open the model by its path, or set "
                f"{WEIGHTS_FOLDER} to that file's folder."
            )
            return
        if not place.is_file():
            yield f"Its weights file '{place}' is missing. Put it there, or set {WEIGHTS_FOLDER}."
            return
