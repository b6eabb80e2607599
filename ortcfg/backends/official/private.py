"""All that ortcfg assumes about the private parts of the official API.

test_official_private.py pins each assumption, on the oldest and the newest runtime.

A Python session holds a native one. One method makes that, from the attributes `_model_path`,
`_model_bytes` and `_sess_options`. The constructor, `set_providers` and the fallback to another
provider all go through it.
"""

import inspect
import os
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from ortcfg.backends.official.package import onnxruntime
from ortcfg.model.description import Description, ModelMetadata, NodeArg
from ortcfg.support.guest import own_imports

OPEN_METHOD = "_create_inference_session"

# The native session's methods that run it, and the position of the run options in each.
RUN_METHODS = {
    "run": -1,
    "run_async": -1,
    "run_with_iobinding": -1,
    "run_with_ort_values": -1,
    "run_with_ortvaluevector": 0,
}


class OpenArguments(NamedTuple):
    """Those of the method that opens."""

    providers: Any
    provider_options: Any
    disabled_optimizers: Any = None


_ON_THE_CPU = OpenArguments(None, None)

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


def attributes_of(session: Any) -> dict[str, Any]:
    """A subclass may have its own `__getattribute__` or `__setattr__`, which must not run."""
    attributes: dict[str, Any] = object.__getattribute__(session, "__dict__")
    return attributes


def given_model(session: Any) -> str | bytes:
    attributes = attributes_of(session)
    model: str | bytes = attributes["_model_path"] or attributes["_model_bytes"]
    return model


def given_options(session: Any) -> Any:
    return attributes_of(session)["_sess_options_initial"]


def native_of(session: Any) -> Any:
    return attributes_of(session)["_sess"]


def disable_fallback(session: Any) -> None:
    attributes_of(session)["_enable_fallback"] = False


def is_new(session: Any, arguments: OpenArguments) -> bool:
    """Whether the constructor is making its first try. Some subclasses call it again later."""
    # `set_providers` blanks the list of providers before it opens again.
    is_reopening = attributes_of(session).get("_providers", ()) is None
    return not is_reopening and not is_fallback(session, arguments)


def is_fallback(session: Any, arguments: OpenArguments) -> bool:
    """Whether the official API is opening again by itself, because a provider failed."""
    return arguments.providers is attributes_of(session).get("_fallback_providers", object())


def open_with(
    session: Any,
    method: OpenMethod,
    arguments: OpenArguments,
    options: Any,
    other_model: str | None = None,
) -> None:
    """Have the official method open with these options, and with another model if one is given.

    The session goes on naming the program's own model.
    """
    attributes = attributes_of(session)
    own_model = {name: attributes[name] for name in ("_model_path", "_model_bytes")}
    try:
        attributes["_sess_options"] = options
        if other_model:
            attributes.update(_model_path=other_model, _model_bytes=None)
        method(session, *arguments)
    finally:
        attributes.update(own_model)


def show_options(session: Any, options: Any) -> None:
    """Make `get_session_options()` return these."""
    attributes_of(session)["_sess_options"] = options


def show_description(session: Any, description: Any) -> None:
    """Make the getters answer as the source model would, where its optimized form differs."""
    names = "_inputs_meta", "_outputs_meta", "_overridable_initializers", "_model_meta"
    own = describe_native(native_of(session))
    for name, wanted, found in zip(names, Description.from_data(description), own, strict=True):
        if wanted != found:
            attributes_of(session)[name] = wanted


def describe_native(native: Any) -> Description:
    inputs, outputs, initializers = (
        [NodeArg(node.name, node.type, node.shape) for node in nodes]
        for nodes in (native.inputs_meta, native.outputs_meta, native.overridable_initializers)
    )
    metadata = ModelMetadata(*(getattr(native.model_meta, name) for name in ModelMetadata._fields))
    return Description(inputs, outputs, initializers, metadata)


def new_native(model: str | bytes, options: Any, arguments: OpenArguments = _ON_THE_CPU) -> Any:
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
    native = _load(tiny_model(), options)
    if options.enable_profiling and os.path.isfile(trace := native.end_profiling()):
        os.remove(trace)
    return native.session_options


def tiny_model(dimension_name: str | None = None) -> bytes:
    """`y = Relu(x)`, which any provider loads."""
    with own_imports():
        from ortcfg.model import tiny  # Imported late: a warm start is spared it.

    return tiny.relu(dimension_name)


def _load(model: str | bytes, options: Any) -> Any:
    is_path, read_config_from_model = isinstance(model, str), False
    return native_module().InferenceSession(options, model, is_path, read_config_from_model)
