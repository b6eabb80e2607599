"""Whether the state of a file can vouch for its content.

It can only where every later write moves the file's change time. In an image such as squashfs that
time is whatever the image says, a network file system reports it late, and on tmpfs a write
through a mapping never moves it.
"""

import os
import time
from collections.abc import Mapping, Sequence

from ortcfg.support import dependencies
from ortcfg.support.dependencies import FileState, state_of
from ortcfg.support.guest import ignoring
from ortcfg.support.kernel_files import Mount, mount_id_of, mounts

_TRUE_CHANGE_TIMES = ("ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "zfs", "bcachefs")
_SECOND = 10**9
CLOCK_TICK = _SECOND // 50  # File times move in steps, and none is longer on those file systems.
# An overlay of different file systems numbers its layers in the highest bits of an inode.
_FIRST_INODE_OF_ANOTHER_LAYER = 2**48


def depend_on(paths: Sequence[str | os.PathLike[str]]) -> None:
    """Make the work that is under way depend on these files. Call it before reading them."""
    work = dependencies.current()
    if work is None:
        return
    new = [str(path) for path in paths if ("state", str(path)) not in work.answers]
    states = {path: state_of(path) for path in new}
    for path, state in states.items():
        dependencies.note("state", path, state)
    if work.until > time.time() and not later_writes_will_show(states):
        for path in states:
            dependencies.note(dependencies.UNVOUCHED, path, None)


def later_writes_will_show(states: Mapping[str, FileState | None]) -> bool:
    """Whether any write from now on will change these states. It waits a moment if it must."""
    present = {path: state for path, state in states.items() if state}
    if not present:
        return True
    by_id = {mount.id: mount for mount in mounts()}
    if not all(_prepare(path, state, by_id) for path, state in present.items()):
        return False
    until_next_tick = max(state[-1] for state in present.values()) + CLOCK_TICK - time.time_ns()
    if until_next_tick > CLOCK_TICK:
        return False  # The time lies in the future.
    time.sleep(max(until_next_tick, 0) / _SECOND)
    return True


def _prepare(path: str, state: FileState, mounts_by_id: Mapping[str, Mount]) -> bool:
    with ignoring(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            mount = mounts_by_id.get(mount_id_of(descriptor))
            if mount is None or not keeps_true_change_time(mount, state):
                return False
            # A write through a mapping moves the change time only if its page was clean. This
            # cleans every page, and also keeps a power cut from leaving zeros behind a record.
            with ignoring(OSError):  # A read-only file system has no fsync, and needs none.
                os.fsync(descriptor)
            return True
        finally:
            os.close(descriptor)
    return False


def keeps_true_change_time(mount: Mount, state: FileState) -> bool:
    device, inode, _, _, changed = state
    if changed % _SECOND == 0:
        return False  # A tool that builds images has written this time, or the clock is coarse.
    if mount.kind != "overlay":
        return mount.kind in _TRUE_CHANGE_TIMES
    # In an ordinary container all layers lie on the file system of the writable one. A layer of
    # another, which may be an image, shows in the device or the inode of its files.
    return (
        any(option.startswith("upperdir=") for option in mount.options)
        and mount.device == f"{os.major(device)}:{os.minor(device)}"
        and inode < _FIRST_INODE_OF_ANOTHER_LAYER
    )
