"""The start of every Python process below `ortcfg run` or `ortcfg record`.

Two ways lead here. `ortcfg.pth`, which setup.py installs, works whatever has become of PYTHONPATH.
`sitecustomize.py` works where ortcfg is importable without having been installed.

This imports ortcfg only once the program imports `onnxruntime`, so other processes pay next to
nothing. The interpreter may be any, so the file keeps to syntax that old versions accept.
"""

import os
import sys

import _ortcfg_import_hook as import_hook  # type: ignore[import-not-found]

_RUN_VARIABLE = "_ORTCFG_RUN"
_RECORD_VARIABLE = "_ORTCFG_RECORD"
# The launcher may belong to another installation of ortcfg.
_STARTUP_FOLDER = os.path.join(os.sep, "ortcfg", "launch", "startup")
_OLDEST_PYTHON = (3, 10)

_has_started = False


def start() -> None:
    """Watch for the runtime's import. A second call does nothing."""
    global _has_started
    # The program's own sitecustomize is then the first that Python finds.
    sys.path[:] = [entry for entry in sys.path if not str(entry).endswith(_STARTUP_FOLDER)]
    if _has_started or not (os.environ.get(_RUN_VARIABLE) or os.environ.get(_RECORD_VARIABLE)):
        return
    _has_started = True
    if os.environ.get(_RECORD_VARIABLE):
        import_hook.AfterImport("ortcfg.session.session", _record_own_sessions).install()
    if "onnxruntime" in sys.modules:  # A .pth file has imported it.
        _patch()
    else:
        _on_import.install()


def _patch() -> None:
    if os.environ.get(_RUN_VARIABLE):
        _call("ortcfg.launch.launched", "apply_profile")
    if os.environ.get(_RECORD_VARIABLE):
        _call("ortcfg.recording.capture.launched", "record_official_sessions")


def _record_own_sessions() -> None:
    _call("ortcfg.recording.capture.launched", "record_own_sessions")


def _call(module: str, name: str) -> None:
    if sys.version_info < _OLDEST_PYTHON:
        _warn("it is older than Python 3.10")
        return
    try:
        _make_importable()
        from ortcfg.support.guest import own_imports

        with own_imports():
            function = getattr(__import__(module, fromlist=[name]), name)
    except Exception as error:  # Whatever is wrong with ortcfg here, the program must go on.
        if _is_the_programs(error):
            raise
        _warn(f"it cannot import ortcfg ({error})")
    else:
        with own_imports():
            function()


def _make_importable() -> None:
    """An interpreter without ortcfg gets the launcher's package, and nothing that lies beside it.

    All that applies, plans and records there needs only the standard library and NumPy.
    """
    if "ortcfg" in sys.modules or import_hook.find_spec("ortcfg"):
        return
    from importlib.machinery import PathFinder
    from importlib.util import module_from_spec

    beside = os.path.dirname(__file__)[: -len(_STARTUP_FOLDER)]
    spec = PathFinder.find_spec("ortcfg", [beside])
    if spec and spec.loader:
        sys.modules["ortcfg"] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules["ortcfg"])


def _is_the_programs(error: Exception) -> bool:
    """A signal handler that raises during the import leaves ortcfg sound, so it can be asked."""
    try:
        from ortcfg.support.guest import is_the_programs
    except Exception:
        return False
    return is_the_programs(error)


def _warn(reason: str) -> None:
    """`sys.stderr` would keep text that it cannot write, and then change the exit status."""
    if sys.__stderr__ is None:
        return
    lacking = "the profile" if os.environ.get(_RUN_VARIABLE) else "being recorded"
    line = f"ortcfg: {sys.executable} runs without {lacking}: {reason}.\n"
    try:  # noqa: SIM105 (`contextlib` is not loaded yet.)
        os.write(2, line.encode("utf-8", "backslashreplace"))
    except OSError:
        pass


_on_import = import_hook.AfterImport("onnxruntime", _patch)
