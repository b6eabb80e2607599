"""A model as its caller gave it, and the few facts that must be read from its bytes."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ortcfg.errors import ArgumentError, FileError
from ortcfg.model import wire
from ortcfg.model.content import Content
from ortcfg.model.fields import (
    Dimension,
    Graph,
    KeyValue,
    ModelProto,
    Shape,
    TensorType,
    Type,
    ValueInfo,
)
from ortcfg.support import dependencies
from ortcfg.support.file_changes import depend_on
from ortcfg.support.files import StrPath, file_errors
from ortcfg.support.guest import own_imports

ModelLike = StrPath | bytes | bytearray | memoryview

_PATH_TO_DIMENSION_NAMES = (
    ModelProto.GRAPH,
    Graph.INPUT,
    ValueInfo.TYPE,
    Type.TENSOR,
    TensorType.SHAPE,
    Shape.DIMENSION,
    Dimension.NAME,
)
# In a tensor's external_data, these bytes come just before the name of its file.
_BEFORE_FILE_NAME = wire.field(KeyValue.KEY, b"location") + wire.sized_tag(KeyValue.VALUE)


class Model(NamedTuple):
    source: Path | bytes  # A path is absolute.
    as_given: str | None = None  # the path as the caller wrote it

    @classmethod
    def of(cls, model: ModelLike) -> "Model":
        if isinstance(model, bytes | bytearray | memoryview):
            return cls(bytes(model))
        if not isinstance(model, str | os.PathLike) or "\0" in os.fspath(model):
            raise ArgumentError(f"A model is a path or bytes, not {model!r:.80}.")
        with file_errors("read the model", model), open(model, "rb") as file:
            if not file.read(1):
                raise FileError(f"The model '{model}' is empty.")
        return cls(Path(model).absolute(), os.fspath(model))

    def __str__(self) -> str:
        return f"'{self.path}'" if self.path else "given as bytes"

    @property
    def path(self) -> Path | None:
        return self.source if isinstance(self.source, Path) else None

    @contextmanager
    def content(self) -> Iterator[Content]:
        if isinstance(self.source, bytes):
            dependencies.note(dependencies.MODEL_BYTES, "", None)
            yield Content(io.BytesIO(self.source))
            return
        depend_on([self.source])
        with file_errors("read the model", self.source), open(self.source, "rb") as file:
            yield Content(file)

    def sha256(self) -> str:
        return _sha256_of([self])

    def weights_sha256(self) -> str | None:
        """The hash of the external files' bytes, in the order of their names, if it has any."""
        named = self.weight_files(self.weight_file_names())
        depend_on(named)
        files = [Model(path) for path in named if os.path.isfile(path)]
        return _sha256_of(files) if files else None

    def is_ort_format(self) -> bool:
        with self.content() as content:
            return content[4:8] == b"ORTM"

    def dimension_names(self) -> set[str] | None:
        """The named dimensions of the inputs, or None if this is not an ONNX protobuf."""
        with self.content() as content:
            try:
                return {
                    os.fsdecode(name) for name in wire.select(content, _PATH_TO_DIMENSION_NAMES)
                }
            except wire.Malformed:
                return None

    def weight_file_names(self) -> list[str]:
        """Every file that a tensor refers to, in any subgraph, attribute or function.

        Searching for the entry's bytes finds them at any depth without a parse. A chance
        match only adds a name to look at.
        """
        with self.content() as content:
            names = {wire.short_text_at(content, at) for at in content.ends_of(_BEFORE_FILE_NAME)}
        return sorted(names - {""})

    def weight_files(self, names: list[str], folder: str | None = None) -> list[Path]:
        """Where the runtime may look for those files. `folder` is the setting that moves them."""
        if not names:
            return []
        folders = [self.path.parent if self.path else Path(dependencies.absolute("."))]
        if folder:
            folders.append(Path(dependencies.absolute(folder)))
        return [place / name for place in folders for name in names]


def _sha256_of(files: list[Model]) -> str:
    with own_imports():
        import hashlib  # Imported late: it loads OpenSSL, which adds 3% to a start.

    digest = hashlib.sha256()
    for file in files:
        with file.content() as content:
            for chunk in content.chunks():
                digest.update(chunk)
    return digest.hexdigest()
