"""A plan's settings as native session and run options."""

import os

from ortcfg.core._ffi import ffi
from ortcfg.core.environment import environment_for
from ortcfg.core.library import runtime, text
from ortcfg.core.providers import append_providers
from ortcfg.errors import OrtError, ProfileError
from ortcfg.settings.areas.diagnostics import PROFILE_PREFIX, PROFILING
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route, Toggle, entry_name
from ortcfg.settings.kinds import MAX_TEXT_BYTES
from ortcfg.settings.values import Settings, route_of


class NativeOptions:
    """An `OrtSessionOptions` and an `OrtRunOptions`, from a plan's settings."""

    def __init__(self, settings: Settings) -> None:
        # Without an environment there is no logger, and a setter that warns aborts the process.
        self.environment = environment_for(settings)
        self.session = runtime().own("CreateSessionOptions")
        self.run = runtime().own("CreateRunOptions")
        for key in settings:
            try:
                self._apply(key, settings)
            except OrtError as error:
                remedy = "Change the value, or remove the key."
                raise ProfileError(
                    [settings.error(key, f"ORT refused it: {error}", remedy)]
                ) from None
        self.providers = append_providers(self.session, self.environment, settings)

    def config_entry(self, name: str) -> str:
        """Read an entry back from the runtime."""
        value, size = ffi.new("char[]", MAX_TEXT_BYTES + 1), ffi.new("size_t*", MAX_TEXT_BYTES + 1)
        runtime().call("GetSessionConfigEntry", self.session, name, value, size)
        return text(value)

    def _apply(self, key: str, settings: Settings) -> None:
        ort, setting, value = runtime(), CATALOGUE[key], settings[key]
        route = route_of(key)
        if key == PROFILING and value:
            prefix = settings.effective(PROFILE_PREFIX)
            ort.call("EnableProfiling", self.session, prefix)
        elif isinstance(setting.setter, Toggle):
            if function := setting.setter.on if value else setting.setter.off:
                ort.call(function, self.session)
        elif route in (Route.TYPED, Route.RUN_TYPED) and key != PROFILE_PREFIX:
            target = self.session if route is Route.TYPED else self.run
            ort.call(str(setting.setter), target, setting.kind.native(value))
        elif route is Route.ENTRY:
            ort.call(
                "AddSessionConfigEntry", self.session, entry_name(key), setting.kind.text(value)
            )
        elif route is Route.RUN_ENTRY:
            ort.call("AddRunConfigEntry", self.run, entry_name(key), setting.kind.text(value))
        elif key.startswith("free_dimensions."):
            ort.call("AddFreeDimensionOverrideByName", self.session, key.partition(".")[2], value)
        elif key == "custom_ops_libraries":
            for library in value:
                ort.call("RegisterCustomOpsLibrary_V2", self.session, os.path.abspath(library))
