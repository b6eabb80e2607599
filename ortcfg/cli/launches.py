"""The stored launches. The same words, files and variables always give the same one."""

from __future__ import annotations

import sys

from ortcfg.cache import records
from ortcfg.cache.place import cache_folder
from ortcfg.launch.environment import Launch
from ortcfg.support import dependencies


def remember(launch: Launch) -> None:
    """Keep what the full command line has made of this process's `run`."""
    if read_so_far := dependencies.current():
        key, _ = split_run()
        records.write(cache_folder(), key, launch, read_so_far)


def split_run() -> tuple[object, list[str]]:
    """The key of our own words, and the command. That is empty unless this can become one."""
    words = sys.argv[1:]
    if words[:1] != ["run"] or "--" not in words or sys.platform == "win32":
        return None, []
    end = words.index("--")
    return ("launch", words[:end]), words[end + 1 :]
