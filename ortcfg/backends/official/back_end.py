"""Applying a plan to one official session."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from ortcfg.backends.official import environment, history, private, runs
from ortcfg.backends.official.options import session_options
from ortcfg.backends.official.package import runtime_build
from ortcfg.backends.official.private import OpenArguments, OpenMethod
from ortcfg.backends.official.program_options import Snapshot, note_as_shown
from ortcfg.machine.here import this_machine
from ortcfg.plan.facts import OFFICIAL_API, Api, Facts
from ortcfg.plan.plan import Plan
from ortcfg.support.guest import own_imports
from ortcfg.support.identity import IdentityTable

if TYPE_CHECKING:
    from ortcfg.plan.preparing.verifying import Trial

# A native session's options own the custom operators and the initializers that it uses.
_load_options: IdentityTable[Any] = IdentityTable()


def gather_facts(api: Api = OFFICIAL_API, **about_the_session: Any) -> Facts:
    in_force = environment.in_force()
    return Facts(api, runtime_build(), this_machine(), environment=in_force, **about_the_session)


class OfficialBackEnd:
    """It opens the program's own session object, through the official method."""

    def __init__(
        self,
        session: Any,
        method: OpenMethod,
        arguments: OpenArguments,
        program: Snapshot,
        about_the_session: dict[str, Any],
    ) -> None:
        self._session, self._method = session, method
        self._arguments, self._program = arguments, program
        self._about_the_session = about_the_session

    def gather_facts(self) -> Facts:
        return gather_facts(**self._about_the_session)

    def open(self, plan: Plan, facts: Facts) -> Any:
        session, entry = self._session, plan.entry
        options, arguments = self._options_and_arguments(plan)
        other_model = entry.path if entry else plan.replacement
        with runs.making_changeable_natives() if runs.changes_runs(plan) else nullcontext():
            private.open_with(session, self._method, arguments, options, other_model)
        native = private.native_of(session)
        _load_options.put(native, options)
        if runs.changes_runs(plan):
            runs.change_runs(native, plan)
        if entry:
            # A program may give these to its next model, so they must not be the cache's.
            options = session_options(entry.source_steps, self._program)
            private.show_description(session, entry.description)
        private.show_options(session, options)
        note_as_shown(options, self._program)
        return session

    def metadata_of(self, session: Any) -> Mapping[str, str]:
        return dict(private.native_of(session).model_meta.custom_metadata_map)

    def start_trial(self, plan: Plan, facts: Facts) -> "Trial":
        with own_imports():
            from ortcfg.backends.official.trial import OfficialTrial  # A warm start is spared it.

        options, arguments = self._options_and_arguments(plan)
        if plan.providers is None:
            arguments = arguments._replace(providers=None, provider_options=None)
        return OfficialTrial(plan, facts, options, arguments, private.given_options(self._session))

    def _options_and_arguments(self, plan: Plan) -> tuple[Any, OpenArguments]:
        environment.apply_to_environment(plan)
        options, arguments = session_options(plan.steps, self._program), self._arguments
        if (theirs := private.given_options(self._session)) is not None:
            history.stand_in(options, theirs)
        if plan.providers is not None:
            with own_imports():
                from ortcfg.backends.official.providers import choose_providers

            arguments = choose_providers(options, plan.providers)
        return options, arguments._replace(
            disabled_optimizers=set(plan.disabled_optimizers) or None
        )
