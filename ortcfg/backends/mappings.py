"""Linux's limit on memory mappings. The runtime makes one for each large weight of an entry."""

from ortcfg.plan.facts import Refusal, Refused
from ortcfg.plan.plan import PlannedEntry
from ortcfg.support.kernel_files import read_lines, read_words


def require_room_for_mappings(entry: PlannedEntry) -> None:
    """Half of the limit is left to the program, which alone would not come near it."""
    for limit in read_words("/proc/sys/vm/max_map_count") if entry.mapped_weights else ():
        if len(read_lines("/proc/self/maps")) + entry.mapped_weights > int(limit) // 2:
            reason = "the process has used half of the memory mappings that vm.max_map_count allows"
            raise Refused(Refusal("cache", reason))
