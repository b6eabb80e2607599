"""SessionOptions: what handlers change, and what a session is opened with."""

from typing import Any

from ortcfg.errors import ProfileError, Source, StateError, UnknownOptionError
from ortcfg.machine.cpus import cpus_here
from ortcfg.settings.areas.diagnostics import LOG_LEVELS
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route
from ortcfg.settings.entries import Entry, check_entry
from ortcfg.settings.kinds import AUTO
from ortcfg.settings.thread_counts import automatic_counts
from ortcfg.settings.values import Settings, route_of
from ortcfg.support.files import StrPath
from ortcfg.support.spelling import did_you_mean

_CODE = Source("SessionOptions")
_ATTRIBUTES = {s.attribute: s.key for s in CATALOGUE.settings.values() if s.route is Route.TYPED}


class SessionOptions:
    """Checked options, under the names of `onnxruntime.SessionOptions`.

    An option that nobody has set reads as None, and makes no call into the runtime. Native
    options are made from these each time a session opens, so they can be reused and pickled.
    """

    __slots__ = ("__weakref__", "_settings")
    _settings: Settings

    def __init__(self) -> None:
        self._settings = Settings()

    def __getattr__(self, name: str) -> Any:
        key = self._key_of(name)
        value = self._settings.get(key)
        return automatic_counts(self._settings, cpus_here())[key].number if value == AUTO else value

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_settings":
            super().__setattr__(name, value)
        else:
            self._set(self._key_of(name), value)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *_ATTRIBUTES]

    def __repr__(self) -> str:
        shown = ", ".join(f"{key}={value!r}" for key, value in self._settings.plain().items())
        return f"SessionOptions({shown})"

    def add_session_config_entry(self, key: str, value: Any) -> None:
        """Set a config entry.

        Args:
            key: The runtime's name for it. For one that ortcfg does not know, `unchecked.NAME`.
            value: Any spelling that a profile file takes.
        """
        if CATALOGUE.find(key) and route_of(key) not in (Route.ENTRY, Route.TYPED):
            remedy = f"Apply it with ortcfg.Profile({{{key!r}: ...}})(options)."
            problem = Entry(key, value, _CODE).problem("not a session config entry", remedy)
            raise ProfileError([problem])
        self._set(key, value)

    def get_session_config_entry(self, key: str) -> str:
        """A config entry as the runtime will get it.

        Args:
            key: The runtime's name for it.

        Raises:
            StateError: It has not been set.
        """
        for known in (CATALOGUE.canonical(key), f"unchecked.{key}"):
            if known in self._settings:
                return CATALOGUE[known].kind.text(self._settings[known])
        raise StateError(f"These options have no config entry '{key}'.")

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Fix the size of a dimension of the model's inputs.

        Args:
            name: The dimension's name in the model.
            size: Its size, from 1.
        """
        self._set(f"free_dimensions.{name}", size)

    def register_custom_ops_library(self, path: StrPath) -> None:
        """Add a library of custom operators.

        Args:
            path: The shared library. It is loaded when a session opens.
        """
        self._set("custom_ops_libraries", [*self._settings.get("custom_ops_libraries", ()), path])

    def _set(self, key: str, value: Any) -> None:
        self._update([check_entry(Entry(key, value, _CODE))])

    def _update(self, entries: list[Entry]) -> None:
        merged = self._settings.entries | {entry.key: entry for entry in entries}
        self._settings = Settings(entry for entry in merged.values() if entry.value is not None)

    @staticmethod
    def _key_of(name: str) -> str:
        if name.startswith("_"):
            raise AttributeError(name)  # `copy` and `pickle` look for such names.
        if name not in _ATTRIBUTES:
            remedy = did_you_mean(name, _ATTRIBUTES) or f"It has {', '.join(_ATTRIBUTES)}."
            raise UnknownOptionError([Entry(name, None, _CODE).problem("no such option", remedy)])
        return _ATTRIBUTES[name]


def quiet_options(settings: Settings) -> SessionOptions:
    """For a caller that reports a failed run itself, so that the runtime need not log it too."""
    options = SessionOptions()
    asked_for_logs = any(key.endswith(("log_severity_level", "log_level")) for key in settings)
    fatal = LOG_LEVELS.index("fatal")
    options._settings = settings.changed(
        {} if asked_for_logs else {"run.log_severity_level": fatal}
    )
    return options
