"""Python runs this at the start of every process below `ortcfg run` or `ortcfg record`.

It imports ortcfg only once the program imports `onnxruntime`, so other processes pay next to
nothing. The interpreter may be any, so the file keeps to syntax that old versions accept.
"""

import os
import sys

_FOLDER = os.path.dirname(__file__)
_RUN_VARIABLE = "_ORTCFG_RUN"
_RECORD_VARIABLE = "_ORTCFG_RECORD"

# Importing the hook by its full name would import all of ortcfg first.
sys.path.insert(0, os.path.dirname(_FOLDER))
try:
    import _ortcfg_import_hook as import_hook  # type: ignore[import-not-found]
finally:
    del sys.path[0]


def _warn(reason: object) -> None:
    lacking = "the profile" if os.environ.get(_RUN_VARIABLE) else "being recorded"
    if sys.stderr is not None:
        sys.stderr.write(f"ortcfg: {sys.executable} runs without {lacking}: {reason}.\n")


def _patch() -> None:
    try:
        from ortcfg.programs.launched import start
    except Exception as error:  # Whatever is wrong with ortcfg here, the program must go on.
        _warn(f"it cannot import ortcfg ({error})")
    else:
        start()


def _record_own_sessions() -> None:
    try:
        from ortcfg.programs.launched import start_own_sessions
    except Exception as error:  # The program may have a release of ortcfg that cannot record.
        _warn(f"it cannot import the recorder ({error})")
    else:
        start_own_sessions()


def _run_the_hidden_sitecustomize() -> None:
    """Python runs only the first module of this name, and the user may have another."""
    ours = sys.modules.pop("sitecustomize")
    try:
        if import_hook.find_spec("sitecustomize"):
            __import__("sitecustomize")
    finally:
        sys.modules.setdefault("sitecustomize", ours)


def _start() -> None:
    sys.path[:] = [entry for entry in sys.path if entry != _FOLDER]
    if os.environ.get(_RECORD_VARIABLE):
        import_hook.AfterImport("ortcfg.session.session", _record_own_sessions).install()
    elif not os.environ.get(_RUN_VARIABLE):
        _run_the_hidden_sitecustomize()
        return
    hook = import_hook.AfterImport("onnxruntime", _patch)
    if "onnxruntime" in sys.modules:  # A .pth file has imported it.
        _patch()
    else:
        hook.install()
    _run_the_hidden_sitecustomize()
    # This comes last, because the user's sitecustomize may be what puts ortcfg on the path.
    if hook in sys.meta_path and not import_hook.find_spec("ortcfg"):
        hook.remove()
        _warn("it cannot import ortcfg. Install ortcfg for that interpreter")


_start()
