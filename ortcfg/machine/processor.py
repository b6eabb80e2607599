"""What kind of processor this is. Optimized graphs and packed weights depend on it."""

import itertools
import os
import sys
from functools import cache
from importlib import import_module


def _architecture() -> str:
    if sys.platform == "win32":
        return os.environ.get("PROCESSOR_ARCHITECTURE", "")
    return os.uname().machine


def is_x86() -> bool:
    return _architecture().lower() in ("x86_64", "amd64", "i386", "i686", "x86")


@cache
def _kernel_view() -> dict[str, str]:
    if sys.platform != "linux":
        import platform  # Imported late: it is slow to load.

        return {"model name": platform.processor()}
    with open("/proc/cpuinfo", encoding="utf-8") as file:
        first_cpu = (line.partition(":") for line in itertools.takewhile(str.strip, file))
        return {name.strip(): value.strip() for name, _, value in first_cpu}


def _usable_features() -> list[str]:
    # NumPy asks the processor itself, as ORT does, so it also sees through an emulator.
    features = import_module("numpy._core._multiarray_umath").__cpu_features__
    return [name for name, present in features.items() if present]


def name() -> str:
    return _kernel_view().get("model name") or _architecture()


def features() -> list[str]:
    listed = _kernel_view().get("flags") or _kernel_view().get("Features", "")
    return [_architecture(), name(), *_usable_features(), *sorted(listed.split())]


def features_checksum() -> str:
    """It tells two processors of one name apart."""
    import zlib  # Imported late: no start needs it.

    return f"{zlib.crc32(' '.join(features()).encode()):08x}"


def can_saturate() -> bool:
    """Whether the runtime's products of 8-bit numbers can overflow: on x86 without VNNI."""
    return is_x86() and not {"AVX512VNNI", "avx512_vnni", "avx_vnni"} & set(features())


def block_layout(features: list[str] | None = None) -> str:
    """Names the channel blocking that level `all` bakes into convolution weights."""
    usable = _usable_features() if features is None else features
    return "AVX-512" if "AVX512F" in usable else f"plain {_architecture().lower()}"
