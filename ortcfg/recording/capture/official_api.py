"""Wrapping the official API's public methods in place, so that they tell the recorder.

The constructor is wrapped, and not the method that a patch wraps. So the recorder sees the
program's own model and options, whenever a patch comes or goes.
"""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

from ortcfg.backends.official import private
from ortcfg.backends.official.package import onnxruntime
from ortcfg.backends.official.private import OpenArguments
from ortcfg.backends.official.program_options import Snapshot
from ortcfg.backends.report import REPORT_ATTRIBUTE
from ortcfg.errors import StateError
from ortcfg.launch import hook
from ortcfg.model.source import Model
from ortcfg.plan.planner.program import read_program, why_program_is_not_cached
from ortcfg.profiles.chosen import handed_down
from ortcfg.profiles.naming import DEFAULT
from ortcfg.recording.capture.observations import Call, Opened, before_open, now
from ortcfg.recording.capture.recorder import Recorder
from ortcfg.recording.capture.setups import setup_of
from ortcfg.recording.capture.wrapping import record_calls, record_calls_in_place
from ortcfg.recording.stored import stored_options
from ortcfg.recording.values import Pointer, pointer_to
from ortcfg.support.guest import ignoring, raise_if_the_programs
from ortcfg.support.identity import IdentityTable

# The inputs of each I/O binding, which the official class does not give back.
_bound: IdentityTable[dict[str, Any]] = IdentityTable()


def wrap(recorder: Recorder) -> None:
    """Tell this recorder of every official session and call from now on."""
    session_class = private.session_class()
    hook.keep_history()
    _record_opens(recorder, session_class, "__init__", "opened", _constructor_arguments)
    _record_opens(recorder, session_class, "set_providers", "set_providers", _provider_arguments)
    record_calls(recorder, session_class, "run", _run)
    record_calls(recorder, session_class, "run_with_ort_values", _run_with_ort_values)
    record_calls_in_place(recorder, session_class, "run_with_iobinding", _run_with_iobinding)
    record_calls(recorder, session_class, "run_with_ortvaluevector", _run_with_ortvaluevector)
    _record_asynchronous_calls(recorder, session_class)
    binding_class = onnxruntime().IOBinding
    _after(binding_class, "bind_cpu_input", _bind_cpu_input)
    _after(binding_class, "bind_ortvalue_input", _bind_ortvalue_input)
    _after(binding_class, "bind_input", _bind_input)
    _after(binding_class, "clear_binding_inputs", lambda binding: _bound.put(binding, {}))


def _record_opens(
    recorder: Recorder, cls: type, name: str, cause: str, read: Callable[..., OpenArguments]
) -> None:
    method = getattr(cls, name)

    @wraps(method)
    def recorded(session: Any, /, *arguments: Any, **keywords: Any) -> None:
        before = before_open()
        method(session, *arguments, **keywords)
        recorder.opened(before, cause, lambda: _opened(session, read(*arguments, **keywords)))

    setattr(cls, name, recorded)


# The functions that read a method's arguments have the official names for them, because a program
# may give any of them by keyword.
def _constructor_arguments(
    path_or_bytes: Any,
    sess_options: Any = None,
    providers: Any = None,
    provider_options: Any = None,
    **others: Any,
) -> OpenArguments:
    return OpenArguments(providers, provider_options, others.get("disabled_optimizers"))


def _provider_arguments(providers: Any = None, provider_options: Any = None) -> OpenArguments:
    return OpenArguments(providers, provider_options)


def _opened(session: Any, arguments: OpenArguments) -> Opened:
    # The program's subclass may have getters of its own, and its constructor has not ended yet.
    native, source = private.native_of(session), private.given_model(session)
    try:
        options = Snapshot.of(private.given_options(session))
    except StateError as error:  # They hold providers, and are older than the recorder.
        raise_if_the_programs(error)
        options = Snapshot({}, [], unlisted=private.given_options(session))
    model = Model(source if isinstance(source, bytes) else Path(source).absolute())
    program = options.as_facts(arguments)
    setup = setup_of(session, source, native.get_providers(), _names_profile(session))._replace(
        options=stored_options(program),
        own_settings=read_program(program).settings.plain(),
        why_not_cached=why_program_is_not_cached(program, model),
    )
    inputs = [*native.inputs_meta, *native.overridable_initializers]
    return Opened(native, setup, source, inputs, native.outputs_meta, onnxruntime().__version__)


