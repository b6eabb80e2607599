"""Applying a plan to one official session."""

from typing import Any

from ortcfg.backends.official import private
from ortcfg.backends.official.environment import apply_to_environment
from ortcfg.backends.official.options import run_options, session_options
from ortcfg.backends.official.private import OpenArguments, OpenMethod
from ortcfg.backends.official.program_options import ProgramOptions, note_as_shown
from ortcfg.backends.official.providers import choose_providers, why_unusable
from ortcfg.errors import OrtcfgError, OrtError
from ortcfg.model.description import Description
from ortcfg.plan.opening import Opened, open_planned
from ortcfg.plan.plan import Plan
from ortcfg.plan.program import profile_keys
from ortcfg.plan.providers import unavailable
from ortcfg.settings.areas.graph import DISABLED_OPTIMIZERS
from ortcfg.settings.areas.threads import INTRA_THREADS
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.values import raise_errors
from ortcfg.support.identity import IdentityTable
from ortcfg.support.log import warn_once

_GENERAL_FAILURE = 1  # ORT_FAIL, for an official error, which carries no code

# A native session's options own the custom operators and the initializers that it uses.
_load_options: IdentityTable[Any] = IdentityTable()


class OfficialBackEnd:
    """It opens the program's own session object, through the official method."""

    def __init__(
        self, session: Any, method: OpenMethod, arguments: OpenArguments, program: ProgramOptions
    ) -> None:
        self._session, self._method = session, method
        self._arguments, self._program = arguments, program

    def apply(self, plan: Plan, strict: bool) -> Opened[Any]:
        plan = _with_usable_providers(plan, strict)
        apply_to_environment(plan.settings)
        opened = open_planned(plan, self, needs_cache=strict)
        shown = _load_options.get(private.native_of(self._session))
        if opened.cache in ("hit", "built"):
            # A program may give these to its next model, so they must not be the cache's.
            shown = session_options(plan.settings, self._program)
            private.show_options(self._session, shown)
        note_as_shown(shown, self._program)
        return opened

    def open(self, plan: Plan, known: Description | None) -> Any:
        options, arguments = self._options_and_arguments(plan)
        optimized = plan.source if known else None
        has_no_workers = (
            INTRA_THREADS in profile_keys(plan.settings) and plan.settings[INTRA_THREADS] == 1
        )
        runs = private.RunMethods(run_options(plan.settings), has_no_workers)
        private.open_with(self._session, self._method, arguments, options, optimized, runs)
        private.show_options(self._session, options)
        _load_options.put(private.native_of(self._session), options)
        if known:
            private.show_description(self._session, known)
        return self._session

    def describe(self, session: Any) -> Description:
        return private.describe_native(private.native_of(session))

    def trial_load(self, plan: Plan) -> Description:
        options, arguments = self._options_and_arguments(plan)
        if "providers" not in profile_keys(plan.settings):
            arguments = arguments._replace(providers=None, provider_options=None)
        try:
            return private.describe_native(private.new_native(plan.source, options, arguments))
        except OrtcfgError:
            raise
        except Exception as error:  # The official API's errors share no narrower base.
            raise OrtError(_GENERAL_FAILURE, str(error)) from None

    def _options_and_arguments(self, plan: Plan) -> tuple[Any, OpenArguments]:
        settings, arguments = plan.settings, self._arguments
        options = session_options(settings, self._program)
        if "providers" in profile_keys(settings):
            chosen = choose_providers(options, list(settings["providers"]))
            arguments = chosen._replace(disabled_optimizers=arguments.disabled_optimizers)
        if arguments.disabled_optimizers and DISABLED_OPTIMIZERS in profile_keys(settings):
            # The argument would take the place of the config entry, so it must name both.
            ours = CATALOGUE[DISABLED_OPTIMIZERS].kind.text(settings[DISABLED_OPTIMIZERS])
            both = {*arguments.disabled_optimizers, *ours.split(";")}
            arguments = arguments._replace(disabled_optimizers=both)
        return options, arguments


def _with_usable_providers(plan: Plan, strict: bool) -> Plan:
    """A missing provider costs the profile only that provider, and not its whole list."""
    if "providers" not in profile_keys(plan.settings):
        return plan
    usable, reasons = [], []
    for provider in plan.settings["providers"]:
        if failure := why_unusable(provider):
            problem = unavailable(provider, failure, plan.settings)
            if strict and not provider.optional:
                raise_errors([problem])
            warn_once(f"Going on without the provider {provider.name}. {problem}")
            reasons.append(problem.message)
        else:
            usable.append(provider)
    if not reasons:
        return plan
    skipped = {**plan.skipped, "providers": "; ".join(reasons)}
    return plan.varied({"providers": tuple(usable)})._replace(skipped=skipped)
