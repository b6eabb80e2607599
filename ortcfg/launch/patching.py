"""`ortcfg.patch`: a profile for the official sessions that other code opens."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from ortcfg.backends.official.package import prepare_import
from ortcfg.launch import hook
from ortcfg.profiles.choosing import choose
from ortcfg.profiles.chosen import ChosenProfile, patches

if TYPE_CHECKING:
    from ortcfg.profiles.resolver import ProfileLike
    from ortcfg.support.files import StrPath


class Patch:
    """It is in force from the moment that it is made, until `undo` or the end of its block."""

    def __init__(self, profile: ChosenProfile) -> None:
        self._name = profile.name
        prepare_import(profile.telemetry)
        patches[self] = profile
        try:
            hook.install()
        except BaseException:
            self.undo()
            raise

    def undo(self) -> None:
        """End the patch. Sessions that were opened under it keep its profile."""
        if patches.pop(self, None):
            hook.uninstall()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.undo()

    def __repr__(self) -> str:
        state = "in force" if self in patches else "undone"
        return f"<ortcfg.patch of profile {self._name or '(unnamed)'}, {state}>"


def patch(
    profile: ProfileLike = None, *, config_dir: StrPath | None = None, strict: bool = False
) -> Patch:
    """Apply a profile to every official session that this process opens from now on.

    Use the result in a `with` block, or keep it and call its `undo()`. Patches nest, and the
    innermost applies. It makes no difference whether `onnxruntime` has been imported yet.

    Args:
        profile: Anything that `ortcfg.Session` takes as its profile, with the same default.
        config_dir: The folder that holds your `profile/` folder.
        strict: Whether a key that cannot apply to a session is an error. If not, it is skipped,
            with one warning.

    Raises:
        ProfileError: The profile is wrong.
    """
    return Patch(choose(profile, config_dir, strict)._replace(strict=strict, is_named=False))
