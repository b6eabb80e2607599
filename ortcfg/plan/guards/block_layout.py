"""Keeping a model that was saved for one kind of CPU off another.

Level `all` rearranges convolution weights in blocks as wide as the CPU's vectors. Loaded where
the width differs, such a model gives wrong numbers and no error. So a saved one gets a stamp.
"""

from pathlib import Path

from ortcfg.errors import Problem, ProfileError, Source
from ortcfg.machine import processor
from ortcfg.model import wire
from ortcfg.model.description import ModelMetadata
from ortcfg.model.source import Model
from ortcfg.support.files import file_errors

_STAMP = "ortcfg.block_layout"
_BLOCKED_NODE = wire.field(7, b"com.microsoft.nchwc")  # NodeProto.domain


def stamp(saved: Path, metadata: ModelMetadata) -> None:
    model = Model(saved)
    if _STAMP in metadata.custom_metadata_map or not saved.is_file() or model.is_ort_format():
        return
    with model.content() as content:
        if content.find(_BLOCKED_NODE) < 0:
            return
    entry = wire.field(1, _STAMP.encode()) + wire.field(2, processor.block_layout().encode())
    with file_errors("stamp", saved), open(saved, "ab") as file:
        file.write(wire.field(14, entry))  # protobuf takes one more metadata_props at the end


def require_same_layout(model: Model, metadata: ModelMetadata) -> None:
    saved_for = metadata.custom_metadata_map.get(_STAMP)
    if saved_for and saved_for != (here := processor.block_layout()):
        message = f"was optimized for {saved_for}, and would give wrong numbers on {here}"
        remedy = "Load the original model. cache.enabled keeps one optimized copy for each CPU."
        raise ProfileError([Problem(message, remedy, Source(f"the model {model}"))])
