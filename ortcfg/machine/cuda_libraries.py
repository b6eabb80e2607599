"""Loading NVIDIA's libraries from where pip puts them, which the system's loader does not search.

The runtime asks for each by its name, and gets one that is loaded already.
"""

import os
import re
import sys
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

# Each comes after those that it needs.
_CUDA = ("cudart", "nvJitLink", "nvrtc", "cublasLt", "cublas", "curand", "cufft")
_OLD_FOLDERS = ["cuda_runtime", "nvjitlink", "cuda_nvrtc", "cublas", "curand", "cufft"]
_TENSORRT = ("nvinfer", "nvonnxparser")


@cache
def preload(provider: str) -> None:
    """Load what `cuda` or `tensorrt` needs. The runtime itself reports what is still missing."""
    if provider not in ("cuda", "tensorrt") or not (major := _cuda_version_of_the_runtime()):
        return
    for name in _CUDA:
        # From CUDA 13 on, all are in one folder. Before that, each has its own.
        _load("nvidia", [f"cu{major}"] if major >= 13 else _OLD_FOLDERS, name)
    _load("nvidia", ["cudnn"], "cudnn")
    if provider == "tensorrt":
        for name in _TENSORRT:
            _load("tensorrt_libs", ["."], name)


def _cuda_version_of_the_runtime() -> int | None:
    """The package's own note is read as text, because importing it loads a second runtime."""
    for folder in _folders_of("onnxruntime"):
        with suppress(OSError):
            note = (folder / "capi/build_and_package_info.py").read_text("utf-8")
            if version := re.search(r"cuda_version\W+(\d+)", note):
                return int(version[1])
    return None


def _folders_of(package: str) -> list[Path]:
    spec = find_spec(package)
    return [Path(folder) for folder in (spec and spec.submodule_search_locations) or ()]


def _load(package: str, subfolders: list[str], name: str) -> None:
    import ctypes  # Imported late: only a session on an NVIDIA GPU gets here.

    # On Windows, cuDNN does not find its own parts either, which are named like cudnn_ops64_9.
    pattern = f"{name}*.dll" if sys.platform == "win32" else f"lib{name}.so.*"
    for top in _folders_of(package):
        for subfolder in subfolders:
            for path in sorted(top.glob(f"{subfolder}/**/{pattern}")):
                if not _is_loaded(path.name):
                    with suppress(OSError):
                        ctypes.CDLL(str(path))


def _is_loaded(name: str) -> bool:
    """PyTorch may have brought its own, and two copies must not share a process."""
    import ctypes

    if sys.platform == "win32":
        return bool(ctypes.windll.kernel32.GetModuleHandleW(name))
    try:
        ctypes.CDLL(name, os.RTLD_NOLOAD)
    except OSError:
        return False
    return True
