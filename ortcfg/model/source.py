"""A model as its caller gave it, and the few facts that must be read from its bytes."""

import mmap
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ortcfg.errors import ArgumentError, FileError
from ortcfg.model import wire
from ortcfg.support.files import StrPath, file_errors

ModelLike = StrPath | bytes | bytearray | memoryview

# ModelProto.graph, GraphProto.input, ValueInfoProto.type, and on to Dimension.dim_param.
_DIMENSION_NAME = (7, 11, 2, 1, 2, 1, 2)
# The entry of a tensor's external_data that names its file, up to the name's length.
_LOCATION = wire.field(1, b"location") + b"\x12"


class Model(NamedTuple):
    source: Path | bytes

    @classmethod
    def of(cls, model: ModelLike) -> "Model":
        if isinstance(model, bytes | bytearray | memoryview):
            return cls(bytes(model))
        if not isinstance(model, str | os.PathLike) or "\0" in os.fspath(model):
            raise ArgumentError(f"A model is a path or bytes, not {model!r:.80}.")
        with file_errors("read the model", model), open(model, "rb") as file:
            if not file.read(1):
                raise FileError(f"The model '{model}' is empty.")
        return cls(Path(model).absolute())

    def __str__(self) -> str:
        return f"'{self.path}'" if self.path else "given as bytes"

    @property
    def path(self) -> Path | None:
        return self.source if isinstance(self.source, Path) else None

    @contextmanager
    def content(self) -> Iterator[wire.Buffer]:
        if isinstance(self.source, bytes):
            yield self.source
            return
        with (
            file_errors("read the model", self.source),
            open(self.source, "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped,
        ):
            yield mapped

    def sha256(self) -> str:
        import hashlib  # most starts do without it

        with self.content() as content:
            return hashlib.sha256(content).hexdigest()

    def is_ort_format(self) -> bool:
        with self.content() as content:
            return content[4:8] == b"ORTM"

    def dimension_names(self) -> set[str] | None:
        """The named dimensions of the inputs, or None if this is not an ONNX protobuf."""
        with self.content() as content:
            try:
                return {os.fsdecode(name) for name in wire.select(content, _DIMENSION_NAME)}
            except wire.Malformed:
                return None

    def weight_file_names(self) -> list[str]:
        """Every file that a tensor refers to, in any subgraph, attribute or function.

        Searching for the entry's bytes finds them at any depth without a parse. A chance
        match only adds a name to look at.
        """
        names = set()
        with self.content() as content:
            for match in re.finditer(re.escape(_LOCATION), content):
                names.add(wire.short_text_at(content, match.end()))
        return sorted(names - {""})

    def weight_files(self, names: list[str], folder: str | None = None) -> list[Path]:
        """Where the runtime may look for those files. `folder` is the setting that moves them."""
        folders = [
            self.path.parent if self.path else Path.cwd(),
            *([Path(folder)] if folder else []),
        ]
        return [place.absolute() / name for place in folders for name in names]
