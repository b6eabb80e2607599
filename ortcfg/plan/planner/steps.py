"""Settings as the steps that apply them, for the C API and for the official one."""

from collections.abc import Iterator
from typing import Any

from ortcfg.plan.facts import Api, ProgramOptions
from ortcfg.plan.plan import REPEAT_CALL, REQUIRE_DIMENSION, SET_ATTRIBUTE, Step
from ortcfg.plan.planner.decision import profile_keys
from ortcfg.plan.planner.program import (
    ADD_DIMENSION,
    ADD_ENTRY,
    ADD_LIBRARY,
    attribute_entry,
    can_be_made_anew,
    entry_of,
    read_program,
)
from ortcfg.settings.areas.diagnostics import PROFILE_PREFIX, PROFILING
from ortcfg.settings.areas.threads import OWN_POOL
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route, Toggle, entry_name
from ortcfg.settings.values import Settings, config_entries, route_of

_LIBRARIES = "custom_ops_libraries"


def session_steps(settings: Settings, api: Api, program: ProgramOptions | None) -> tuple[Step, ...]:
    ours = settings.only(profile_keys(settings))
    if api.name == "c" and program:
        theirs = read_program(program).settings
        made = {step[1:] for key in theirs for step in _c_steps(key, theirs)}
        wanted = (step for key in settings for step in _c_steps(key, settings))
        return tuple((None, *step[1:]) if step[1:] in made else step for step in wanted)
    if api.name != "python":
        return tuple(step for key in ours for step in _c_steps(key, ours))
    if program is None:
        return tuple(_official_steps(ours))
    if program.is_listed:
        return (*_programs_steps(program, settings, ours), *_official_steps(ours))
    # These are applied to a copy of the program's options. There, a dimension cannot be fixed
    # again, and the runtime logs a warning for each entry that is set again.
    steps = [step for step in _official_steps(ours) if (step[1], *step[2]) not in program.calls]
    required = [
        (key, REQUIRE_DIMENSION, size) for key, name, size in steps if name == ADD_DIMENSION
    ]
    return (*required, *steps)


def clones_options(settings: Settings, program: ProgramOptions) -> bool:
    """Whether a C program's options are cloned, and not made anew.

    A clone keeps even what went unseen. But nothing can be taken out of it, a dimension cannot be
    fixed again, and the runtime logs a warning for each entry that is set again.
    """
    theirs = read_program(program).settings
    for key, value in theirs.items():
        if key.startswith("free_dimensions."):
            stays = settings.get(key, value) == value
        elif route_of(key) is Route.ENTRY:
            name = entry_name(key)
            stays = config_entries(settings).get(name) == config_entries(theirs)[name]
        else:
            stays = key in settings and (key != OWN_POOL or settings[key] == value)
        if not stays:
            return not can_be_made_anew(program)
    return True


def run_steps(settings: Settings, api: Api) -> tuple[Step, ...]:
    steps: list[Step] = []
    is_official = api.name == "python"
    for key in profile_keys(settings):
        spec, value = CATALOGUE[key], settings[key]
        if route_of(key) is Route.RUN_ENTRY:
            function = "add_run_config_entry" if is_official else "AddRunConfigEntry"
            steps.append((key, function, (entry_name(key), spec.kind.text(value))))
        elif route_of(key) is Route.RUN_TYPED and is_official:
            steps.append((key, SET_ATTRIBUTE, (spec.attribute, spec.kind.native(value))))
        elif route_of(key) is Route.RUN_TYPED:
            steps.append((key, str(spec.setter), (spec.kind.native(value),)))
    return tuple(steps)


def _c_steps(key: str, settings: Settings) -> Iterator[Step]:
    spec, value, route = CATALOGUE[key], settings[key], route_of(key)
    if key == PROFILING and value:
        yield key, "EnableProfiling", (settings.effective(PROFILE_PREFIX),)
    elif isinstance(spec.setter, Toggle):
        if function := spec.setter.on if value else spec.setter.off:
            yield key, function, ()
    elif route is Route.TYPED and key != PROFILE_PREFIX:
        yield key, str(spec.setter), (spec.kind.native(value),)
    elif route is Route.ENTRY:
        yield key, "AddSessionConfigEntry", (entry_name(key), spec.kind.text(value))
    elif key.startswith("free_dimensions."):
        yield key, "AddFreeDimensionOverrideByName", (key.partition(".")[2], value)
    elif key == _LIBRARIES:
        yield from ((key, "RegisterCustomOpsLibrary_V2", (library,)) for library in value)


def _official_steps(settings: Settings) -> Iterator[Step]:
    for key, value in settings.items():
        spec, route = CATALOGUE[key], route_of(key)
        if route is Route.TYPED:
            yield key, SET_ATTRIBUTE, (spec.attribute, spec.kind.native(value))
        elif route is Route.ENTRY:
            yield key, ADD_ENTRY, (entry_name(key), spec.kind.text(value))
        elif key.startswith("free_dimensions."):
            yield key, ADD_DIMENSION, (key.partition(".")[2], value)
        elif key == _LIBRARIES:
            yield from ((key, ADD_LIBRARY, (library,)) for library in value)


def _programs_steps(program: ProgramOptions, settings: Settings, ours: Settings) -> Iterator[Step]:
    """What stays of the program's options. The cache's own loads take some back, as profiling."""
    for name, value in program.attributes.items():
        entry = attribute_entry(name, value)
        if entry is None or entry.key in settings:
            yield None, SET_ATTRIBUTE, (name, value)
    for number, call in enumerate(program.calls):
        if _stays(call, settings, ours):
            yield None, REPEAT_CALL, (number,)


def _stays(call: tuple[Any, ...], settings: Settings, ours: Settings) -> bool:
    method, *arguments = call
    if method.startswith(("add_provider", "set_provider_selection")):
        return "providers" not in ours
    if method == ADD_LIBRARY:
        return not arguments or arguments[0] not in ours.get(_LIBRARIES, ())
    if method == ADD_ENTRY and arguments and arguments[0] in config_entries(ours):
        return False
    entry = entry_of(call)
    return entry is None or (entry.key in settings and entry.key not in ours)
