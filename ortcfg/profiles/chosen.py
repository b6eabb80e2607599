"""A checked profile as plain data, and the one that `patch` or `ortcfg run` imposes.

A warm start gets here, so the settings stay text, and only the planner reads them.
"""

import os
from ast import literal_eval
from functools import cache
from typing import NamedTuple

from ortcfg.support.log import keep_to_standard_error

# `ortcfg run` hands its profile down in this variable. Its content is private.
RUN_VARIABLE = "_ORTCFG_RUN"


class ChosenProfile(NamedTuple):
    """A checked profile, and how firmly to apply it."""

    name: str | None
    text: str  # its settings and their sources, with the profiles of its rules written out
    openers: tuple[str, ...]  # the modules that its rules look for on the stack
    cache_dir: str | None
    telemetry: bool
    strict: bool = False  # Whether a key that cannot apply is an error, and not a warning.
    verbose: bool = False
    log: str | None = None  # the absolute path of a file that gets a line for each session
    is_named: bool = False  # Whether the code that opens the session has named it.

    def as_variable(self) -> str:
        return ascii(tuple(self))

    @classmethod
    def from_variable(cls, text: str) -> "ChosenProfile":
        return cls(*literal_eval(text))

    def without_reporting(self) -> "ChosenProfile":
        """All that a plan depends on."""
        return self._replace(verbose=False, log=None)


# The patches in force, each under a token of its own, the innermost last.
patches: dict[object, ChosenProfile] = {}


def imposed() -> ChosenProfile | None:
    """The innermost patch's profile, or else that of the `ortcfg run` above this process."""
    in_force = list(patches.values())
    return in_force[-1] if in_force else handed_down()


@cache
def handed_down() -> ChosenProfile | None:
    """It is read once, because a program may clear its environment later."""
    if not (text := os.environ.get(RUN_VARIABLE)):
        return None
    keep_to_standard_error()
    return ChosenProfile.from_variable(text)


def is_unnamed(profile: object) -> bool:
    return profile is None or (isinstance(profile, str) and not profile.strip())
