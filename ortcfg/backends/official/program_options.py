"""What a program asked of its session, read into settings that a plan can merge with."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ortcfg.backends.official.history import Call, calls_made_on, was_seeded
from ortcfg.backends.official.package import onnxruntime
from ortcfg.backends.official.private import OpenArguments, native_module
from ortcfg.errors import ProfileError, StateError
from ortcfg.model.randomness import unseeded_operators
from ortcfg.model.source import Model
from ortcfg.plan.plan import Program
from ortcfg.plan.program import PROGRAM
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route
from ortcfg.settings.entries import Entry, check_entry
from ortcfg.settings.providers import Provider, short_name
from ortcfg.settings.values import Settings, route_of
from ortcfg.support.identity import IdentityTable

ADD_ENTRY = "add_session_config_entry"
_ADD_DIMENSION = "add_free_dimension_override_by_name"
_ADD_LIBRARY = "register_custom_ops_library"


class ProgramOptions(NamedTuple):
    """The program's `SessionOptions`, as they were when it opened the session."""

    attributes: dict[str, Any]  # those that differ from the defaults
    calls: list[Call]
    # The object itself, if its history is unknown. Its calls are then only the known entries.
    untraced: Any = None

    @classmethod
    def of(cls, options: Any) -> "ProgramOptions":
        if options is None:
            return cls({}, [])
        attributes, calls = _attributes_of(options), calls_made_on(options)
        if calls is not None:
            shown = _shown.get(options)
            return shown.without_the_profile(attributes, calls) if shown else cls(attributes, calls)
        if hasattr(options, "has_providers") and options.has_providers():
            raise StateError(
                "its options hold providers, and were made where no patch saw them, so they cannot "
                "be copied. Make them inside ortcfg.patch, or list the providers in the profile"
            )
        return cls(attributes, list(_known_entries(options)), options)


class _Shown(NamedTuple):
    """Options that `get_session_options()` returns, as they were when ortcfg made them."""

    own: ProgramOptions  # what the program had set itself
    attributes: dict[str, Any]
    call_count: int

    def without_the_profile(self, attributes: dict[str, Any], calls: list[Call]) -> ProgramOptions:
        """The program's own settings, and what it has changed since."""
        changed = {
            name: now for name, now in attributes.items() if self.attributes.get(name) != now
        }
        reset = self.attributes.keys() - attributes.keys()
        own = {name: value for name, value in self.own.attributes.items() if name not in reset}
        return ProgramOptions(own | changed, self.own.calls + calls[self.call_count :])


_shown: IdentityTable[_Shown] = IdentityTable()


def note_as_shown(options: Any, own: ProgramOptions) -> None:
    """A program may give these to its next model, which must not inherit this one's rules."""
    if own.untraced is None and (calls := calls_made_on(options)) is not None:
        _shown.put(options, _Shown(own, _attributes_of(options), len(calls)))


def _attributes_of(options: Any) -> dict[str, Any]:
    fresh = native_module().SessionOptions()
    names = [name for name, member in vars(type(fresh)).items() if isinstance(member, property)]
    values = {name: getattr(options, name) for name in names}
    return {name: value for name, value in values.items() if value != getattr(fresh, name)}


def read_program(options: ProgramOptions, arguments: OpenArguments, model: Model) -> Program:
    entries: list[Entry] = []
    others: dict[str, Any] = {}
    why_not_cached = None
    for name, value in options.attributes.items():
        if entry := attribute_entry(name, value):
            entries.append(entry)
        else:
            others[name] = str(value)
    libraries = []
    for call in options.calls:
        if entry := entry_of(call):
            entries.append(entry)
        elif call.method == _ADD_LIBRARY and os.path.isfile(_values(call)[0]):
            libraries.append(os.path.abspath(_values(call)[0]))
        elif call.method.startswith("add_free_dimension"):
            others[f"{call.method} {_values(call)[0]}"] = _values(call)[1]
        else:
            why_not_cached = f"the program calls {call.method}, which a cache key cannot cover"
    if libraries:
        entries.append(Entry("custom_ops_libraries", tuple(libraries), PROGRAM))
    if providers := available_providers(arguments):
        entries.append(Entry("providers", providers, PROGRAM))
    if arguments.disabled_optimizers:
        others["disabled_optimizers"] = sorted(arguments.disabled_optimizers)
    if options.untraced is not None:
        why_not_cached = (
            "the program's options were made where no patch saw them, so what they hold is unknown"
        )
    elif was_seeded() and unseeded_operators(model):
        # Each such node adds its index to the seed, and saving a model renumbers its nodes.
        why_not_cached = "the program sets a seed, and a cached model would draw other numbers"
    return Program(Settings(entries), others, why_not_cached)


def attribute_entry(name: str, value: Any) -> Entry | None:
    """The setting that an attribute makes, unless ortcfg has no key or takes no such value."""
    return _checked(f"session.{name}", value)


def entry_of(call: Call) -> Entry | None:
    """The setting that a call makes, if it is a config entry or a named dimension."""
    if call.method == _ADD_DIMENSION:
        name, size = _values(call)
        return _checked(f"free_dimensions.{name}", size)
    if call.method != ADD_ENTRY:
        return None
    name, text = _values(call)
    entry = _checked(name, text)
    # ORT reads only its own spelling as we do: to it, "true" is off. The rest stays as it is.
    if (
        entry
        and route_of(entry.key) is Route.ENTRY
        and CATALOGUE[entry.key].kind.text(entry.value) == text
    ):
        return entry
    return Entry(f"unchecked.{name}", text, PROGRAM)


def adds_providers(call: Call) -> bool:
    return call.method.startswith(("add_provider", "set_provider_selection"))


def requested_providers(arguments: OpenArguments) -> dict[str, dict[str, Any]]:
    """Each provider that the program names, with its options, in either of the official forms."""
    requested: dict[str, dict[str, Any]] = {}
    for index, item in enumerate(arguments.providers or ()):
        name, options = item if isinstance(item, tuple) else (item, {})
        if arguments.provider_options:
            options = arguments.provider_options[index]
        requested.setdefault(name, options)
    return requested


def available_providers(arguments: OpenArguments) -> tuple[Provider, ...]:
    """The official API drops those that this build lacks."""
    available = onnxruntime().get_available_providers()
    return tuple(
        Provider(short_name(name), tuple((str(key), str(value)) for key, value in options.items()))
        for name, options in requested_providers(arguments).items()
        if name in available
    )


def _values(call: Call) -> list[Any]:
    return [*call.arguments, *call.keywords.values()]


def _checked(key: str, value: Any) -> Entry | None:
    if CATALOGUE.find(key):
        with suppress(ProfileError):
            return check_entry(Entry(key, value, PROGRAM))
    return None


def _known_entries(options: Any) -> Iterator[Call]:
    for key, spec in CATALOGUE.settings.items():
        if spec.route is Route.ENTRY:
            with suppress(RuntimeError):  # It is not set.
                yield Call(ADD_ENTRY, (key, options.get_session_config_entry(key)), {})
