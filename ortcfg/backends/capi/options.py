"""A plan's settings as native session and run options."""

import os

from ortcfg.backends.capi._ffi import ffi
from ortcfg.backends.capi.environment import environment_for
from ortcfg.backends.capi.library import address, runtime, text
from ortcfg.backends.capi.providers import append_providers
from ortcfg.errors import OrtError, ProfileError
from ortcfg.settings.areas.diagnostics import PROFILE_PREFIX, PROFILING
from ortcfg.settings.areas.memory import SHARED_ARENA
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route, Toggle, entry_name
from ortcfg.settings.kinds import MAX_TEXT_BYTES
from ortcfg.settings.values import Settings, route_of

_RUN_ROUTES = (Route.RUN_TYPED, Route.RUN_ENTRY)


class NativeOptions:
    """An `OrtSessionOptions` and an `OrtRunOptions`, from a plan's settings."""

    def __init__(self, settings: Settings) -> None:
        # Without an environment there is no logger, and a setter that warns aborts the process.
        self.environment = environment_for(settings)
        self.session = runtime().own("CreateSessionOptions")
        self.run = NativeRunOptions(run_settings(settings))
        for key in settings:
            try:
                self._apply(key, settings)
            except OrtError as error:
                raise _refusal(key, settings, error) from None
        self.providers = append_providers(self.session, self.environment, settings)

    def config_entry(self, name: str) -> str:
        """Read an entry back from the runtime."""
        capacity = MAX_TEXT_BYTES + 1  # One more byte holds the NUL at its end.
        value, size = ffi.new("char[]", capacity), ffi.new("size_t*", capacity)
        runtime().call("GetSessionConfigEntry", self.session, name, value, size)
        return text(value)

    def use_shared_allocator(self) -> None:
        """Have the session allocate from whichever allocator the environment has registered."""
        runtime().call("AddSessionConfigEntry", self.session, SHARED_ARENA, "1")

    def _apply(self, key: str, settings: Settings) -> None:
        ort, spec, value = runtime(), CATALOGUE[key], settings[key]
        route = route_of(key)
        if key == PROFILING and value:
            ort.call("EnableProfiling", self.session, settings.effective(PROFILE_PREFIX))
        elif isinstance(spec.setter, Toggle):
            function = spec.setter.on if value else spec.setter.off
            if function:
                ort.call(function, self.session)
        elif route is Route.TYPED and key != PROFILE_PREFIX:
            ort.call(str(spec.setter), self.session, spec.kind.native(value))
        elif route is Route.ENTRY:
            ort.call("AddSessionConfigEntry", self.session, entry_name(key), spec.kind.text(value))
        elif key.startswith("free_dimensions."):
            dimension = key.removeprefix("free_dimensions.")
            ort.call("AddFreeDimensionOverrideByName", self.session, dimension, value)
        elif key == "custom_ops_libraries":
            for library in value:
                ort.call("RegisterCustomOpsLibrary_V2", self.session, os.path.abspath(library))


class NativeRunOptions:
    """An `OrtRunOptions`, from settings that are all options of a run."""

    def __init__(self, settings: Settings) -> None:
        self._handle = runtime().own("CreateRunOptions")
        self.address = address(self._handle)
        for key, value in settings.items():
            try:
                self._apply(key, value)
            except OrtError as error:
                raise _refusal(key, settings, error) from None

    def terminate(self) -> None:
        """Stop every run that has these options, at its next operator. Any thread may call it."""
        runtime().call("RunOptionsSetTerminate", self._handle)

    def _apply(self, key: str, value: object) -> None:
        ort, spec = runtime(), CATALOGUE[key]
        if route_of(key) is Route.RUN_TYPED:
            ort.call(str(spec.setter), self._handle, spec.kind.native(value))
        else:
            ort.call("AddRunConfigEntry", self._handle, entry_name(key), spec.kind.text(value))


def run_settings(settings: Settings) -> Settings:
    """Those of the settings that are options of a run."""
    return settings.only(key for key in settings if route_of(key) in _RUN_ROUTES)


def _refusal(key: str, settings: Settings, error: OrtError) -> ProfileError:
    remedy = "Change the value, or remove the key."
    return ProfileError([settings.error(key, f"ORT refused it: {error}", remedy)])
