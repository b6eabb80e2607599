"""Whether this process can have transparent huge pages, and whether `malloc` asks for them."""

import os
import sys
from functools import cache

from ortcfg.machine.facts import HugePages
from ortcfg.support.guest import ignoring
from ortcfg.support.kernel_files import read_lines, read_words

TUNABLES_VARIABLE = "GLIBC_TUNABLES"
TUNABLE = "glibc.malloc.hugetlb"

_FIRST_GLIBC_WITH_TUNABLE = (2, 35)


def why_unavailable() -> str | None:
    if sys.platform != "linux":
        return "only Linux has transparent huge pages"
    modes = read_words("/sys/kernel/mm/transparent_hugepage/enabled")
    if "[always]" not in modes and "[madvise]" not in modes:
        return "the kernel has transparent huge pages turned off"
    if "THP_enabled:\t0" in read_lines("/proc/self/status"):
        return "transparent huge pages are turned off for this process"
    return None


def glibc_has_tunable() -> bool:
    with ignoring(AttributeError, ValueError, OSError):  # The C library is another one.
        version = (os.confstr("CS_GNU_LIBC_VERSION") or "").removeprefix("glibc ")
        return tuple(map(int, version.split(".")[:2])) >= _FIRST_GLIBC_WITH_TUNABLE
    return False


@cache
def tunable_at_start() -> str | None:
    """The tunable's value when the process started, which is the only time that glibc reads it."""
    environment = "\n".join(read_lines("/proc/self/environ"))
    # Some versions of glibc overwrite the colons between tunables with NULs as they read them.
    for item in reversed(environment.replace(":", "\0").split("\0")):
        name, _, value = item.removeprefix(f"{TUNABLES_VARIABLE}=").partition("=")
        if name == TUNABLE:
            return value
    return None


def huge_pages_here() -> HugePages:
    return HugePages(why_unavailable(), tunable_at_start(), glibc_has_tunable())
