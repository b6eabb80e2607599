"""Setting up the process, or native options, without a model."""

from ortcfg.backends.applying import give_warnings, require_room_for_threads, until_accepted
from ortcfg.backends.capi.environment import Environment, environment_for, existing_environment
from ortcfg.backends.capi.facts import gather_facts
from ortcfg.backends.capi.options import NativeOptions
from ortcfg.plan.facts import Facts
from ortcfg.plan.planner.deciding import settle
from ortcfg.plan.planner.lowering import lower
from ortcfg.profiles.resolved import Resolved
from ortcfg.profiles.resolver import ProfileLike, resolve
from ortcfg.profiles.rules import settings_for
from ortcfg.settings.areas.threads import INTRA_THREADS
from ortcfg.settings.conflicts import uses_shared_pool
from ortcfg.settings.values import Settings
from ortcfg.support.files import StrPath
from ortcfg.support.forking import holding_off_forks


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
        whole = Settings()
        if profile is not None:
            whole, _ = settings_for(resolve(profile, config_dir).settings, None, ())
        elif existing := existing_environment():
            return existing
        # No session opens, so none needs the advice to set its threads.
        own = Resolved(None, whole.only(whole.keys_under("env")))
        if not uses_shared_pool(own.settings):
            own = Resolved(None, own.settings.changed({INTRA_THREADS: 1}))

        def attempt(facts: Facts) -> Environment:
            plan = lower(settle(own, facts))
            give_warnings(plan)
            require_room_for_threads(plan)
            return environment_for(plan.environment)

        return until_accepted(gather_facts, attempt)


def native_options(profile: Resolved) -> NativeOptions:
    """The profile, applied to real options. Raises `ProfileError` for what the runtime refuses."""

    def attempt(facts: Facts) -> NativeOptions:
        plan = lower(settle(profile.with_absolute_paths(), facts))
        require_room_for_threads(plan)
        options = NativeOptions(plan)
        give_warnings(plan)
        return options

    return until_accepted(gather_facts, attempt)
