"""Whether this process can have transparent huge pages, and whether `malloc` asks for them."""

import os
import re
import sys
from functools import cache

from ortcfg.support.kernel_files import ROOT, read_lines, read_words

TUNABLES_VARIABLE = "GLIBC_TUNABLES"
TUNABLE = "glibc.malloc.hugetlb"

_FIRST_GLIBC_WITH_TUNABLE = (2, 35)


def why_unavailable() -> str | None:
    if sys.platform != "linux":
        return "only Linux has transparent huge pages"
    modes = read_words(ROOT / "sys/kernel/mm/transparent_hugepage/enabled")
    if "[always]" not in modes and "[madvise]" not in modes:
        return "the kernel has transparent huge pages turned off"
    if "THP_enabled:\t0" in read_lines(ROOT / "proc/self/status"):
        return "transparent huge pages are turned off for this process"
    return None


def glibc_has_tunable() -> bool:
    try:
        library = os.confstr("CS_GNU_LIBC_VERSION") or ""
    except (AttributeError, ValueError, OSError):  # The C library is another one.
        return False
    version = tuple(int(number) for number in re.findall(r"\d+", library)[:2])
    return version >= _FIRST_GLIBC_WITH_TUNABLE


@cache
def tunable_at_start() -> str | None:
    """The tunable's value when the process started, which is the only time that glibc reads it."""
    environment = "\n".join(read_lines(ROOT / "proc/self/environ"))
    # Some versions of glibc overwrite the colons between tunables with NULs as they read them.
    values = re.findall(rf"(?:{TUNABLES_VARIABLE}=|[:\0]){re.escape(TUNABLE)}=(\w+)", environment)
    return values[-1] if values else None


def malloc_uses_them() -> bool:
    return tunable_at_start() not in (None, "0") and glibc_has_tunable()
