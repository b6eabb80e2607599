"""A profile for the official Python API. That is a second copy of the runtime, beside ours."""

import os
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from ortcfg.core.environment import switch_telemetry_off
from ortcfg.errors import LibraryError, Problem, ProfileError
from ortcfg.official.providers import provider_arguments
from ortcfg.plan.guards.machine import machine_problems
from ortcfg.plan.guards.model import written_files
from ortcfg.profiles.resolver import ProfileLike, settings_of
from ortcfg.settings.areas.graph import DENORMALS, LEVEL
from ortcfg.settings.areas.process import WORKERS
from ortcfg.settings.areas.threads import EXECUTION_MODE
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.conflicts import conflicts
from ortcfg.settings.declaration import Route
from ortcfg.settings.target import Keys, ReportLoss, Target
from ortcfg.settings.thread_counts import with_thread_counts
from ortcfg.settings.values import Settings, config_entries, enforce
from ortcfg.support.files import StrPath

_ENUMS = {LEVEL: "GraphOptimizationLevel", EXECUTION_MODE: "ExecutionMode"}


class OfficialOptions(Target):
    title = "onnxruntime.SessionOptions"
    mapped = frozenset(
        {Route.TYPED, Route.ENTRY, "free_dimensions", "custom_ops_libraries", WORKERS}
    )
    unsupported = Keys({Route.RUN_TYPED, Route.RUN_ENTRY, "providers"})


class OfficialSession(Target):
    title = "onnxruntime.InferenceSession"
    mapped = OfficialOptions.mapped | {"providers"}
    unsupported = OfficialOptions.unsupported - {"providers"}

    def fit(self, key: str, value: Any, lose: ReportLoss) -> Any:
        return value  # the session opens on this machine, so all of it can be settled here


def onnxruntime_options(
    profile: ProfileLike = None, *, allow_loss: bool = False, config_dir: StrPath | None = None
) -> Any:
    """An `onnxruntime.SessionOptions`. A setting that it cannot carry is an error."""
    return _options(_carried(OfficialOptions(), settings_of(profile, config_dir), allow_loss))


def onnxruntime_kwargs(
    profile: ProfileLike = None, *, allow_loss: bool = False, config_dir: StrPath | None = None
) -> dict[str, Any]:
    """Every argument of `onnxruntime.InferenceSession` but the model."""
    settings = _carried(OfficialSession(), settings_of(profile, config_dir), allow_loss)
    options = _options(settings)
    return {"sess_options": options, **provider_arguments(_onnxruntime(), options, settings)}


def _onnxruntime() -> Any:
    switch_telemetry_off()
    try:
        return import_module("onnxruntime")
    except ImportError as error:
        raise LibraryError(f"The onnxruntime package cannot be imported: {error}") from error


def _carried(target: Target, settings: Settings, allow_loss: bool) -> Settings:
    remedy = "Use ortcfg.Session or, to go on without it, pass allow_loss=True."
    carried, losses = target.carry(with_thread_counts(settings), remedy)
    version = _onnxruntime().__version__
    refused = [] if allow_loss else losses
    enforce([*refused, *conflicts(carried), *machine_problems(carried, version), *_risks(carried)])
    return carried


def _risks(settings: Settings) -> Iterator[Problem]:
    """What `Session` guards against by seeing the model, and by making the calls itself."""
    for key, path in dict(written_files(settings, Path())).items():
        if os.path.lexists(path):
            message = f"'{path}' exists, and may be the very model that is about to be loaded"
            yield settings.error(key, message, "Remove that file, or name another.")
    if settings.get(DENORMALS):
        message = "through the official API, this changes the calling thread's floats for good"
        yield settings.warning(DENORMALS, message, "ortcfg.Session keeps it to its own runs.")


def _options(settings: Settings) -> Any:
    ort = _onnxruntime()
    options = ort.SessionOptions()
    for key, value in settings.routed(Route.TYPED).items():
        native = CATALOGUE[key].kind.native(value)
        enum = getattr(ort, _ENUMS[key]) if key in _ENUMS else None
        setattr(options, CATALOGUE[key].attribute, enum(native) if enum else native)
    for name, text in config_entries(settings).items():
        options.add_session_config_entry(name, text)
    for name, size in settings.under("free_dimensions").items():
        options.add_free_dimension_override_by_name(name, size)
    for library in settings.get("custom_ops_libraries", ()):
        try:
            options.register_custom_ops_library(os.path.abspath(library))
        except Exception as error:  # the official API's errors share no base
            message, remedy = f"ORT refused it: {error}", "Check the path."
            raise ProfileError([settings.error("custom_ops_libraries", message, remedy)]) from None
    return options
