"""The profile that `ortcfg run` or `ortcfg.patch` imposes on code which names none."""

import json
import os
from functools import cache
from typing import NamedTuple

from ortcfg.errors import Source
from ortcfg.profiles import handlers
from ortcfg.profiles.resolver import ProfileLike, Resolved, is_unnamed, resolve_for_session
from ortcfg.settings.entries import Entry, check_entry
from ortcfg.settings.values import Settings
from ortcfg.support.files import StrPath
from ortcfg.support.log import keep_to_standard_error

# `ortcfg run` hands its profile down in this variable. Its content is private.
RUN_VARIABLE = "_ORTCFG_RUN"


class Choice(NamedTuple):
    """A profile, and how firmly to apply it."""

    profile: Resolved
    strict: bool = False  # Whether a key that cannot apply is an error, and not a warning.
    verbose: bool = False

    def as_text(self) -> str:
        """The rules must name no profile, because their files are not handed down."""
        settings = self.profile.settings
        rows = [
            (key, value, settings.entries[key].source) for key, value in settings.plain().items()
        ]
        return json.dumps([self.profile.name, rows, self.strict, self.verbose])

    @classmethod
    def from_text(cls, text: str) -> "Choice":
        name, rows, strict, verbose = json.loads(text)
        entries = (check_entry(Entry(key, value, Source(*source))) for key, value, source in rows)
        return cls(Resolved(name, Settings(entries)), strict, verbose)


# The patches in force, each under a token of its own, the innermost last.
patches: dict[object, Choice] = {}


def imposed() -> Choice | None:
    """The innermost patch's profile, or else that of the `ortcfg run` above this process."""
    in_force = list(patches.values())
    return in_force[-1] if in_force else handed_down()


def choose(profile: ProfileLike, config_dir: StrPath | None, strict: bool) -> Choice:
    """Code that names a profile keeps it. Other code gets the imposed one, or else the default."""
    outer = imposed()
    # Registering a default handler by hand is a way of naming a profile.
    if outer and is_unnamed(profile) and handlers.find(None, only_by_hand=True) is None:
        return outer
    return Choice(resolve_for_session(profile, config_dir), strict, bool(outer and outer.verbose))


@cache
def handed_down() -> Choice | None:
    """It is read once, because a program may clear its environment later."""
    if not (text := os.environ.get(RUN_VARIABLE)):
        return None
    keep_to_standard_error()
    return Choice.from_text(text)
