"""Reading the files through which Linux describes itself. Other systems have none."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from ortcfg.support.guest import ignoring


class Mount(NamedTuple):
    id: str
    device: str  # as MAJOR:MINOR
    subtree: str  # the part of the file system that is mounted
    folder: str
    kind: str
    options: list[str]


def read_lines(path: str) -> list[str]:
    with ignoring(OSError), open(path, "rb", buffering=0) as file:
        return [line for line in os.fsdecode(file.read()).split("\n") if line]
    return []


def read_words(path: str) -> list[str]:
    return " ".join(read_lines(path)).split()


def mounts(root: str = "") -> Iterator[Mount]:
    for line in read_lines(f"{root}/proc/self/mountinfo"):
        id_, _, device, subtree, folder, *_, kind, _, options = line.split(" ")
        yield Mount(id_, device, _unescaped(subtree), _unescaped(folder), kind, options.split(","))


def mount_id_of(descriptor: int) -> str:
    """The id of the mount that an open file lies on, or nothing if that is unknown."""
    words = read_words(f"/proc/self/fdinfo/{descriptor}")
    return words[words.index("mnt_id:") + 1] if "mnt_id:" in words else ""


def _unescaped(path: str) -> str:
    """The kernel writes a space, tab, line end or backslash as an octal escape."""
    if "\\" not in path:
        return path
    return re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), path)
