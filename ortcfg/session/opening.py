"""From settings to native objects, past every guard."""

from collections.abc import Iterator
from pathlib import Path

from ortcfg.core.environment import Environment, environment_for, fit_threads
from ortcfg.core.library import runtime
from ortcfg.core.options import NativeOptions
from ortcfg.core.session import NativeSession, open_native
from ortcfg.errors import Problem
from ortcfg.model.source import Model
from ortcfg.plan.guards import block_layout
from ortcfg.plan.guards.machine import machine_problems
from ortcfg.plan.guards.model import model_problems
from ortcfg.profiles.resolver import ProfileLike, settings_of
from ortcfg.settings.areas.model_files import SAVED_MODEL
from ortcfg.settings.conflicts import conflicts
from ortcfg.settings.values import Settings, enforce, raise_errors
from ortcfg.support.files import StrPath


def environment(profile: ProfileLike = None, *, config_dir: StrPath | None = None) -> Environment:
    """The process's `OrtEnv`. A profile's `env.*` settings shape it, if it is given in time."""
    settings = Settings() if profile is None else settings_of(profile, config_dir)
    own = fit_threads(Settings(settings.entries[key] for key in settings.keys_under("env")))
    if own:
        raise_errors(machine_problems(own, runtime().version))
    return environment_for(own)


def problems_here(settings: Settings, model: Model | None = None) -> Iterator[Problem]:
    yield from machine_problems(fit_threads(settings), runtime().version)
    if model:
        yield from model_problems(model, settings)


def _cleared(settings: Settings, model: Model | None = None) -> Settings:
    counted = fit_threads(settings)
    enforce([*conflicts(settings), *problems_here(counted, model)])
    return counted


def open_options(settings: Settings) -> NativeOptions:
    return NativeOptions(_cleared(settings))


def open_session(model: Model, settings: Settings) -> NativeSession:
    settings = _cleared(settings, model)
    if settings.get("cache.enabled"):
        from ortcfg.cache.models import open_cached

        session = open_cached(model, settings)
    else:
        session = open_native(model, settings)
    block_layout.require_same_layout(model, session.description.metadata)
    if SAVED_MODEL in settings:
        block_layout.stamp(Path(settings[SAVED_MODEL]), session.description.metadata)
    return session
