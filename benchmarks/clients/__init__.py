"""Programs that call the runtime's C library, and know nothing of ortcfg.

`make clients` builds them under build/. Each function here gives the command of one.
"""

import os
import shutil
import sys
from pathlib import Path

from benchmarks import models

SOURCES = Path(__file__).parent
BUILD = SOURCES.parent.parent / "build"
_BUILT = BUILD / "clients"

# DJL, which has LangChain4j's tokenizer, would otherwise report its use and download libraries.
_DJL_OFFLINE = ["-DOPT_OUT_TRACKING=true", "-Dai.djl.offline=true"]


def tool(name: str) -> str:
    """The Makefile installs a tool from conda-forge if the one on PATH will not do."""
    return (
        shutil.which(name, path=os.pathsep.join(map(str, BUILD.glob("conda/tool-*/bin")))) or name
    )


def _built(name: str) -> str:
    if not (_BUILT / name).exists():
        raise FileNotFoundError(f"'{_BUILT / name}' is missing. Run 'make clients'.")
    return str(_BUILT / name)


def cpp(scratch: Path, requests: int) -> list[str]:
    return [_built("cpp/minilm"), models.minilm(), str(requests)]


def sigmoid(calls: int) -> list[str]:
    return [_built("cpp/sigmoid"), models.sigmoid(), str(calls)]


def node(scratch: Path, requests: int) -> list[str]:
    folder = scratch / "transformers-js" / "minilm"
    if not folder.exists():
        models.minilm_folder(folder)
        (folder / "onnx").mkdir()
        (folder / "model.onnx").rename(folder / "onnx/model.onnx")
    return [tool("node"), _built("node/minilm.js"), str(folder), str(requests)]


def java(scratch: Path, requests: int) -> list[str]:
    classes = f"{_built('java')}:{_built('java/lib')}/*"
    # DJL unpacks its tokenizer's library into this folder.
    options = [*_DJL_OFFLINE, f"-DDJL_CACHE_DIR={scratch}/djl", "-Dslf4j.internal.verbosity=ERROR"]
    return [tool("java"), *options, "-cp", classes, "MiniLm", str(requests)]


def sherpa(scratch: Path, requests: int) -> list[str]:
    model = _built("sherpa/silero_vad/data/silero_vad.onnx")
    return [sys.executable, _built("sherpa/voice_activity.py"), model, str(requests)]


def magika() -> list[str]:
    """Its runtime is linked statically."""
    return [str(Path(sys.executable).with_name("magika")), "--json", str(SOURCES / "java/pom.xml")]
