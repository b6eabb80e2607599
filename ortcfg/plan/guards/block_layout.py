"""Keeping a model that was saved for one kind of CPU off another.

Level `all` rearranges convolution weights in blocks as wide as the CPU's vectors. Loaded where
the width differs, such a model gives wrong numbers and no error. So a saved one gets a stamp.
"""

from pathlib import Path

from ortcfg.errors import FOREIGN_LAYOUT, Problem, ProfileError, Source
from ortcfg.machine import processor
from ortcfg.model import wire
from ortcfg.model.description import ModelMetadata
from ortcfg.model.fields import KeyValue, ModelProto, Node
from ortcfg.model.source import Model
from ortcfg.support.files import file_errors

_STAMP = "ortcfg.block_layout"
_BLOCKED_NODE = wire.field(Node.DOMAIN, b"com.microsoft.nchwc")


def stamp(saved: Path, metadata: ModelMetadata) -> None:
    model = Model(saved)
    if _STAMP in metadata.custom_metadata_map or not saved.is_file() or model.is_ort_format():
        return
    with model.content() as content:
        if not any(content.ends_of(_BLOCKED_NODE)):
            return
    entry = wire.field(KeyValue.KEY, _STAMP.encode()) + wire.field(
        KeyValue.VALUE, processor.block_layout().encode()
    )
    with file_errors("stamp", saved), open(saved, "ab") as file:
        # Protobuf takes a field at the end as one more item of its list.
        file.write(wire.field(ModelProto.METADATA_PROPS, entry))


def require_same_layout(model: Model, metadata: ModelMetadata) -> None:
    saved_for = metadata.custom_metadata_map.get(_STAMP)
    if saved_for and saved_for != (here := processor.block_layout()):
        message = f"was optimized for {saved_for}, and would give wrong numbers on {here}"
        remedy = "Load the original model. cache.enabled keeps one optimized copy for each CPU."
        raise ProfileError(
            [Problem(message, remedy, Source(f"the model {model}"), code=FOREIGN_LAYOUT)]
        )
