"""The profile that a session opens with: the one that its code names, or an imposed one."""

from typing import TYPE_CHECKING

from ortcfg.cache import records
from ortcfg.cache.place import cache_folder
from ortcfg.profiles import handlers
from ortcfg.profiles.chosen import ChosenProfile, handed_down, imposed, is_unnamed

if TYPE_CHECKING:
    from ortcfg.profiles.resolver import ProfileLike
    from ortcfg.support.files import StrPath


def choose(profile: "ProfileLike", config_dir: "StrPath | None", strict: bool) -> ChosenProfile:
    """The profile for one session. `strict` holds unless an imposed profile brings its own."""
    outer, is_named = imposed(), not is_unnamed(profile)
    if outer and not is_named and handlers.by_hand(None) is None:
        return outer

    def resolve_anew() -> ChosenProfile:
        from ortcfg.profiles.resolver import resolve  # Imported late: a warm start is spared it.

        return resolve(profile, config_dir).chosen()

    names = (
        list(profile) if isinstance(profile, list | tuple) else ["" if profile is None else profile]
    )
    # A handler may do something else each time, so only what comes from files alone is kept.
    if handlers.is_empty() and all(type(name) is str for name in names):
        key = "chosen profile", profile, config_dir and str(config_dir)
        chosen = ChosenProfile(*records.remembered(cache_folder(), key, resolve_anew))
    else:
        chosen = resolve_anew()
    if launched := handed_down():
        chosen = chosen._replace(verbose=launched.verbose, log=launched.log)
    return chosen._replace(strict=strict, is_named=is_named)
