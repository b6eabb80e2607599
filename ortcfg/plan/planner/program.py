"""What a program asked of its session, read into settings that a profile can merge with."""

from pathlib import Path
from typing import Any, NamedTuple

from ortcfg.errors import ProfileError
from ortcfg.model.randomness import unseeded_operators
from ortcfg.model.source import Model
from ortcfg.plan.facts import ProgramOptions
from ortcfg.plan.planner.decision import PROGRAM
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route
from ortcfg.settings.entries import Entry, check_entry
from ortcfg.settings.providers import Provider, short_name
from ortcfg.settings.values import Settings, route_of
from ortcfg.support.guest import ignoring

ADD_ENTRY = "add_session_config_entry"
ADD_DIMENSION = "add_free_dimension_override_by_name"
ADD_LIBRARY = "register_custom_ops_library"


class ProgramSettings(NamedTuple):
    settings: Settings  # Their source is `PROGRAM`.
    others: dict[str, Any]  # what has no key here, and may shape the graph
    uncovered_calls: list[str]  # the methods whose arguments no cache key can cover


def read_program(program: ProgramOptions) -> ProgramSettings:
    entries: list[Entry] = []
    others: dict[str, Any] = {}
    for name, value in program.attributes.items():
        if entry := attribute_entry(name, value):
            entries.append(entry)
        else:
            others[name] = value
    libraries, uncovered = [], []
    for call in program.calls:
        method, *arguments = call
        if entry := entry_of(call):
            entries.append(entry)
        # A bare name is left to the system's search, so its file is unknown.
        elif method == ADD_LIBRARY and arguments and Path(arguments[0]).is_absolute():
            libraries.append(arguments[0])
        elif method.startswith("add_free_dimension") and arguments:
            others[f"{method} {arguments[0]}"] = arguments[1]
        else:
            uncovered.append(method)
    if libraries:
        entries.append(Entry("custom_ops_libraries", tuple(libraries), PROGRAM))
    providers = tuple(
        Provider(short_name(name), tuple(options.items()))
        for name, options in program.providers.items()
        if name in program.available_providers  # The official API drops the others.
    )
    if providers:
        entries.append(Entry("providers", providers, PROGRAM))
    if program.disabled_optimizers:
        others["disabled_optimizers"] = program.disabled_optimizers
    return ProgramSettings(Settings(entries), others, uncovered)


def can_be_made_anew(program: ProgramOptions) -> bool:
    """Whether settings say all that a C program has done to its options."""
    _, others, uncovered_calls = read_program(program)
    return program.can_be_repeated and not others and not uncovered_calls


def why_program_is_not_cached(program: ProgramOptions, model: Model | None) -> str | None:
    if not program.is_listed:
        return (
            "the program's options were made where no patch saw them, so what they hold is unknown"
        )
    for method in read_program(program).uncovered_calls:
        return f"the program calls {method}, which a cache key cannot cover"
    if program.may_be_seeded and model and unseeded_operators(model):
        # Each such node adds its index to the seed, and saving a model renumbers its nodes.
        return (
            "the program has set a seed, or imported onnxruntime before a patch could see that, "
            "and a cached model would draw other random numbers"
        )
    return None


def attribute_entry(name: str, value: Any) -> Entry | None:
    """The setting that an attribute makes, unless ortcfg has no key or takes no such value."""
    return _checked(f"session.{name}", value)


def entry_of(call: tuple[Any, ...]) -> Entry | None:
    """The setting that a call makes, if it is a config entry or a named dimension."""
    method, *arguments = call
    if method not in (ADD_DIMENSION, ADD_ENTRY) or not arguments:
        return None
    name, value = arguments
    if method == ADD_DIMENSION:
        return _checked(f"free_dimensions.{name}", value)
    entry = _checked(name, value)
    # ORT reads only its own spelling as we do: to it, "true" is off. The rest stays as it is.
    if (
        entry
        and route_of(entry.key) is Route.ENTRY
        and CATALOGUE[entry.key].kind.text(entry.value) == value
    ):
        return entry
    return Entry(f"unchecked.{name}", value, PROGRAM)


def _checked(key: str, value: Any) -> Entry | None:
    if CATALOGUE.find(key):
        with ignoring(ProfileError):
            return check_entry(Entry(key, value, PROGRAM))
    return None
