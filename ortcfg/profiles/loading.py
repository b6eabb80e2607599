"""From a name, or whatever else a caller passes as a profile, to settings."""

from collections.abc import Iterable, Sequence

from ortcfg.errors import ArgumentError, Problem, ProfileError, Source
from ortcfg.profiles import compiled, handlers
from ortcfg.profiles.files import ProfileFiles, checked_name
from ortcfg.profiles.profile import Profile
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.entries import Entry
from ortcfg.settings.values import raise_errors
from ortcfg.support.files import StrPath

DEFAULT = "default"
BASELINE = "stock"


def load_profile(
    name: str | Sequence[str] = DEFAULT,
    overrides: Iterable[str] = (),
    config_dir: StrPath | None = None,
) -> Profile:
    """Compose a profile from its file. Several names are layered, and the later ones win."""
    given = list(name) if isinstance(name, list | tuple) else [name]
    names = [checked_name(item, Source("load_profile")) for item in given]
    entries: list[Entry] = []
    if isinstance(overrides, str):
        raise ArgumentError(f"overrides is a list: write [{overrides!r}].")
    if lines := list(overrides):
        from ortcfg.profiles.compose.overrides import read_overrides

        more, entries = read_overrides(lines, CATALOGUE)
        names += more or []
    profile, problems = inspect_profile(ProfileFiles.at(config_dir), names, entries)
    raise_errors(problems)
    return profile


def inspect_profile(
    files: ProfileFiles, names: list[str], overrides: Sequence[Entry] = ()
) -> tuple[Profile, list[Problem]]:
    """The good part of a profile, and all its problems. Raises if a file cannot be read at all."""
    entries = None if overrides else compiled.recall(files, names)
    problems: list[Problem] = []
    if entries is None:
        from ortcfg.profiles.compose.composition import compose

        composition = compose(files, names, overrides)
        entries, problems = composition.entries, composition.problems
        if not overrides and not problems:
            compiled.remember(files, names, composition)
    profile, found = Profile._inspect(entries, "+".join(names))
    return profile, problems + found


def register_profiles(config_dir: StrPath | None = None) -> list[str]:
    """Register every profile under its name, and `default` as the default handler too.

    If any is wrong, none is registered. Returns the names.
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
        handlers.put(name, profile)
    handlers.put(None, profiles[DEFAULT])
    return list(profiles)


def unique(problems: Iterable[Problem]) -> list[Problem]:
    """A parent's problem once, however many profiles inherit it."""
    return list({str(problem): problem for problem in problems}.values())
