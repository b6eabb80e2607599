"""Limits that Linux control groups, version 1 or 2, put on this process."""

from collections.abc import Iterator
from functools import cache

from ortcfg.support.kernel_files import Mount, mounts, read_lines, read_words


def _folders(controller: str, root: str) -> Iterator[str]:
    """This process's groups for a controller, and their ancestors: each one's limit holds."""
    groups = {}
    for line in read_lines(f"{root}/proc/self/cgroup"):
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = group
    for mount in _cgroup_mounts(root):
        if mount.kind in groups and (mount.kind == "cgroup2" or controller in mount.options):
            # A container sees only its own subtree, mounted at the top.
            own, subtree = _parts(groups[mount.kind]), _parts(mount.subtree)
            below = own[len(subtree) :] if own[: len(subtree)] == subtree else []
            for depth in range(len(below) + 1):
                yield "/".join([root + mount.folder, *below[:depth]])


@cache  # A process may be moved to another group, but the groups stay mounted where they are.
def _cgroup_mounts(root: str) -> list[Mount]:
    return [mount for mount in mounts(root) if mount.kind.startswith("cgroup")]


def _parts(path: str) -> list[str]:
    return [part for part in path.split("/") if part]


def cpu_quota(root: str = "") -> float | None:
    """How many CPUs' worth of time this process may use, if that is limited."""
    quotas = []
    for folder in _folders("cpu", root):
        words = read_words(f"{folder}/cpu.max") or [
            *read_words(f"{folder}/cpu.cfs_quota_us"),
            *read_words(f"{folder}/cpu.cfs_period_us"),
        ]
        if len(words) == 2 and words[0].isdigit():
            quotas.append(int(words[0]) / int(words[1]))
    return min(quotas, default=None)


def spare_tasks(root: str = "") -> int | None:
    """How many more threads this process may start, if that is limited."""
    spare = []
    for folder in _folders("pids", root):
        words = read_words(f"{folder}/pids.max") + read_words(f"{folder}/pids.current")
        if len(words) == 2 and words[0].isdigit():
            spare.append(int(words[0]) - int(words[1]))
    return min(spare, default=None)
