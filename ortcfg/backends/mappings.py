"""The memory mappings of a cache entry's weights, on Linux.

The runtime makes one for each weight, and a process may have only so many. It also reads each
weight at the load, even one that a prepacked form then replaces. Those pages would stay resident.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from ortcfg.plan.facts import Refusal, Refused
from ortcfg.plan.plan import PlannedEntry
from ortcfg.support.guest import own_imports
from ortcfg.support.kernel_files import read_lines, read_words
from ortcfg.support.locks import Lock

_MADV_DONTNEED = 4

# For each load that is under way, whether no other has overlapped with it.
_is_alone: dict[object, bool] = {}
_changing = Lock()


@contextmanager
def mapping_entry(entry: PlannedEntry) -> Iterator[None]:
    """The block opens this entry. Its session must outlive the block."""
    if not entry.mapped_weights:
        yield
        return
    load = object()
    with _changing:
        is_alone = not _is_alone
        _is_alone.update(dict.fromkeys([*_is_alone, load], is_alone))
    try:
        before = read_lines("/proc/self/maps")
        _require_room(len(before) + entry.mapped_weights)
        yield
        after = read_lines("/proc/self/maps") if entry.replaced else []
        # Another load's mappings could be gone, and their addresses in other use, at any moment.
        if after and _is_alone[load]:
            _give_back_replaced(entry, set(after) - set(before))
    finally:
        with _changing:
            del _is_alone[load]


def _require_room(mappings: int) -> None:
    """Half of the limit is left to the program, which alone would not come near it."""
    for limit in read_words("/proc/sys/vm/max_map_count"):
        if mappings > int(limit) // 2:
            reason = "the process has used half of the memory mappings that vm.max_map_count allows"
            raise Refused(Refusal("cache", reason))


def _give_back_replaced(entry: PlannedEntry, new_mappings: set[str]) -> None:
    """The pages stay in the system's file cache, and return if they are ever read."""
    with own_imports():
        import ctypes  # NumPy has loaded it already.

    madvise, page = ctypes.CDLL(None).madvise, os.sysconf("SC_PAGE_SIZE")
    madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    folder = os.path.dirname(entry.path)
    # A weight's mapping starts at the page that holds its first byte.
    weights = {
        (os.path.realpath(os.path.join(folder, name)), start // page * page): (start, end)
        for name, start, end in entry.replaced
    }
    for line in new_mappings:
        addresses, _, offset, *_, path = line.split(maxsplit=5)
        low, high = (int(address, 16) for address in addresses.split("-"))
        if weight := weights.get((path, int(offset, 16))):
            origin = low - int(offset, 16)
            first, last = -(-weight[0] // page) * page, weight[1] // page * page
            if first < last and origin + last <= high:
                madvise(origin + first, last - first, _MADV_DONTNEED)
