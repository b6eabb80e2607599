"""Reading the files through which Linux describes itself. Other systems have none."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path("/")


class Mount(NamedTuple):
    device: str  # as MAJOR:MINOR
    subtree: str  # the part of the file system that is mounted
    folder: str
    kind: str
    options: list[str]


def read_lines(path: Path) -> list[str]:
    try:
        with open(path, "rb", buffering=0) as file:
            return [line for line in os.fsdecode(file.read()).split("\n") if line]
    except OSError:
        return []


def read_words(path: Path) -> list[str]:
    return " ".join(read_lines(path)).split()


def mounts(root: Path = ROOT) -> Iterator[Mount]:
    for line in read_lines(root / "proc/self/mountinfo"):
        _, _, device, subtree, folder, *_, kind, _, options = line.split(" ")
        yield Mount(device, _unescaped(subtree), _unescaped(folder), kind, options.split(","))


def _unescaped(path: str) -> str:
    """The kernel writes a space, tab, line end or backslash as an octal escape."""
    if "\\" not in path:
        return path
    return re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), path)


def is_in_memory(device: int) -> bool:
    """Whether the files on this device (an `st_dev`) are never written to a disk."""
    return any(
        mount.kind in ("tmpfs", "ramfs")
        and mount.device == f"{os.major(device)}:{os.minor(device)}"
        for mount in mounts()
    )
