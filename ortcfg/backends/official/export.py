"""A profile as arguments for the official API, for code that opens the session itself."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ortcfg.backends.official.options import session_options
from ortcfg.backends.official.package import runtime_build
from ortcfg.backends.official.providers import choose_providers, why_unusable
from ortcfg.errors import Problem
from ortcfg.plan.guards.model import written_files
from ortcfg.plan.plan import PlanRequest
from ortcfg.plan.planner import make_plan
from ortcfg.plan.program import without_shared_pool
from ortcfg.plan.providers import report_unavailable
from ortcfg.profiles.resolver import ProfileLike, resolve
from ortcfg.settings.areas.graph import DENORMALS
from ortcfg.settings.areas.process import WORKERS
from ortcfg.settings.declaration import Route
from ortcfg.settings.target import ReportLoss, Target
from ortcfg.settings.values import Settings, enforce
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
    unsupported = frozenset({Route.RUN_TYPED, Route.RUN_ENTRY, "providers"})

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
            None means the registered default handler, or else `default`.
        allow_loss: Whether to leave out what such options cannot carry: providers, run options,
            the cache, rules and `env.*`. If not, they raise `ProfileError`.
        config_dir: The folder that holds your `profile/` folder.
    """
    return session_options(_planned(OfficialOptions(), profile, config_dir, allow_loss))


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
    settings = _planned(OfficialSession(), profile, config_dir, allow_loss)
    options, usable = session_options(settings), []
    for provider in settings.get("providers", ()):
        if failure := why_unusable(provider):
            report_unavailable(provider, failure, settings)
        else:
            usable.append(provider)
    kwargs = {"sess_options": options}
    chosen = choose_providers(options, usable)
    if chosen.providers:
        kwargs |= {"providers": chosen.providers, "provider_options": chosen.provider_options}
    if any(provider.name != "cpu" for provider in usable):
        # With its fallback on, the session would move to the CPU after any failure.
        kwargs["enable_fallback"] = False
    return kwargs


def _planned(
    target: Target, profile: ProfileLike, config_dir: StrPath | None, allow_loss: bool
) -> Settings:
    resolved = resolve(profile, config_dir)
    refused = [] if allow_loss else target.carry(resolved.settings, _REMEDY).losses
    # Dropping a shared pool would leave each session with the runtime's own, which spins.
    carried = target.carry(without_shared_pool(resolved.settings), _REMEDY).settings
    plan = make_plan(PlanRequest(resolved._replace(settings=carried), runtime_build()))
    enforce([*refused, *plan.problems, *_risks(plan.settings)])
    return plan.settings


def _risks(settings: Settings) -> Iterator[Problem]:
    """What the other routes guard against by seeing the model, and by making the calls."""
    for key, path in dict(written_files(settings, Path())).items():
        if os.path.lexists(path):
            message = f"'{path}' exists, and may be the very model that is about to be loaded"
            yield settings.error(key, message, "Remove that file, or name another.")
    if settings.get(DENORMALS):
        message = "through the official API, this changes the calling thread's floats for good"
        yield settings.warning(DENORMALS, message, "ortcfg.Session keeps it to its own runs.")
