"""The one place that decides what a name, or anything else given as a profile, means."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ortcfg.errors import ArgumentError, Problem, ProfileNotFoundError, Source
from ortcfg.profiles import handlers
from ortcfg.profiles.files import ProfileFiles, checked_name
from ortcfg.profiles.handlers import Handler
from ortcfg.profiles.loading import DEFAULT, handlers_in_list, inspect_profile, with_rules_loaded
from ortcfg.profiles.options import SessionOptions
from ortcfg.profiles.profile import Profile
from ortcfg.profiles.rules import rules_of
from ortcfg.settings.entries import Entry
from ortcfg.settings.values import Settings, raise_errors
from ortcfg.support.files import StrPath
from ortcfg.support.forking import holding_off_forks

ProfileLike = str | Sequence[str] | Mapping[str, Any] | SessionOptions | Handler | None

PROFILE_VARIABLE = "ORTCFG_PROFILE"


class Resolved(NamedTuple):
    """A profile's settings, rules included, before any model is known."""

    name: str | None
    settings: Settings


def resolve(profile: ProfileLike, config_dir: StrPath | None = None) -> Resolved:
    """None, or a blank name, means the registered default handler, or else `default`."""
    with holding_off_forks():
        name, handler = _name_and_handler(profile, config_dir)
        options = SessionOptions()
        handler(options)
        settings = options._settings
        if not all(rule.is_loaded for rule in rules_of(settings)):
            settings, problems = with_rules_loaded(settings, ProfileFiles.at(config_dir))
            raise_errors(problems)
    return Resolved(name, settings)


def resolve_for_session(profile: ProfileLike, config_dir: StrPath | None = None) -> Resolved:
    """Like `resolve`, with ORTCFG_PROFILE in the place of `default`."""
    if is_unnamed(profile) and (names := names_from_variable()):
        try:
            return resolve(names[0] if len(names) == 1 else names, config_dir)
        except ProfileNotFoundError as error:
            raise ProfileNotFoundError(f"{PROFILE_VARIABLE}: {error}") from None
    return resolve(profile, config_dir)


def settings_of(profile: ProfileLike, config_dir: StrPath | None = None) -> Settings:
    return resolve(profile, config_dir).settings


def is_unnamed(profile: ProfileLike) -> bool:
    return profile is None or (isinstance(profile, str) and not profile.strip())


def names_from_variable() -> list[str]:
    """What ORTCFG_PROFILE names, as `a`, `a,b` or `[a,b]`. A registered default wins over it."""
    if handlers.find(None) is not None:
        return []
    written = os.environ.get(PROFILE_VARIABLE, "").strip().removeprefix("[").removesuffix("]")
    source = Source(f"environment variable {PROFILE_VARIABLE}")
    return [checked_name(name.strip(), source) for name in written.split(",") if name.strip()]


def inspect_names(
    files: ProfileFiles, names: Sequence[str], overrides: Sequence[Entry] = ()
) -> tuple[Profile, list[Problem]]:
    """What `+profile=` selects, with its problems. One name alone means what it does in code."""
    if len(names) == 1 and (handler := _registered(names[0], files)) is not None:
        return inspect_profile(files, names, overrides, {names[0]: handler})
    return inspect_profile(files, names, overrides, handlers_in_list(names, files))


def _name_and_handler(
    profile: ProfileLike, config_dir: StrPath | None
) -> tuple[str | None, Handler]:
    if profile is None or isinstance(profile, str):
        name = None if is_unnamed(profile) else profile
        handler = _registered(name, ProfileFiles.at(config_dir) if config_dir else None)
        if handler is None:
            handler = _from_files([name or DEFAULT], config_dir)
        return name or DEFAULT, handler
    if isinstance(profile, list | tuple):
        layered = _from_files(profile, config_dir)
        return layered.name, layered
    if isinstance(profile, Profile):
        return profile.name, profile
    if isinstance(profile, Mapping):
        return None, Profile(profile)
    if isinstance(profile, SessionOptions):
        entries = list(profile._settings.entries.values())
        return None, lambda options: options._update(entries)
    if callable(profile):
        return getattr(profile, "__name__", None), profile
    kind = type(profile)
    advice = ""
    if kind.__module__.startswith("onnxruntime"):
        advice = " For official options, use ortcfg.InferenceSession(model, options, profile=...)."
    raise ArgumentError(
        "A profile is a name, a Profile, an ortcfg.SessionOptions or a handler, "
        f"not {kind.__module__}.{kind.__name__}.{advice}"
    )


def _registered(name: str | None, named_folder: ProfileFiles | None) -> Handler | None:
    """A file in a folder that the caller named wins over what `register_profiles` registered."""
    if handlers.find(name) is None:
        return None
    has_own_file = False
    if named_folder and named_folder.user and (path := named_folder.find(name or DEFAULT)):
        has_own_file = path.is_relative_to(named_folder.user)
    return handlers.find(name, only_by_hand=has_own_file)


def _from_files(given: Sequence[str], config_dir: StrPath | None) -> Profile:
    files = ProfileFiles.at(config_dir)
    names = [checked_name(name, Source("the profile's name")) for name in given]
    # A single name comes here only if it means no handler, so the rule for lists fits it too.
    profile, problems = inspect_profile(files, names, (), handlers_in_list(names, files))
    raise_errors(problems)
    return profile
