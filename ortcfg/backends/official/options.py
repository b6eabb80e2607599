"""A plan's settings as official session and run options. A program's own are never changed."""

import os
from typing import Any

from ortcfg.backends.official.history import Call
from ortcfg.backends.official.private import (
    OpenArguments,
    copy_of_options,
    describe_native,
    native_module,
    new_native,
)
from ortcfg.backends.official.program_options import (
    ADD_ENTRY,
    ProgramOptions,
    adds_providers,
    attribute_entry,
    entry_of,
)
from ortcfg.errors import ProfileError
from ortcfg.model import tiny
from ortcfg.model.source import Model
from ortcfg.plan.program import profile_keys
from ortcfg.settings.areas.graph import LEVEL
from ortcfg.settings.areas.threads import EXECUTION_MODE
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route
from ortcfg.settings.values import Settings, config_entries

_ENUMS = {LEVEL: "GraphOptimizationLevel", EXECUTION_MODE: "ExecutionMode"}


def session_options(settings: Settings, program: ProgramOptions | None = None) -> Any:
    """New options: what stays of the program's, and then the profile's keys."""
    ours = settings.only(profile_keys(settings))
    entries = config_entries(ours)
    if program and program.untraced is not None:
        _require_free_dimensions(program.untraced, ours)
        options = copy_of_options(program.untraced)
        # The runtime logs a warning for each entry that is set again.
        held = dict(call.arguments for call in program.calls)
        entries = {name: text for name, text in entries.items() if held.get(name) != text}
    else:
        options = native_module().SessionOptions()
        if program:
            _repeat(program, options, settings, ours)
    for key, value in ours.routed(Route.TYPED).items():
        setattr(options, CATALOGUE[key].attribute, _official_value(key, value))
    for name, text in entries.items():
        options.add_session_config_entry(name, text)
    for name, size in ours.under("free_dimensions").items():
        options.add_free_dimension_override_by_name(name, size)
    for library in ours.get("custom_ops_libraries", ()):
        _register_library(options, library, ours)
    return options


def run_options(settings: Settings) -> Any:
    """None if the profile has no `run.*` key, so that a call costs nothing more."""
    ours = settings.only(profile_keys(settings))
    typed, entries = ours.routed(Route.RUN_TYPED), config_entries(ours, Route.RUN_ENTRY)
    if not typed and not entries:
        return None
    options = native_module().RunOptions()
    for key, value in typed.items():
        setattr(options, CATALOGUE[key].attribute, value)
    for name, text in entries.items():
        options.add_run_config_entry(name, text)
    return options


def _repeat(program: ProgramOptions, options: Any, settings: Settings, ours: Settings) -> None:
    for name, value in program.attributes.items():
        # A plan for one of the cache's own loads takes some keys back, such as profiling.
        entry = attribute_entry(name, value)
        if entry is None or entry.key in settings:
            setattr(options, name, value)
    for call in program.calls:
        if _stays(call, settings, ours):
            getattr(options, call.method)(*call.arguments, **call.keywords)


def _require_free_dimensions(untraced: Any, ours: Settings) -> None:
    """A dimension that copied options fix cannot be fixed again, and only a load tells of it."""
    for name, size in ours.under("free_dimensions").items():
        probe = copy_of_options(untraced)
        probe.optimized_model_filepath, probe.enable_profiling = "", False
        probe.graph_optimization_level = _official_value(LEVEL, "basic")
        native = new_native(Model(tiny.relu(name)), probe, OpenArguments(None, None))
        [theirs] = describe_native(native).inputs[0].shape
        if theirs not in (name, size):
            message = f"the program's options fix it at {theirs}, and no patch saw them made"
            remedy = "Make the options inside ortcfg.patch, or remove the key."
            raise ProfileError([ours.error(f"free_dimensions.{name}", message, remedy)])


def _stays(call: Call, settings: Settings, ours: Settings) -> bool:
    if adds_providers(call):
        return "providers" not in ours
    if call.method == "register_custom_ops_library":
        return "custom_ops_libraries" not in ours
    if call.method == ADD_ENTRY and call.arguments[0] in config_entries(ours):
        return False
    entry = entry_of(call)
    return entry is None or (entry.key in settings and entry.key not in ours)


def _official_value(key: str, value: Any) -> Any:
    native = CATALOGUE[key].kind.native(value)
    return getattr(native_module(), _ENUMS[key])(native) if key in _ENUMS else native


def _register_library(options: Any, library: str, settings: Settings) -> None:
    try:
        options.register_custom_ops_library(os.path.abspath(library))
    except Exception as error:  # The official API's errors share no narrower base.
        message, remedy = f"ORT refused it: {error}", "Check the path."
        raise ProfileError([settings.error("custom_ops_libraries", message, remedy)]) from None
