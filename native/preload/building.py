"""Building the preloaded library, under each name by which glibc's loader may look for it."""

import os
import platform
import runpy
import shlex
import shutil
import struct
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

FOLDER = Path(__file__).parent
SOURCES = sorted(FOLDER.glob("*.c"))

# For each processor: what $PLATFORM may be in a 64-bit process and in a 32-bit one, and the
# machine and flags in a 32-bit library's header.
_PLATFORMS = {
    "x86_64": ("x86_64 haswell xeon_phi", "i586 i686", 3, 0),
    "aarch64": ("aarch64", "v7l v8l", 40, 0x05000000),
}
# There, the functions for threads are in a library of their own.
_BEFORE_GLIBC_2_34 = ["-Wl,--no-as-needed", "-l:libpthread.so.0", "-Wl,--as-needed"]


def can_be_built() -> bool:
    is_glibc = sys.platform == "linux" and platform.libc_ver()[0] == "glibc"
    return is_glibc and platform.machine() in _PLATFORMS and sys.maxsize > 2**32


def file_names() -> list[str]:
    wide, narrow, *_ = _PLATFORMS[platform.machine()]
    return [f"libortcfg-{name}.so" for name in f"{wide} {narrow}".split()]


def compile_sources(scratch: Path, output: Path, flags: Sequence[str]) -> None:
    slots = runpy.run_path(str(FOLDER / "slots.py"))
    scratch.mkdir(parents=True, exist_ok=True)
    (scratch / "ortcfg_api.h").write_text(slots["declarations"](), "utf-8")
    (scratch / "ortcfg_tables.h").write_text(slots["tables"](), "utf-8")
    compiler = shlex.split(os.environ.get("CC", "cc"))
    common = "-std=gnu11 -Wall -Wextra -fPIC -fvisibility=hidden -pthread".split()
    words = [*compiler, *common, f"-I{scratch}", f"-I{FOLDER}", *map(str, SOURCES), *flags]
    subprocess.run([*words, "-o", output], check=True)


def build(scratch: Path, target: Path) -> None:
    """A wheel cannot hold links, so each name gets a copy."""
    wide, _, machine, machine_flags = _PLATFORMS[platform.machine()]
    compile_sources(scratch, scratch / "library.so", ["-shared", "-O2", "-s", *_BEFORE_GLIBC_2_34])
    target.mkdir(parents=True, exist_ok=True)
    for position, name in enumerate(file_names()):
        # A process that has the old file loaded must not see it change.
        (target / name).unlink(missing_ok=True)
        if position < len(wide.split()):
            shutil.copy(scratch / "library.so", target / name)
        else:
            (target / name).write_bytes(_empty_32_bit_library(machine, machine_flags))


def _empty_32_bit_library(machine: int, flags: int) -> bytes:
    """Without one, the loader of a 32-bit child would complain. No compiler need make it."""
    header_size, segment_size = 52, 32
    dynamic_at = header_size + 3 * segment_size
    tables_at = dynamic_at + 6 * 8
    size = tables_at + 32  # Zeros are an empty hash table, symbol table and string table alike.
    identity = b"\x7fELF\x01\x01\x01".ljust(16, b"\0")
    shared_object, loaded, dynamic, stack, read_write = 3, 1, 2, 0x6474E551, 6
    hash_table, strings, symbols, strings_size, symbol_size = 4, 5, 6, 10, 11
    return b"".join(
        [
            identity + struct.pack("<HH5I", shared_object, machine, 1, 0, header_size, 0, flags),
            struct.pack("<6H", header_size, segment_size, 3, 40, 0, 0),
            struct.pack("<8I", loaded, 0, 0, 0, size, size, read_write, 0x10000),
            struct.pack("<8I", dynamic, *[dynamic_at] * 3, 48, 48, read_write, 4),
            struct.pack("<8I", stack, 0, 0, 0, 0, 0, read_write, 16),
            struct.pack("<6I", hash_table, tables_at, strings, tables_at, symbols, tables_at),
            struct.pack("<6I", strings_size, 1, symbol_size, 16, 0, 0),
            bytes(32),
        ]
    )
