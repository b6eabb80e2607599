"""The profile that `ortcfg run` or `ortcfg.patch` imposes on code which names none."""

import json
import os
from functools import cache
from typing import NamedTuple

from ortcfg.errors import Source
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
    if outer and is_unnamed(profile):
        return outer
    return Choice(resolve_for_session(profile, config_dir), strict, bool(outer and outer.verbose))


def handed_down() -> Choice | None:
    text = os.environ.get(RUN_VARIABLE)
    return _parsed(text) if text else None


@cache
def _parsed(text: str) -> Choice:
    keep_to_standard_error()
    return Choice.from_text(text)
