"""From the names of profiles to a checked `Profile`."""

from collections.abc import Iterable, Mapping, Sequence

from ortcfg.errors import ArgumentError, Problem, ProfileError, ProfileNotFoundError, Source
from ortcfg.profiles import handlers
from ortcfg.profiles.compiled import parsed_overrides
from ortcfg.profiles.files import ProfileFiles, checked_name
from ortcfg.profiles.handlers import Handler
from ortcfg.profiles.layering import layered_entries
from ortcfg.profiles.profile import Profile
from ortcfg.profiles.rules import LoadedNames, profile_problems, rules_of
from ortcfg.settings.areas.rules import PROFILE, RULES
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.entries import Entry
from ortcfg.settings.values import Settings, raise_errors
from ortcfg.support.files import StrPath
from ortcfg.support.forking import holding_off_forks

DEFAULT = "default"
BASELINE = "stock"


def load_profile(
    name: str | Sequence[str] = DEFAULT,
    overrides: Iterable[str] = (),
    config_dir: StrPath | None = None,
) -> Profile:
    """Compose a profile from its file.

    Args:
        name: The name of a profile file, or a list of them, where the later ones win.
        overrides: Changes as the command line takes them, such as `"cache.enabled=true"`.
        config_dir: The folder that holds your `profile/` folder. Unset, it is
            `ORTCFG_CONFIG_DIR`. The shipped profiles are always found.

    Raises:
        ProfileNotFoundError: No file has the name.
        ProfileError: A file or an override is wrong.
    """
    given = list(name) if isinstance(name, list | tuple) else [name]
    names = [checked_name(item, Source("load_profile")) for item in given]
    if isinstance(overrides, str):
        raise ArgumentError(f"overrides is a list: write [{overrides!r}].")
    with holding_off_forks():
        more_names, entries = parsed_overrides(list(overrides), CATALOGUE)
        files = ProfileFiles.at(config_dir)
        profile, problems = inspect_profile(files, names + more_names, entries)
    raise_errors(problems)
    return profile


def register_profiles(config_dir: StrPath | None = None) -> list[str]:
    """Register every profile under its name, and `default` as the default handler too.

    Args:
        config_dir: The folder that holds your `profile/` folder, as for `load_profile`.

    Returns:
        The names.

    Raises:
        ProfileError: A profile is wrong. Then none is registered.
    """
    profiles = {}
    problems: list[Problem] = []
    for name in ProfileFiles.at(config_dir).names():
        try:
            profiles[name] = load_profile(name, config_dir=config_dir)
        except ProfileError as error:
            problems += error.problems
    raise_errors(unique(problems))
    for name, profile in profiles.items():
        handlers.put(name, profile, is_file=True)
    handlers.put(None, profiles[DEFAULT], is_file=True)
    return list(profiles)


def inspect_profile(
    files: ProfileFiles,
    names: Sequence[str],
    overrides: Sequence[Entry] = (),
    named_handlers: Mapping[str, Handler] | None = None,
) -> tuple[Profile, list[Problem]]:
    """The good part of a profile, and all its problems. Raises if a file cannot be read at all.

    A name means its file, unless it is among `named_handlers`.
    """
    entries, problems = layered_entries(files, names, overrides, named_handlers or {})
    profile, found = Profile._inspect(entries, "+".join(names))
    profile._settings, in_rules = with_rules_loaded(profile._settings, files)
    return profile, unique([*problems, *found, *in_rules])


def handlers_in_list(names: Sequence[str], files: ProfileFiles) -> dict[str, Handler]:
    """In a list, a name that has a file means that file. Any other may be a handler."""
    found = {name: handlers.find(name) for name in names}
    return {
        name: handler
        for name, handler in found.items()
        if handler is not None and not files.find(name)
    }


def with_rules_loaded(settings: Settings, files: ProfileFiles) -> tuple[Settings, list[Problem]]:
    """The settings, with the profiles that their rules name. Also what is wrong with the whole."""
    loaded = {}
    problems: list[Problem] = []
    for rule in rules_of(settings):
        if rule.profile and not rule.is_loaded:
            key = f"{RULES}.{rule.name}.{PROFILE}"
            try:
                loaded[key] = _loaded_names(settings.entries[key], files)
            except ProfileError as error:
                problems += error.problems
    if not loaded:
        return settings, problems
    settings = settings.changed(loaded)
    return settings, problems + profile_problems(settings)


def _loaded_names(entry: Entry, files: ProfileFiles) -> LoadedNames:
    names = [checked_name(name, entry.source) for name in entry.value]
    shown = entry._replace(value=names)
    try:
        entries, problems = layered_entries(files, names, (), handlers_in_list(names, files))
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
