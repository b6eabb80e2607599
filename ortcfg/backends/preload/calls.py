"""The calls that a program has made on its `OrtSessionOptions`, in the official API's terms."""

from collections.abc import Iterable, Sequence
from typing import Any

from ortcfg.plan.facts import ProgramOptions
from ortcfg.plan.plan import CPU_PROVIDER
from ortcfg.plan.planner.program import ADD_DIMENSION, ADD_ENTRY, ADD_LIBRARY
from ortcfg.settings.areas.diagnostics import PROFILE_PREFIX, PROFILING
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route, Toggle
from ortcfg.settings.kinds import FLAG
from ortcfg.settings.providers import KNOWN_PROVIDERS, short_name

_APPEND = "SessionOptionsAppendExecutionProvider"
# These cannot be repeated on other options, and have no bearing on the optimized graph.
_HARMLESS = ("SessionOptionsSetCustom", "SetUserLoggingFunction", "SessionOptionsSetLoadCancel")
_TEXT_SETTERS = ("SetSessionLogId", "SetOptimizedModelFilePath")
# What new options have. Many bindings set every option, whether or not their user has.
_DEFAULTS = {
    "enable_cpu_mem_arena": True,
    "enable_mem_pattern": True,
    "graph_optimization_level": 99,
    "log_severity_level": -1,
    "use_per_session_threads": True,
}


def program_options(calls: Iterable[Sequence[str]], libraries: Iterable[str]) -> ProgramOptions:
    """What these calls have asked for.

    Args:
        calls: Each function's name, and then its arguments where they are plain data.
        libraries: The providers' libraries that the process has loaded, as `cuda.so`. The runtime
            exports some functions that append a provider outside its table, so they go unseen.
    """
    attributes: dict[str, Any] = {}
    official: list[tuple[Any, ...]] = []
    providers: list[str] = []
    can_be_repeated = True
    for name, *arguments in calls:
        if changes := _attributes_set_by(name, arguments):
            attributes |= changes
        elif name == "AddSessionConfigEntry":
            official.append((ADD_ENTRY, *arguments))
        elif name == "AddFreeDimensionOverrideByName":
            official.append((ADD_DIMENSION, arguments[0], int(arguments[1])))
        elif name == "RegisterCustomOpsLibrary_V2":
            official.append((ADD_LIBRARY, *arguments))
        elif name.startswith(_HARMLESS):
            can_be_repeated = False
        else:
            official.append((name,))
            if name.startswith(_APPEND) and name != f"{_APPEND}_V2":
                providers.append(_long_name(arguments[0] if arguments else name.split("_")[1]))
    if any(library != "shared.so" for library in libraries):
        official.append(("a function that loads a provider's library",))
    return ProgramOptions(
        attributes={n: v for n, v in attributes.items() if v != _DEFAULTS.get(n, type(v)())},
        calls=tuple(official),
        providers={name: {} for name in providers},
        available_providers=tuple(dict.fromkeys([*providers, CPU_PROVIDER])),
        can_be_repeated=can_be_repeated,
    )


def _attributes_set_by(function: str, arguments: Sequence[str]) -> dict[str, Any]:
    if function == "EnableProfiling":
        return {
            CATALOGUE[PROFILING].attribute: True,
            CATALOGUE[PROFILE_PREFIX].attribute: arguments[0],
        }
    for spec in CATALOGUE.settings.values():
        if spec.route is not Route.TYPED:
            continue
        if isinstance(spec.setter, Toggle) and function in spec.setter:
            return {spec.attribute: function == spec.setter.on}
        if spec.setter == function:
            value = arguments[0] if function in _TEXT_SETTERS else int(arguments[0])
            return {spec.attribute: bool(value) if spec.kind is FLAG else value}
    return {}


def _long_name(name: str) -> str:
    known = KNOWN_PROVIDERS.get(short_name(name))
    return known.long_name if known else name
