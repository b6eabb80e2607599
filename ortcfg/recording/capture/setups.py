"""Describing a session that has just been opened."""

import hashlib
import os
import sys
from collections.abc import Sequence
from types import FrameType
from typing import Any

from ortcfg.backends.report import REPORT_ATTRIBUTE
from ortcfg.recording.layout import Setup
from ortcfg.support.callers import calling_modules
from ortcfg.support.guest import raise_if_the_programs

_NOT_OPENERS = ("ortcfg", "onnxruntime")


def setup_of(session: Any, source: Any, providers: Sequence[str], names_profile: bool) -> Setup:
    """The setup of any kind of session, without the program's own options.

    Args:
        session: The session. Whoever opened it must still be on the stack.
        source: The model's path or bytes.
        providers: Those that the session got.
        names_profile: Whether the code chose the session's profile itself.
    """
    if isinstance(source, bytes):
        path, size, modified, sha256 = None, len(source), 0, hashlib.sha256(source).hexdigest()
    else:
        # A file is hashed once the program has ended, so that the program does not wait for it.
        path, sha256 = os.path.abspath(source), None
        size, modified = _size_and_time(path)
    described = None
    if report := vars(session).get(REPORT_ATTRIBUTE):
        # The load's time differs for each session of one setup.
        described = {name: value for name, value in report.items() if name != "load_ms"}
    return Setup(
        path=path,
        size=size,
        modified=modified,
        sha256=sha256,
        opened_by=_opener(),
        callers=sorted(name for name in calling_modules() if not name.startswith("ortcfg.")),
        options=None,
        own_settings={},
        why_not_cached=None,
        providers=list(providers),
        described=described,
        names_profile=names_profile,
    )


def _size_and_time(path: str) -> tuple[int, int]:
    try:
        status = os.stat(path)
    except OSError as error:  # Another thread or process has removed it already.
        raise_if_the_programs(error)
        return 0, 0
    return status.st_size, status.st_mtime_ns


def _opener() -> str:
    """The nearest module on the stack that is neither ours nor the runtime's."""
    frame: FrameType | None = sys._getframe()
    while frame:
        spec = frame.f_globals.get("__spec__")
        name = str(getattr(spec, "name", None) or frame.f_globals.get("__name__", ""))
        if name and name.partition(".")[0] not in _NOT_OPENERS:
            # A worker that multiprocessing has spawned knows the script under another name.
            return "__main__" if name == "__mp_main__" else name
        frame = frame.f_back
    return "__main__"
