"""Warning once in a process of runtime packages that clash. The store keeps the verdict."""

import os
import sys

from ortcfg.cache import records
from ortcfg.cache.place import cache_folder
from ortcfg.support.guest import own_imports

# `ortcfg run` puts the fault that it has reported here, so that its program does not repeat it.
REPORTED_VARIABLE = "_ORTCFG_REPORTED_FAULT"

_was_checked = False


def warn_of_install_fault() -> None:
    if _was_checked:
        return
    description, message = claim_install_fault()
    if description and description != os.environ.get(REPORTED_VARIABLE):
        from ortcfg.support.log import warn_once  # The launcher is spared this import.

        warn_once(message)


def claim_install_fault() -> tuple[str, str]:
    """The fault's description and its whole message, which are empty if there is none.

    The caller reports it, so this process gives no other warning of it.
    """
    global _was_checked
    _was_checked = True
    # With the whole path in the key, each script's folder would need a record of its own.
    folders = [str(folder) for folder in sys.path if _may_hold_a_runtime(str(folder))]
    key = "install fault", sys.executable, folders
    found: tuple[str, str] = records.remembered(cache_folder(), key, _look)
    return found


def _may_hold_a_runtime(folder: str) -> bool:
    return folder.endswith("-packages") or os.path.isdir(os.path.join(folder, "onnxruntime"))


def _look() -> tuple[str, str]:
    with own_imports():
        from ortcfg.machine.runtime_packages import install_fault

    fault = install_fault()
    return (fault.description, str(fault)) if fault else ("", "")
