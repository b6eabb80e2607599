"""Keeping a model that was saved for one kind of CPU off another.

Level `all` rearranges convolution weights in blocks as wide as the CPU's vectors. Loaded where
the width differs, such a model gives wrong numbers and no error. So a saved one gets a stamp.
"""

from pathlib import Path

from ortcfg.model import wire
from ortcfg.model.description import ModelMetadata
from ortcfg.model.fields import KeyValue, ModelProto, Node
from ortcfg.model.source import Model
from ortcfg.plan.plan import LAYOUT_STAMP
from ortcfg.support.files import file_errors

_BLOCKED_NODE = wire.field(Node.DOMAIN, b"com.microsoft.nchwc")


def stamp(saved: Path, metadata: ModelMetadata, layout: str) -> None:
    model = Model(saved)
    if LAYOUT_STAMP in metadata.custom_metadata_map or model.is_ort_format():
        return
    with model.content() as content:
        if not any(content.ends_of(_BLOCKED_NODE)):
            return
    entry = wire.field(KeyValue.KEY, LAYOUT_STAMP.encode()) + wire.field(
        KeyValue.VALUE, layout.encode()
    )
    with file_errors("stamp", saved), open(saved, "ab") as file:
        # Protobuf takes a field at the end as one more item of its list.
        file.write(wire.field(ModelProto.METADATA_PROPS, entry))
