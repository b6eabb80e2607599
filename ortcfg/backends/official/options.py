"""A plan's steps, applied to official options. A program's own are never changed."""

from collections.abc import Iterable
from typing import Any

from ortcfg.backends.official import private
from ortcfg.backends.official.program_options import Snapshot
from ortcfg.plan.facts import Refusal, Refused
from ortcfg.plan.plan import REPEAT_CALL, REQUIRE_DIMENSION, SET_ATTRIBUTE, Step
from ortcfg.support.guest import raise_if_the_programs

_NO_PROGRAM = Snapshot({}, [])


def session_options(steps: Iterable[Step], program: Snapshot = _NO_PROGRAM) -> Any:
    if program.unlisted is None:
        return _take_steps(private.native_module().SessionOptions(), steps, program)
    return _take_steps(private.copy_of_options(program.unlisted), steps, program)


def run_options(steps: tuple[Step, ...]) -> Any:
    """None without steps, so that a call costs nothing more."""
    return _take_steps(private.native_module().RunOptions(), steps, _NO_PROGRAM) if steps else None


def _take_steps(options: Any, steps: Iterable[Step], program: Snapshot) -> Any:
    for key, function, arguments in steps:
        if function == REPEAT_CALL:
            program.calls[arguments[0]].repeat_on(options)
        elif function == REQUIRE_DIMENSION:
            _require_dimension(str(key), program.unlisted, *arguments)
        elif function == SET_ATTRIBUTE:
            name, value = arguments
            # The type of what it replaces turns a number into the official enum.
            setattr(options, name, type(getattr(options, name))(value))
        else:
            try:
                getattr(options, function)(*arguments)
            except Exception as error:  # The official API's errors share no narrower base.
                raise_if_the_programs(error)
                raise Refused(Refusal("key", f"ORT refused it: {error}", str(key))) from None
    return options


def _require_dimension(key: str, unlisted: Any, name: str, size: int) -> None:
    """A dimension that copied options fix cannot be fixed again, and only a load tells of it."""
    probe = private.copy_of_options(unlisted)
    probe.optimized_model_filepath, probe.enable_profiling = "", False
    probe.graph_optimization_level = private.native_module().GraphOptimizationLevel.ORT_ENABLE_BASIC
    [theirs] = private.new_native(private.tiny_model(name), probe).inputs_meta[0].shape
    if theirs not in (name, size):
        reason = f"the program's options fix it at {theirs}, and no patch saw them made"
        remedy = "Make the options inside ortcfg.patch, or remove the key."
        raise Refused(Refusal("key", reason, key, remedy=remedy))
