"""A profile as arguments for the official API, for code that opens the session itself."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ortcfg.backends.applying import give_warnings, until_accepted
from ortcfg.backends.official.back_end import gather_facts
from ortcfg.backends.official.options import session_options
from ortcfg.backends.official.providers import choose_providers
from ortcfg.errors import Problem
from ortcfg.plan.facts import Facts
from ortcfg.plan.planner.deciding import decide, settle
from ortcfg.plan.planner.guards.model import written_files
from ortcfg.plan.planner.lowering import lower
from ortcfg.plan.planner.merging import without_shared_pool
from ortcfg.plan.planner.portability import with_portable_level
from ortcfg.profiles.resolver import ProfileLike, resolve
from ortcfg.settings.areas.graph import DENORMALS
from ortcfg.settings.areas.process import WORKERS
from ortcfg.settings.declaration import Route
from ortcfg.settings.target import ReportLoss, Target
from ortcfg.settings.values import Settings, raise_errors
from ortcfg.support.files import StrPath

_REMEDY = (
    "Use ortcfg.InferenceSession, which takes the whole profile, or pass allow_loss=True to go on "
    "without it."
)


class OfficialOptions(Target):
    title = "onnxruntime.SessionOptions"
    mapped = frozenset(
        {Route.TYPED, Route.ENTRY, "free_dimensions", "custom_ops_libraries", WORKERS}
    )
    # Through the official API, the last would change the calling thread's floats for good.
    unsupported = frozenset({Route.RUN_TYPED, Route.RUN_ENTRY, "providers", DENORMALS})

    def fit(self, key: str, value: Any, lose: ReportLoss) -> Any:
        return value  # The session opens on this machine, so `auto` can be counted here.


class OfficialSession(OfficialOptions):
    title = "onnxruntime.InferenceSession"
    mapped = OfficialOptions.mapped | {"providers"}
    unsupported = OfficialOptions.unsupported - {"providers"}


def onnxruntime_options(
    profile: ProfileLike = None, *, allow_loss: bool = False, config_dir: StrPath | None = None
) -> Any:
    """A profile as an `onnxruntime.SessionOptions`.

    Args:
        profile: A name, a list of names, a `Profile`, a mapping, `SessionOptions` or a handler.
            None means the registered default handler, or else the profile of `patch` or
            `ortcfg run`, `ORTCFG_PROFILE` or `default`.
        allow_loss: Whether to leave out what such options cannot carry: providers, run options,
            the cache, rules and `env.*`. If not, they raise `ProfileError`.
        config_dir: The folder that holds your `profile/` folder.
    """
    return _arguments(OfficialOptions(), profile, config_dir, allow_loss)["sess_options"]


def onnxruntime_kwargs(
    profile: ProfileLike = None, *, allow_loss: bool = False, config_dir: StrPath | None = None
) -> dict[str, Any]:
    """A profile as every argument of `onnxruntime.InferenceSession` but the model.

    Args:
        profile: As for `onnxruntime_options`.
        allow_loss: Whether to leave out what the arguments cannot carry: run options, the cache,
            rules and `env.*`. If not, they raise `ProfileError`.
        config_dir: The folder that holds your `profile/` folder.
    """
    return _arguments(OfficialSession(), profile, config_dir, allow_loss)


def _arguments(
    target: Target, profile: ProfileLike, config_dir: StrPath | None, allow_loss: bool
) -> dict[str, Any]:
    resolved = resolve(profile, config_dir)
    refused = [] if allow_loss else target.carry(resolved.settings, _REMEDY).losses
    # Dropping a shared pool would leave each session with the runtime's own, which spins.
    carried = target.carry(without_shared_pool(resolved.settings), _REMEDY).settings
    resolved = resolved._replace(settings=with_portable_level(carried)).with_absolute_paths()
    risks = list(_risks(resolved.settings))

    def attempt(facts: Facts) -> dict[str, Any]:
        raise_errors([*refused, *decide(resolved, facts).problems, *risks])
        plan = lower(settle(resolved, facts))
        kwargs = {"sess_options": session_options(plan.steps)}
        if isinstance(target, OfficialSession):
            chosen = choose_providers(kwargs["sess_options"], plan.providers or ())
            if chosen.providers:
                kwargs.update(providers=chosen.providers, provider_options=chosen.provider_options)
            if any(provider.name != "cpu" for provider in plan.providers or ()):
                # With its fallback on, the session would move to the CPU after any failure.
                kwargs["enable_fallback"] = False
        give_warnings(plan)
        return kwargs

    return until_accepted(gather_facts, attempt)


def _risks(settings: Settings) -> Iterator[Problem]:
    """What the other routes guard against by seeing the model, and by making the calls."""
    for key, path in dict(written_files(settings, Path())).items():
        if os.path.lexists(path):
            message = f"'{path}' exists, and may be the very model that is about to be loaded"
            yield settings.error(key, message, "Remove that file, or name another.")
