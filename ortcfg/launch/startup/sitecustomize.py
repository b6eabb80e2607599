"""Python runs this at the start of a process below `ortcfg run`, unless `ortcfg.pth` came first.

The interpreter may be any, so the file keeps to syntax that old versions accept.
"""

import sys

# They lie beside this file. Under their full names, they would need ortcfg to be importable.
import _ortcfg_import_hook  # type: ignore[import-not-found]
import _ortcfg_start  # type: ignore[import-not-found]


def _run_the_hidden_sitecustomize() -> None:
    """Python runs only the first module of this name, and the user may have another."""
    ours = sys.modules.pop("sitecustomize")
    try:
        if _ortcfg_import_hook.find_spec("sitecustomize"):
            __import__("sitecustomize")
    finally:
        sys.modules.setdefault("sitecustomize", ours)


_ortcfg_start.start()
_run_the_hidden_sitecustomize()
