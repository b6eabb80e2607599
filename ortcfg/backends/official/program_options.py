"""Reading what a program has asked of its session, without running any of its code."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from ortcfg.backends.official import history
from ortcfg.backends.official.history import OptionsCall
from ortcfg.backends.official.private import OpenArguments, native_module
from ortcfg.errors import StateError
from ortcfg.plan.facts import ProgramOptions
from ortcfg.support.guest import ignoring
from ortcfg.support.identity import IdentityTable

# The methods whose arguments are plain data.
_PLAIN_METHODS = (
    "add_session_config_entry",
    "add_free_dimension_override_by_name",
    "add_free_dimension_override_by_denotation",
    "register_custom_ops_library",
)


class Snapshot(NamedTuple):
    """The program's `SessionOptions`, as they were when it opened the session."""

    attributes: dict[str, Any]  # those that differ from the defaults, with enums as numbers
    calls: list[OptionsCall]
    # The object itself, if its history is unknown. Its calls are then only the known entries.
    unlisted: Any = None

    @classmethod
    def of(cls, options: Any) -> "Snapshot":
        if options is None:
            return cls({}, [])
        attributes, calls = _attributes_of(options), history.calls_made_on(options)
        if calls is not None:
            shown = _shown.get(options)
            return shown.without_the_profile(attributes, calls) if shown else cls(attributes, calls)
        official = native_module().SessionOptions
        if hasattr(official, "has_providers") and official.has_providers(options):
            raise StateError(
                "its options hold providers, and were made where no patch saw them, so they cannot "
                "be copied. Make them inside ortcfg.patch, or list the providers in the profile"
            )
        return cls(attributes, list(_known_entries(options)), options)

    def as_facts(self, arguments: OpenArguments, is_falling_back: bool = False) -> ProgramOptions:
        return ProgramOptions(
            attributes=self.attributes,
            calls=tuple(map(_plain_call, self.calls)),
            providers=_requested_providers(arguments),
            available_providers=tuple(native_module().get_available_providers()),
            disabled_optimizers=tuple(sorted(arguments.disabled_optimizers or ())),
            is_listed=self.unlisted is None,
            may_be_seeded=history.may_be_seeded(),
            is_falling_back=is_falling_back,
        )


class _Shown(NamedTuple):
    """Options that `get_session_options()` returns, as they were when ortcfg made them."""

    own: Snapshot  # what the program had set itself
    attributes: dict[str, Any]
    call_count: int

    def without_the_profile(self, attributes: dict[str, Any], calls: list[OptionsCall]) -> Snapshot:
        """The program's own settings, and what it has changed since."""
        changed = {
            name: now for name, now in attributes.items() if self.attributes.get(name) != now
        }
        reset = self.attributes.keys() - attributes.keys()
        own = {name: value for name, value in self.own.attributes.items() if name not in reset}
        return Snapshot(own | changed, self.own.calls + calls[self.call_count :])


_shown: IdentityTable[_Shown] = IdentityTable()


def note_as_shown(options: Any, own: Snapshot) -> None:
    """A program may give these to its next model, which must not inherit this one's rules."""
    if own.unlisted is None and (calls := history.calls_made_on(options)) is not None:
        _shown.put(options, _Shown(own, _attributes_of(options), len(calls)))


def _attributes_of(options: Any) -> dict[str, Any]:
    official = native_module().SessionOptions
    fresh, changed = official(), {}
    for name, member in vars(official).items():
        # The official class's own property is asked, because a subclass may have its own.
        if isinstance(member, property) and member.__get__(options) != member.__get__(fresh):
            value = member.__get__(options)
            changed[name] = getattr(value, "value", value)
    return changed


def _plain_call(call: OptionsCall) -> tuple[Any, ...]:
    if call.method not in _PLAIN_METHODS:
        return (call.method,)
    name, *others = *call.arguments, *call.keywords.values()
    name = os.fsdecode(name)
    if call.method == "register_custom_ops_library":
        return call.method, os.path.abspath(name) if os.sep in name else name
    if call.method == "add_session_config_entry":
        return call.method, name, os.fsdecode(others[0])
    return call.method, name, int(others[0])


def _requested_providers(arguments: OpenArguments) -> dict[str, dict[str, str]]:
    """Each provider that the program names, with its options, in either of the official forms."""
    requested: dict[str, dict[str, str]] = {}
    for index, item in enumerate(arguments.providers or ()):
        name, options = item if isinstance(item, tuple) else (item, {})
        if arguments.provider_options:
            options = arguments.provider_options[index]
        requested.setdefault(str(name), {str(key): str(value) for key, value in options.items()})
    return requested


def _known_entries(options: Any) -> Iterator[OptionsCall]:
    # Imported late: under `run`, the history of all options is known.
    from ortcfg.settings.catalogue import CATALOGUE
    from ortcfg.settings.declaration import Route

    read = native_module().SessionOptions.get_session_config_entry
    for key, spec in CATALOGUE.settings.items():
        if spec.route is Route.ENTRY:
            with ignoring(RuntimeError):  # It is not set.
                yield OptionsCall("add_session_config_entry", (key, read(options, key)), {})
