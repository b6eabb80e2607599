"""`ortcfg.InferenceSession`: the official class, with a profile. Importing this loads the API."""

import os
from collections.abc import Sequence
from typing import Any

from ortcfg.backends.official import private
from ortcfg.backends.official.opening import give_profile, open_with_profile
from ortcfg.errors import ArgumentError, did_you_mean
from ortcfg.plan.report import REPORT_ATTRIBUTE
from ortcfg.profiles.imposed import choose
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
        give_profile(self, choose(profile, config_dir, strict=False))
        super().__init__(path_or_bytes, sess_options, providers, provider_options, **kwargs)

    def __repr__(self) -> str:
        report = vars(self).get(REPORT_ATTRIBUTE)
        return str(report.short("ortcfg.InferenceSession") if report else super().__repr__())


def _open(session: InferenceSession, *arguments: Any, **keywords: Any) -> None:
    method = getattr(_Official, private.OPEN_METHOD)
    open_with_profile(session, method, private.OpenArguments(*arguments, **keywords))


setattr(InferenceSession, private.OPEN_METHOD, _open)
