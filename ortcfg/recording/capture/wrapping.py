"""Wrapping a method that runs a model. Arguments, results and errors pass through unchanged."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from ortcfg.recording.capture.observations import Call, now
from ortcfg.recording.capture.recorder import Recorder


def record_calls(recorder: Recorder, cls: type, name: str, read: Callable[..., Call]) -> None:
    """Tell the recorder of each call of a method.

    Args:
        recorder: The recorder.
        cls: The class, which is changed in place.
        name: The method's name.
        read: Takes the method's own arguments, and describes the call.
    """
    method = getattr(cls, name)

    @wraps(method)
    def recorded(*arguments: Any, **keywords: Any) -> Any:
        started, failed, result = now(), True, None
        try:
            result = method(*arguments, **keywords)
            failed = False
            return result
        finally:
            recorder.called(started, failed, lambda: read(*arguments, **keywords), result)

    setattr(cls, name, recorded)


def record_calls_in_place(
    recorder: Recorder, cls: type, name: str, read: Callable[..., Call]
) -> None:
    """The same as `record_calls`, with the same arguments, where outputs may overwrite inputs."""
    method = getattr(cls, name)

    @wraps(method)
    def recorded(*arguments: Any, **keywords: Any) -> Any:
        begun = recorder.beginning(lambda: read(*arguments, **keywords))
        started, failed = now(), True
        try:
            result = method(*arguments, **keywords)
            failed = False
            return result
        finally:
            recorder.ended(begun, started, failed)

    setattr(cls, name, recorded)


def record_awaited_calls(
    recorder: Recorder, cls: type, name: str, read: Callable[..., Call]
) -> None:
    """The same as `record_calls`, with the same arguments, for a coroutine."""
    method = getattr(cls, name)

    @wraps(method)
    async def recorded(*arguments: Any, **keywords: Any) -> Any:
        # Other tasks may change the inputs before the call has ended.
        begun = recorder.beginning(lambda: read(*arguments, **keywords))
        started, failed, result = now(), True, None
        try:
            result = await method(*arguments, **keywords)
            failed = False
            return result
        finally:
            recorder.ended(begun, started, failed, result)

    setattr(cls, name, recorded)