def _names_profile(session: Any) -> bool:
    """Whether the program chose the profile, with `patch` or `ortcfg.InferenceSession`."""
    report, outer = vars(session).get(REPORT_ATTRIBUTE), handed_down()
    return bool(report and report["profile"] != (outer.name if outer else DEFAULT))


def _run(session: Any, output_names: Any, input_feed: Any, run_options: Any = None) -> Call:
    return Call(private.native_of(session), "run", input_feed, output_names, run_options)


def _run_with_ort_values(
    session: Any, output_names: Any, input_dict_ort_values: Any, run_options: Any = None
) -> Call:
    call = _run(session, output_names, input_dict_ort_values, run_options)
    return call._replace(method="run_with_ort_values")


def _run_with_iobinding(session: Any, iobinding: Any, run_options: Any = None) -> Call:
    call = _run(session, None, _bound.get(iobinding) or {}, run_options)
    return call._replace(method="run_with_iobinding")


def _run_with_ortvaluevector(
    session: Any,
    run_options: Any,
    feed_names: Any,
    feeds: Any,
    fetch_names: Any,
    fetches: Any,
    fetch_devices: Any,
) -> Call:
    feed = {name: feeds[position] for position, name in enumerate(feed_names)}
    call = _run(session, fetch_names, feed, run_options)
    return call._replace(method="run_with_ortvaluevector")


def _record_asynchronous_calls(recorder: Recorder, cls: Any) -> None:
    method = cls.run_async

    @wraps(method)
    def run_async(
        session: Any,
        output_names: Any,
        input_feed: Any,
        callback: Any,
        user_data: Any,
        run_options: Any = None,
    ) -> Any:
        # The callback must hold neither the session nor the inputs. It runs on one of the
        # session's threads, and the program may change or free the inputs before that.
        begun = recorder.beginning(
            lambda: _run(session, output_names, input_feed, run_options)._replace(
                method="run_async"
            )
        )
        started = now()

        def recorded(outputs: Any, data: Any, error: str) -> Any:
            recorder.ended(begun, started, bool(error), outputs)
            return callback(outputs, data, error)

        # The runtime refuses a callback that cannot be called, and ours would hide that.
        given = recorded if callable(callback) else callback
        try:
            return method(session, output_names, input_feed, given, user_data, run_options)
        except Exception:
            recorder.ended(begun, started, failed=True)
            raise

    cls.run_async = run_async


def _after(cls: type, name: str, note: Callable[..., object]) -> None:
    method = getattr(cls, name)

    @wraps(method)
    def noted(binding: Any, /, *arguments: Any, **keywords: Any) -> None:
        method(binding, *arguments, **keywords)
        # A newer runtime takes arguments that `note` does not know.
        with ignoring(TypeError, RuntimeError):
            note(binding, *arguments, **keywords)

    setattr(cls, name, noted)


def _bind(binding: Any, name: str, value: Any) -> None:
    _bound.put(binding, (_bound.get(binding) or {}) | {name: value})


def _bind_cpu_input(binding: Any, name: str, arr_on_cpu: Any) -> None:
    _bind(binding, name, arr_on_cpu)  # The official binding holds it at least as long.


def _bind_ortvalue_input(binding: Any, name: str, ortvalue: Any) -> None:
    # The official binding holds only the memory, so the object must be free to go.
    _bind(binding, name, pointer_to(ortvalue) or object())


def _bind_input(
    binding: Any,
    name: str,
    device_type: str,
    device_id: int,
    element_type: Any,
    shape: Any,
    buffer_ptr: int,
) -> None:
    _bind(binding, name, Pointer(device_type, tuple(map(int, shape)), buffer_ptr))
