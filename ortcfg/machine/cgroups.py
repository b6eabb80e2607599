"""Limits that Linux control groups, version 1 or 2, put on this process."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from ortcfg.support.kernel_files import ROOT, mounts, read_lines, read_words


def _folders(controller: str, root: Path) -> Iterator[Path]:
    """This process's groups for a controller, and their ancestors: each one's limit holds."""
    groups = {}
    for line in read_lines(root / "proc/self/cgroup"):
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = PurePosixPath(group)
    for mount in mounts(root):
        if mount.kind in groups and (mount.kind == "cgroup2" or controller in mount.options):
            # A container sees only its own subtree, mounted at the top.
            group_path, top = groups[mount.kind], root / mount.folder.lstrip("/")
            inside = group_path.is_relative_to(mount.subtree)
            below = group_path.relative_to(mount.subtree) if inside else PurePosixPath()
            yield from (top / folder for folder in (below, *below.parents))


def cpu_quota(root: Path = ROOT) -> float | None:
    """How many CPUs' worth of time this process may use, if that is limited."""
    quotas = []
    for folder in _folders("cpu", root):
        words = read_words(folder / "cpu.max") or [
            *read_words(folder / "cpu.cfs_quota_us"),
            *read_words(folder / "cpu.cfs_period_us"),
        ]
        if len(words) == 2 and words[0].isdigit():
            quotas.append(int(words[0]) / int(words[1]))
    return min(quotas, default=None)


def spare_tasks(root: Path = ROOT) -> int | None:
    """How many more threads this process may start, if that is limited."""
    spare = []
    for folder in _folders("pids", root):
        words = read_words(folder / "pids.max") + read_words(folder / "pids.current")
        if len(words) == 2 and words[0].isdigit():
            spare.append(int(words[0]) - int(words[1]))
    return min(spare, default=None)
