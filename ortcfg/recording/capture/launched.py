"""The start of a program below `ortcfg record`, once it has imported a kind of session."""

import os
from importlib import import_module

from ortcfg.recording.capture.recorder import recorder_for
from ortcfg.recording.environment import destination
from ortcfg.support.guest import print_line, raise_if_the_programs


def record_official_sessions() -> None:
    _record_with("official_api")


def record_own_sessions() -> None:
    _record_with("own_session")


def _record_with(wrappers: str) -> None:
    """`wrappers` names the module beside this one that wraps one kind of session."""
    try:
        if to := destination():
            import_module(f"ortcfg.recording.capture.{wrappers}").wrap(recorder_for(to))
    except Exception as error:  # Whatever is wrong, the program must go on.
        raise_if_the_programs(error)
        print_line(f"Process {os.getpid()} goes on without being recorded: {error!r}.")
