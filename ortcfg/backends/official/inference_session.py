"""`ortcfg.InferenceSession`: the official class, with a profile. Importing this loads the API."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ortcfg.backends.official import private
from ortcfg.backends.official.opening import give_profile, open_with_profile
from ortcfg.backends.report import REPORT_ATTRIBUTE, short_text
from ortcfg.errors import ArgumentError
from ortcfg.profiles.choosing import choose
from ortcfg.profiles.chosen import is_unnamed
from ortcfg.support.forking import holding_off_forks
from ortcfg.support.spelling import did_you_mean

if TYPE_CHECKING:
    from ortcfg.profiles.resolver import ProfileLike
    from ortcfg.support.files import StrPath

_Official: Any = private.session_class()


class InferenceSession(_Official):  # type: ignore[misc]
    """A real `onnxruntime.InferenceSession`, with a profile merged into its options."""

    _ortcfg_opens_itself = True  # A patch leaves such a session to the method below.

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: Any = None,
        providers: Sequence[str | tuple[str, dict[Any, Any]]] | None = None,
        provider_options: Sequence[dict[Any, Any]] | None = None,
        *,
        profile: ProfileLike = None,
        config_dir: StrPath | None = None,
        **kwargs: Any,
    ) -> None:
        """Open a model. A key of the profile that cannot apply here is skipped, with a warning.

        Args:
            path_or_bytes: The model's path, or its bytes.
            sess_options: Official options. The profile wins over them, and they are not changed.
                An `ortcfg.SessionOptions` is itself the profile, or lies under `profile`.
            providers: The execution providers, unless the profile has its own.
            provider_options: One dict of options for each of `providers`.
            profile: Anything that `ortcfg.Session` takes as its profile, with the same default.
            config_dir: The folder that holds your `profile/` folder.
            kwargs: The official class's other keywords, such as `disabled_optimizers`.

        Raises:
            ProfileError: The profile is wrong.
        """
        for name in kwargs:  # The official class ignores a keyword that it does not know.
            if hint := did_you_mean(name, ("profile", "config_dir")):
                raise ArgumentError(f"InferenceSession takes no {name}=. {hint}")
        if "strict" in kwargs:
            raise ArgumentError("InferenceSession takes no strict=. Use ortcfg.patch(strict=True).")
        with holding_off_forks():
            if sess_options is not None and type(sess_options).__module__.startswith("ortcfg."):
                profile, sess_options = _layered(sess_options, profile, config_dir), None
            give_profile(self, choose(profile, config_dir, strict=False))
            super().__init__(path_or_bytes, sess_options, providers, provider_options, **kwargs)

    def __repr__(self) -> str:
        report = vars(self).get(REPORT_ATTRIBUTE)
        return str(short_text(report, "ortcfg.InferenceSession") if report else super().__repr__())


def _layered(options: Any, profile: ProfileLike, config_dir: StrPath | None) -> ProfileLike:
    from ortcfg.profiles.profile import Profile  # Whoever made the options has loaded these.
    from ortcfg.profiles.resolver import resolve

    if is_unnamed(profile):
        return options  # type: ignore[no-any-return]
    under, over = resolve(options, config_dir), resolve(profile, config_dir)
    layered, _ = Profile._inspect(under.settings.updated(over.settings).entries.values(), over.name)
    return layered


def _open(session: InferenceSession, *arguments: Any, **keywords: Any) -> None:
    method = getattr(_Official, private.OPEN_METHOD)
    open_with_profile(session, method, private.OpenArguments(*arguments, **keywords))


setattr(InferenceSession, private.OPEN_METHOD, _open)
