"""From the names of profiles to a checked `Profile`."""

import os
from collections.abc import Iterable, Sequence

from ortcfg.errors import ArgumentError, Problem, ProfileError, ProfileNotFoundError, Source
from ortcfg.profiles import handlers
from ortcfg.profiles.compiled import parsed_overrides
from ortcfg.profiles.files import ProfileFiles, checked_name, checked_name_or_path
from ortcfg.profiles.layering import layered_entries
from ortcfg.profiles.naming import Layers, meaning_of
from ortcfg.profiles.profile import Profile
from ortcfg.profiles.rules import LoadedNames, profile_problems, rules_of, with_overrides_winning
from ortcfg.settings.areas.rules import PROFILE, RULES
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.entries import Entry
from ortcfg.settings.values import Settings, raise_errors
from ortcfg.support.files import StrPath
from ortcfg.support.forking import holding_off_forks


def load_profile(
    name: StrPath | Sequence[StrPath] | None = None,
    overrides: Iterable[str] = (),
    config_dir: StrPath | None = None,
) -> Profile:
    """Compose a profile.

    Args:
        name: A name or the path of a .yaml file, or a list of them, where the later ones win.
            Unset, it is the default.
        overrides: Changes as the command line takes them, such as `"cache.enabled=true"`.
        config_dir: The folder that holds your `profile/` folder. Unset, it is
            `ORTCFG_CONFIG_DIR`. The shipped profiles are always found.

    Raises:
        ProfileNotFoundError: No handler or file has the name.
        ProfileError: A file or an override is wrong.
    """
    given = list(name) if isinstance(name, list | tuple) else [name]
    names = None if name is None else list(map(_checked, given))
    if isinstance(overrides, str):
        raise ArgumentError(f"overrides is a list: write [{overrides!r}].")
    with holding_off_forks():
        more_names, entries = parsed_overrides(list(overrides), CATALOGUE)
        files = ProfileFiles.at(config_dir)
        if more_names:
            names = (names or []) + more_names
        profile, problems = inspect_profile(files, names, entries)
    raise_errors(problems)
    return profile


def _checked(name: object) -> str:
    """A handler may have any name, even one that no file could have."""
    if isinstance(name, os.PathLike):
        name = os.fspath(name)
    if isinstance(name, str) and handlers.by_hand(name) is not None:
        return name
    return checked_name_or_path(name, Source("the profile's name"))


def register_profiles(config_dir: StrPath | None = None) -> list[str]:
    """Register every profile under its name, and the default one as the default handler.

    What was registered by hand stays.

    Args:
        config_dir: The folder that holds your `profile/` folder, as for `load_profile`.

    Returns:
        The names.

    Raises:
        ProfileError: A profile is wrong. Then none is registered.
    """
    profiles = {}
    problems: list[Problem] = []
    files = ProfileFiles.at(config_dir)
    for name in files.names():
        try:
            profiles[name], found = _inspect(files, Layers([name], {}), ())
            problems += found
        except ProfileError as error:
            problems += error.problems
    raise_errors(unique(problems))
    if files.user:
        handlers.folders.insert(0, str(files.user))
    for name, profile in profiles.items():
        if handlers.by_hand(name) is None:
            handlers.put(name, profile, is_file=True)
    if handlers.by_hand(None) is None:
        handlers.put(None, lambda options: load_profile()(options), is_file=True)
    return list(profiles)


def inspect_profile(
    files: ProfileFiles, names: Sequence[str] | None, overrides: Sequence[Entry] = ()
) -> tuple[Profile, list[Problem]]:
    """The good part of a profile, and all its problems. Raises if a file cannot be read at all.

    None for `names` means the default profile.
    """
    return _inspect(files, meaning_of(names, files), overrides)


def _inspect(
    files: ProfileFiles, layers: Layers, overrides: Sequence[Entry]
) -> tuple[Profile, list[Problem]]:
    entries, problems = layered_entries(files, layers, overrides)
    profile, in_values = Profile._inspect(entries, "+".join(layers.names), with_conflicts=False)
    settings, in_rules = _rules_loaded(profile._settings, files)
    profile._settings = with_overrides_winning(settings, overrides)
    return profile, unique([*problems, *in_values, *profile._conflicts(in_values), *in_rules])


def with_rules_loaded(settings: Settings, files: ProfileFiles) -> tuple[Settings, list[Problem]]:
    """The settings, with the profiles that their rules name. Also what is wrong with the whole."""
    settings, problems = _rules_loaded(settings, files)
    return settings, problems + profile_problems(settings)


def _rules_loaded(settings: Settings, files: ProfileFiles) -> tuple[Settings, list[Problem]]:
    loaded = {}
    problems: list[Problem] = []
    for rule in rules_of(settings):
        if rule.profile and not rule.is_loaded:
            key = f"{RULES}.{rule.name}.{PROFILE}"
            try:
                loaded[key] = _loaded_names(settings.entries[key], files)
            except ProfileError as error:
                problems += error.problems
    return settings.changed(loaded), problems


def _loaded_names(entry: Entry, files: ProfileFiles) -> LoadedNames:
    names = [checked_name(name, entry.source) for name in entry.value]
    shown = entry._replace(value=names)
    try:
        entries, problems = layered_entries(files, meaning_of(names, files), ())
    except ProfileNotFoundError:
        missing = next(
            name for name in names if not files.find(name) and handlers.find(name) is None
        )
        raise ProfileError(
            [shown.problem(f"no profile '{missing}'", files.hint(missing))]
        ) from None
    profile, found = Profile._inspect(entries, None)
    if rules_of(profile._settings):
        remedy = "Name one that has none, or put it in this file's defaults list."
        found.append(shown.problem("a rule's profile cannot have rules of its own", remedy))
    raise_errors(problems + found)
    loaded = LoadedNames(entry.value)
    loaded.settings = profile._settings
    return loaded


def unique(problems: Iterable[Problem]) -> list[Problem]:
    """A parent's problem once, however many profiles inherit it."""
    return list({str(problem): problem for problem in problems}.values())
