"""From anything that is given as a profile to its settings."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from ortcfg.errors import ArgumentError
from ortcfg.profiles.chosen import is_unnamed
from ortcfg.profiles.files import ProfileFiles
from ortcfg.profiles.handlers import Handler
from ortcfg.profiles.loading import load_profile, with_rules_loaded
from ortcfg.profiles.options import SessionOptions
from ortcfg.profiles.profile import Profile
from ortcfg.profiles.resolved import Resolved
from ortcfg.profiles.rules import rules_of
from ortcfg.settings.values import Settings, raise_errors
from ortcfg.support.files import StrPath
from ortcfg.support.forking import holding_off_forks

ProfileLike = StrPath | Sequence[str] | Mapping[str, Any] | SessionOptions | Handler | None


def resolve(profile: ProfileLike, config_dir: StrPath | None = None) -> Resolved:
    with holding_off_forks():
        if is_unnamed(profile):
            profile = load_profile(config_dir=config_dir)
        elif isinstance(profile, str | os.PathLike | list | tuple):
            profile = load_profile(profile, config_dir=config_dir)
        elif isinstance(profile, Mapping) and not isinstance(profile, Profile):
            profile = Profile(profile)
        name, settings = _name_and_settings(profile)
        if not all(rule.is_loaded for rule in rules_of(settings)):
            if isinstance(profile, Profile):
                config_dir = config_dir or profile._config_dir
            settings, problems = with_rules_loaded(settings, ProfileFiles.at(config_dir))
            raise_errors(problems)
    return Resolved(name, settings)


def settings_of(profile: ProfileLike, config_dir: StrPath | None = None) -> Settings:
    return resolve(profile, config_dir).settings


def _name_and_settings(profile: object) -> tuple[str | None, Settings]:
    if isinstance(profile, Profile):
        return profile.name, profile._settings
    if isinstance(profile, SessionOptions):
        return None, profile._settings
    if callable(profile):
        options = SessionOptions()
        profile(options)
        return getattr(profile, "__name__", None), options._settings
    kind = type(profile)
    advice = ""
    if kind.__module__.startswith("onnxruntime"):
        advice = " For official options, use ortcfg.InferenceSession(model, options, profile=...)."
    raise ArgumentError(
        "A profile is a name, a Profile, an ortcfg.SessionOptions or a handler, "
        f"not {kind.__module__}.{kind.__name__}.{advice}"
    )
