"""All that ortcfg assumes about the private parts of the official API.

tests/backends/official/test_official_private.py pins each assumption, on the oldest and the newest runtime.

A Python session holds a native one. One method makes that, from the attributes `_model_path`,
`_model_bytes` and `_sess_options`. The constructor, `set_providers` and the fallback to another
provider all go through it.
"""

import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from ortcfg.backends.official.package import onnxruntime
from ortcfg.model import tiny
from ortcfg.model.description import Description, ModelMetadata, NodeArg
from ortcfg.model.source import Model
from ortcfg.support.locks import Lock

OPEN_METHOD = "_create_inference_session"

# The native session's methods that run it, and the position of the run options in each.
_RUN_METHODS = {
    "run": -1,
    "run_async": -1,
    "run_with_iobinding": -1,
    "run_with_ort_values": -1,
    "run_with_ortvaluevector": 0,
}

_swapping_native_class = Lock()


class OpenArguments(NamedTuple):
    """Those of the method that opens."""

    providers: Any
    provider_options: Any
    disabled_optimizers: Any = None


class RunMethods(NamedTuple):
    """What a profile changes about the runs of a session."""

    default_options: Any = None  # They serve every run for which the program brings none.
    has_no_workers: bool = False  # `run_async` needs one, so it gets a thread of its own.


NO_RUN_METHODS = RunMethods()

OpenMethod = Callable[..., None]


def session_class() -> Any:
    """The class itself, even where a program has bound `onnxruntime.InferenceSession` anew."""
    onnxruntime()
    return import_module("onnxruntime.capi.onnxruntime_inference_collection").InferenceSession


def open_method(cls: type) -> OpenMethod:
    """Raises if a release has changed it, so that it is left alone and not called wrongly."""
    method: OpenMethod = getattr(cls, OPEN_METHOD)
    code = inspect.unwrap(method).__code__
    if code.co_varnames[1 : code.co_argcount] != OpenArguments._fields:
        raise TypeError(f"{OPEN_METHOD} takes other arguments than ortcfg knows")
    return method


def native_module() -> Any:
    onnxruntime()
    return import_module("onnxruntime.capi._pybind_state")


def given_model(session: Any) -> str | bytes:
    model: str | bytes = session._model_path or session._model_bytes
    return model


def given_options(session: Any) -> Any:
    return session._sess_options_initial


def native_of(session: Any) -> Any:
    return session._sess


def is_new(session: Any, arguments: OpenArguments) -> bool:
    """Whether the constructor is making its first try. Some subclasses call it again later."""
    # `set_providers` blanks the list of providers before it opens again.
    is_reopening = vars(session).get("_providers", ()) is None
    return not is_reopening and not is_fallback(session, arguments)


def is_fallback(session: Any, arguments: OpenArguments) -> bool:
    """Whether the official API is opening again by itself, because a provider failed."""
    return arguments.providers is vars(session).get("_fallback_providers", object())


def open_with(
    session: Any,
    method: OpenMethod,
    arguments: OpenArguments,
    options: Any,
    other_model: Model | None = None,
    run_methods: RunMethods = NO_RUN_METHODS,
) -> None:
    """Have the official method open with these options, and with another model if one is given.

    The session goes on naming the program's own model.
    """
    own_model = session._model_path, session._model_bytes
    try:
        session._sess_options = options
        if other_model:
            session._model_path, session._model_bytes = str(other_model.path), None
        with _making_natives_with(run_methods):
            method(session, *arguments)
    finally:
        session._model_path, session._model_bytes = own_model
    if run_methods != NO_RUN_METHODS:
        session._sess.default_run_options = run_methods.default_options
        session._sess.has_no_workers = run_methods.has_no_workers


def show_options(session: Any, options: Any) -> None:
    """Make `get_session_options()` return these."""
    session._sess_options = options


def show_description(session: Any, description: Description) -> None:
    """Make the getters answer as the source model would, where its optimized form differs."""
    attributes = "_inputs_meta", "_outputs_meta", "_overridable_initializers", "_model_meta"
    own = describe_native(session._sess)
    for attribute, wanted, found in zip(attributes, description, own, strict=True):
        if wanted != found:
            setattr(session, attribute, wanted)


def describe_native(native: Any) -> Description:
    inputs, outputs, initializers = (
        [NodeArg(node.name, node.type, node.shape) for node in nodes]
        for nodes in (native.inputs_meta, native.outputs_meta, native.overridable_initializers)
    )
    metadata = ModelMetadata(*(getattr(native.model_meta, name) for name in ModelMetadata._fields))
    return Description(inputs, outputs, initializers, metadata)


def new_native(model: Model, options: Any, arguments: OpenArguments) -> Any:
    """A native session alone. No patch sees it, and it never falls back or prints."""
    native = _load(model, options)
    native.initialize_session(
        arguments.providers or [],
        arguments.provider_options or [],
        set(arguments.disabled_optimizers or ()),
    )
    return native


def copy_of_options(options: Any) -> Any:
    """Options cannot be copied, but a session keeps a copy of those that it was made with.

    It has their entries, dimensions and initializers, but not their providers.
    """
    native = _load(Model(tiny.relu()), options)
    if options.enable_profiling and os.path.isfile(trace := native.end_profiling()):
        os.remove(trace)
    return native.session_options


def _load(model: Model, options: Any) -> Any:
    is_path, read_config_from_model = model.path is not None, False
    source = str(model.path) if is_path else model.source
    return native_module().InferenceSession(options, source, is_path, read_config_from_model)


@contextmanager
def _making_natives_with(run_methods: RunMethods) -> Iterator[None]:
    """Changing the native session leaves the Python class, and every other session, as it is.

    A session that another thread opens meanwhile gets the subclass too, where it does nothing.
    """
    if run_methods == NO_RUN_METHODS:
        yield
        return
    with _swapping_native_class:
        module = native_module()
        original = module.InferenceSession
        module.InferenceSession = _subclass(original, run_methods.default_options is not None)
        try:
            yield
        finally:
            module.InferenceSession = original


@cache
def _subclass(native_class: Any, has_default_options: bool) -> type:
    """Without default options, `run` is not overridden, so a call costs nothing more."""
    methods = {"run_async": _with_own_thread(native_class.run_async)}
    if has_default_options:
        for name, position in _RUN_METHODS.items():
            methods[name] = _with_default(
                methods.get(name) or getattr(native_class, name), position
            )
    unchanged = {"default_run_options": None, "has_no_workers": False, "executor": None}
    return type(native_class.__name__, (native_class,), unchanged | methods)


def _with_default(method: Callable[..., Any], position: int) -> Callable[..., Any]:
    def run(native: Any, *given: Any) -> Any:
        arguments = list(given)
        if arguments[position] is None:
            arguments[position] = native.default_run_options
        return method(native, *arguments)

    return run


def _with_own_thread(method: Callable[..., Any]) -> Callable[..., Any]:
    def run_async(
        native: Any, names: Any, feed: Any, callback: Any, data: Any, options: Any
    ) -> Any:
        if not native.has_no_workers:
            return method(native, names, feed, callback, data, options)
        from concurrent.futures import ThreadPoolExecutor  # Imported late: few programs get here.

        def run(feed: dict[str, Any]) -> None:
            try:
                outputs, error = native.run(names, feed, options), ""
            except Exception as failure:  # The official callback gets any failure as text.
                outputs, error = [], str(failure)
            callback(outputs, data, error)

        native.executor = native.executor or ThreadPoolExecutor(1)
        native.executor.submit(run, dict(feed))
        return None

    return run_async
