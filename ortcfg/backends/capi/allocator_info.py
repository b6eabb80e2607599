"""The process's description of CPU memory."""

from ortcfg.backends.capi.library import address, never_release, runtime, text
from ortcfg.backends.capi.table import CONSTANTS
from ortcfg.support.locks import Once

_ALLOCATOR_TYPES = {
    CONSTANTS["OrtDeviceAllocator"]: "device",
    CONSTANTS["OrtArenaAllocator"]: "arena",
}
_MEMORY_TYPES = {CONSTANTS["OrtMemTypeCPU"]: "cpu", CONSTANTS["OrtMemTypeDefault"]: "default"}


class AllocatorInfo:
    """The `OrtMemoryInfo` that describes input tensors. It is never released."""

    def __init__(self, memory_type: str = "OrtMemTypeCPU") -> None:
        ort = runtime()
        info = ort.own(
            "CreateCpuMemoryInfo", CONSTANTS["OrtDeviceAllocator"], CONSTANTS[memory_type]
        )
        self.name = text(ort.get("MemoryInfoGetName", info))
        self.allocator_type = _ALLOCATOR_TYPES[ort.get("MemoryInfoGetType", info)]
        self.memory_type = _MEMORY_TYPES[ort.get("MemoryInfoGetMemType", info)]
        self.address = address(never_release(info))

    def __repr__(self) -> str:
        return (
            f"AllocatorInfo(name={self.name!r}, allocator_type={self.allocator_type!r}, "
            f"memory_type={self.memory_type!r})"
        )


_info: Once[AllocatorInfo] = Once()
_default_memory_info: Once[AllocatorInfo] = Once()


def cpu_allocator_info() -> AllocatorInfo:
    """The process's CPU `OrtMemoryInfo`, made at first use."""
    return _info.get(AllocatorInfo)


def input_info(cpu_only: bool) -> AllocatorInfo:
    """How to describe the caller's arrays to a session, which may run on the CPU alone."""
    if cpu_only:
        return cpu_allocator_info()
    # The WebGPU plugin aborts the process when it meets a tensor of the CPU memory type.
    return _default_memory_info.get(lambda: AllocatorInfo("OrtMemTypeDefault"))
