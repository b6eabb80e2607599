"""The start of a program below `ortcfg run` or `record`, once it has imported a runtime.

Each function imports only what it needs, because the program waits for that.
"""

import os
from importlib import import_module

from ortcfg.profiles.imposed import handed_down
from ortcfg.support.guest import print_line, raise_if_the_programs


def start() -> None:
    """Called once `onnxruntime` has been imported."""
    _apply_profile()
    _record_with("official_api")


def start_own_sessions() -> None:
    """Called once `ortcfg.Session` has been imported."""
    _record_with("own_session")


def _apply_profile() -> None:
    try:
        choice = handed_down()
    except Exception as error:  # Another release of ortcfg may have written the variable.
        raise_if_the_programs(error)
        print_line(f"This process runs without the profile, which it cannot read: {error}")
        return
    if choice:
        from ortcfg.launch import hook

        hook.wrap()


def _record_with(wrappers: str) -> None:
    """`wrappers` names the module under `recording` that wraps one kind of session."""
    try:
        from ortcfg.recording.environment import destination

        if to := destination():
            from ortcfg.recording.capture.recorder import recorder_for

            import_module(f"ortcfg.recording.capture.{wrappers}").wrap(recorder_for(to))
    except Exception as error:  # Whatever is wrong, the program must go on.
        raise_if_the_programs(error)
        print_line(f"Process {os.getpid()} goes on without being recorded: {error!r}.")
