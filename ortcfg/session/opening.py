"""Applying a plan with the cffi back end."""

from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

from ortcfg.backends.capi.environment import Environment, environment_for
from ortcfg.backends.capi.library import runtime
from ortcfg.backends.capi.session import NativeSession
from ortcfg.errors import OrtError
from ortcfg.model.description import Description
from ortcfg.plan import huge_pages
from ortcfg.plan.guards.graph_capture import refuse_graph_capture
from ortcfg.plan.load_errors import cures
from ortcfg.plan.opening import Opened, open_planned
from ortcfg.plan.plan import Plan, PlanRequest
from ortcfg.plan.planner import make_plan
from ortcfg.profiles.resolver import ProfileLike, Resolved, resolve
from ortcfg.profiles.rules import settings_for
from ortcfg.session.forks import ForkSafeSession
from ortcfg.settings.areas.process import HUGE_PAGES
from ortcfg.settings.values import Settings, raise_errors
from ortcfg.support.files import StrPath
from ortcfg.support.forking import holding_off_forks
from ortcfg.support.log import warn

S = TypeVar("S")


class NativeBackEnd:
    def open(self, plan: Plan, known: Description | None) -> ForkSafeSession:
        return _load(plan, lambda attempt: ForkSafeSession(attempt, known))

    def describe(self, session: ForkSafeSession) -> Description:
        return session.native.description

    def trial_load(self, plan: Plan) -> Description:
        # It never runs, and only one session at a time can be created on huge pages.
        with closing(_load(plan.varied({HUGE_PAGES: None}), NativeSession)) as session:
            return session.description


def _load(plan: Plan, create: Callable[[Plan], S]) -> S:
    """An optional provider may fail as late as this, when it meets its device."""
    try:
        return create(plan)
    except OrtError as error:
        providers = list(plan.settings.get("providers", ()))
        optional = next((provider for provider in providers if provider.optional), None)
        if optional is None:
            message = "\n".join([str(error), *cures(plan.source, plan.settings, str(error))])
            raise OrtError(error.code, message) from None
        providers.remove(optional)
        session = _load(plan.varied({"providers": tuple(providers)}), create)
        warn(f"Going on without the optional provider {optional.name}: {error}")
        return session


def open_session(plan: Plan) -> Opened[ForkSafeSession]:
    session, plan, cache = open_planned(plan, NativeBackEnd())
    refuse_graph_capture(plan.settings, session.native.providers)
    if huge_pages.needs_allocator(plan.settings) and not session.native.uses_huge_page_allocator:
        skipped = {**plan.skipped, HUGE_PAGES: huge_pages.SHARED_ARENA_IN_THE_WAY}
        plan = plan.varied({HUGE_PAGES: None})._replace(skipped=skipped)
    return Opened(session, plan, cache)


def environment(profile: ProfileLike = None, *, config_dir: StrPath | None = None) -> Environment:
    """The process's `OrtEnv`, made at first use.

    Args:
        profile: Its `env.*` settings shape the environment, if it is given before the first
            session opens. It is anything that `Session` takes. None asks for nothing.
        config_dir: The folder that holds your `profile/` folder.

    Raises:
        ProfileError: The environment exists already, and cannot give what the profile asks.
    """
    with holding_off_forks():
        if profile is None:
            return environment_for(Settings())
        whole, _ = settings_for(resolve(profile, config_dir).settings, None, ())
        own = Resolved(None, whole.only(whole.keys_under("env")))
        plan = make_plan(PlanRequest(own, runtime().build))
        raise_errors(plan.problems)
        return environment_for(plan.settings)
