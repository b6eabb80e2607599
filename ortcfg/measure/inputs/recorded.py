"""A recording's inputs, for a model that need not be the recorded one."""

import os
from pathlib import Path
from typing import Any

from ortcfg.errors import FileError
from ortcfg.model.interface import Port, interface_of
from ortcfg.model.source import Model
from ortcfg.recording import layout
from ortcfg.recording.kept_calls import read_sample, whole_samples
from ortcfg.recording.reader import read_recording
from ortcfg.recording.usage import ModelUse, usage_of


def recording_at(path: Path) -> Path | None:
    """The recording that this path is, or whose folder of inputs it is."""
    folder = path.parent if path.name == layout.INPUTS else path
    return folder if os.path.isfile(folder / layout.MANIFEST) else None


def recorded_inputs(folder: Path, model: Model) -> list[tuple[Path, dict[str, Any]]]:
    """The file and the inputs of each kept call of the recorded model most like this one."""
    recording = read_recording(folder)
    interface, sha256 = interface_of(model), model.sha256()

    def likeness(use: ModelUse) -> tuple[bool, bool, bool]:
        file = recording.file_of(use.setup)
        fits = interface is not None and _fits(use, interface.inputs)
        has_its_name = bool(model.path and Path(use.setup.path or "").name == model.path.name)
        return sha256 == (file.sha256 if file else use.setup.sha256), fits, has_its_name

    uses = [use for use in usage_of(recording).models if whole_samples(recording, use.signatures)]
    if not uses:
        raise FileError(
            f"The recording '{folder}' has kept no inputs. Record with keep_inputs=true."
        )
    best = [use for use in uses if likeness(use) == max(map(likeness, uses))]
    if len(best) > 1:
        raise FileError(
            f"The inputs of {' and '.join(use.name for use in best)} in '{folder}' suit the model "
            f"{model} equally. Give it the file name of the one that it stands for, or use "
            "recording= and a rule with replace."
        )
    return [
        (folder / layout.INPUTS / name, read_sample(folder, name, signature))
        for name, signature in whole_samples(recording, best[0].signatures)
    ]


def _fits(use: ModelUse, ports: list[Port]) -> bool:
    """Whether all its calls have these inputs, in shapes that they take."""
    for signature in use.signatures.values():
        shapes = {item.name: item.shape for item in signature.inputs}
        if shapes.keys() != {port.name for port in ports}:
            return False
        for name, _, fixed in ports:
            pairs = zip(fixed, shapes[name], strict=False)
            if fixed and (
                len(fixed) != len(shapes[name]) or any(a not in (None, b) for a, b in pairs)
            ):
                return False
    return True
