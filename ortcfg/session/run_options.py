"""RunOptions: a switch that stops runs, and settings for single calls."""

from collections.abc import Callable
from typing import Any

from ortcfg.errors import ArgumentError, Source, StateError
from ortcfg.plan.facts import OWN_API
from ortcfg.plan.plan import Step
from ortcfg.plan.planner.steps import run_steps
from ortcfg.session.official_only import OfficialOnly
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.entries import Entry, check_entry
from ortcfg.settings.values import Settings

_CODE = Source("RunOptions")


def _option(key: str) -> property:
    def read(options: "RunOptions") -> Any:
        return options._settings.get(key)

    def write(options: "RunOptions", value: Any) -> None:
        options._set(key, value)

    return property(read, write, doc=CATALOGUE[key].help)


class RunOptions:
    """Options for the calls of `Session.run` that are given them, under the official names.

    They apply on top of the profile's `run.*` keys. An option that nobody has set reads as None.
    Any number of calls, threads and sessions may share one object.
    """

    __slots__ = ("__weakref__", "_settings", "_steps", "_stoppers", "_terminate")

    logid = _option("run.logid")
    log_severity_level = _option("run.log_severity_level")
    log_verbosity_level = _option("run.log_verbosity_level")
    add_active_adapter = OfficialOnly("LoRA adapters")

    def __init__(self) -> None:
        self._settings = Settings()
        self._steps: tuple[Step, ...] = ()
        self._terminate = False
        self._stoppers: set[Callable[[], None]] = set()  # one for each run that is under way

    @property
    def terminate(self) -> bool:
        """Setting it stops the runs that have these options, and later ones until it is reset."""
        return self._terminate

    @terminate.setter
    def terminate(self, value: bool) -> None:
        if value not in (True, False):
            raise ArgumentError(f"terminate must be True or False, not {value!r:.80}.")
        self._terminate = bool(value)
        if value:
            for stop in self._stoppers.copy():
                stop()

    def add_run_config_entry(self, key: str, value: Any) -> None:
        """Set a run config entry.

        Args:
            key: The runtime's name for it, or a profile's. For one that ortcfg does not know,
                `unchecked.NAME`.
            value: Any spelling that a profile file takes.
        """
        self._set(_profile_key(key), value)

    def get_run_config_entry(self, key: str) -> str:
        """A run config entry as the runtime will get it.

        Args:
            key: The name under which it was set.

        Raises:
            StateError: It has not been set.
        """
        for known in (CATALOGUE.canonical(_profile_key(key)), _profile_key(f"unchecked.{key}")):
            if known in self._settings:
                return CATALOGUE[known].kind.text(self._settings[known])
        raise StateError(f"These options have no config entry '{key}'.")

    def __repr__(self) -> str:
        values = {"terminate": self._terminate, **self._settings.plain()}
        shown = ", ".join(f"{key}={value!r}" for key, value in values.items())
        return f"RunOptions({shown})"

    def _set(self, key: str, value: Any) -> None:
        entry = check_entry(Entry(key, value, _CODE))
        if entry.value is None:
            self._settings = self._settings.without({entry.key})
        else:
            self._settings = self._settings.updated(Settings([entry]))
        self._steps = run_steps(self._settings, OWN_API)


def _profile_key(name: str) -> str:
    if not isinstance(name, str):
        raise ArgumentError(f"The name of a run config entry is text, not {name!r:.80}.")
    prefix = "unchecked." if name.startswith("unchecked.") else ""
    return f"{prefix}run.{name.removeprefix(prefix).removeprefix('run.')}"
