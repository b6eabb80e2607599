"""What Windows says about the CPUs of this process's processor group, which has 64 at most."""

import ctypes
from typing import Any

_CORE = 0  # RelationProcessorCore


class _ProcessorInformation(ctypes.Structure):
    """SYSTEM_LOGICAL_PROCESSOR_INFORMATION"""

    _fields_ = (
        ("mask", ctypes.c_size_t),
        ("relationship", ctypes.c_int),
        ("details", ctypes.c_uint64 * 2),
    )


def affinity() -> set[int]:
    """The CPUs in the affinity mask. There are none if the process spans several groups."""
    this_process = ctypes.c_void_p(-1)
    own, system = ctypes.c_size_t(), ctypes.c_size_t()
    _kernel32().GetProcessAffinityMask(this_process, ctypes.byref(own), ctypes.byref(system))
    return _cpus_in(own.value)


def cores() -> list[set[int]]:
    """The CPUs of each physical core."""
    describe = _kernel32().GetLogicalProcessorInformation
    size = ctypes.c_uint32()
    describe(None, ctypes.byref(size))  # This call only gives the size.
    records = (_ProcessorInformation * (size.value // ctypes.sizeof(_ProcessorInformation)))()
    if not describe(records, ctypes.byref(size)):
        return []
    return [_cpus_in(record.mask) for record in records if record.relationship == _CORE]


def _kernel32() -> Any:
    # `ctypes.windll` is shared, and another library may have declared other argument types there.
    return ctypes.WinDLL("kernel32")  # type: ignore[attr-defined]


def _cpus_in(mask: int) -> set[int]:
    return {cpu for cpu in range(mask.bit_length()) if mask & (1 << cpu)}
