"""From whatever a caller passes as a profile to settings."""

from collections.abc import Mapping, Sequence
from typing import Any

from ortcfg.errors import ArgumentError
from ortcfg.profiles import handlers
from ortcfg.profiles.loading import DEFAULT, load_profile
from ortcfg.profiles.options import SessionOptions
from ortcfg.profiles.profile import Profile
from ortcfg.settings.values import Settings
from ortcfg.support.files import StrPath

ProfileLike = str | Sequence[str] | Mapping[str, Any] | SessionOptions | handlers.Handler | None


def settings_of(profile: ProfileLike, config_dir: StrPath | None = None) -> Settings:
    """A name means a registered handler, or else a file. None means the default of either."""
    if isinstance(profile, SessionOptions):
        return profile._settings
    handler: object = profile
    if profile is None or isinstance(profile, str):
        name = profile if profile and profile.strip() else DEFAULT
        registered = handlers.find(profile)
        handler = load_profile(name, config_dir=config_dir) if registered is None else registered
    elif isinstance(profile, list | tuple):
        handler = load_profile(profile, config_dir=config_dir)
    elif isinstance(profile, Mapping) and not isinstance(profile, Profile):
        handler = Profile(profile)
    if not callable(handler):
        raise ArgumentError(
            "A profile is a name, a Profile, an ortcfg.SessionOptions or a handler, "
            f"not {type(profile).__module__}.{type(profile).__name__}."
        )
    options = SessionOptions()
    handler(options)
    return options._settings
