"""Opening an official session under a profile: the one path of `run`, `patch` and the subclass."""

import os
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from ortcfg.backends.official import forks, history, private
from ortcfg.backends.official.back_end import OfficialBackEnd
from ortcfg.backends.official.package import runtime_build
from ortcfg.backends.official.private import OpenArguments, OpenMethod
from ortcfg.backends.official.program_options import (
    ProgramOptions,
    read_program,
    requested_providers,
)
from ortcfg.errors import FOREIGN_LAYOUT, OrtcfgError, ProfileError, StateError
from ortcfg.model.source import Model
from ortcfg.plan.load_errors import cures
from ortcfg.plan.plan import PlanRequest
from ortcfg.plan.planner import carry_out
from ortcfg.plan.program import profile_keys
from ortcfg.plan.report import REPORT_ATTRIBUTE, Report
from ortcfg.profiles.imposed import Choice
from ortcfg.profiles.rules import calling_modules, without_rules
from ortcfg.settings.values import Settings
from ortcfg.support.forking import holding_off_forks
from ortcfg.support.identity import IdentityTable
from ortcfg.support.log import warn_once

_ORIGIN_ATTRIBUTE = "_ortcfg_origin"
_FALLING_BACK = "a provider failed, and the official API fell back to others"


class Origin(NamedTuple):
    """What a session keeps from its first open, to plan again when its providers change.

    It is plain data, because some subclasses pickle their attributes.
    """

    choice: Choice
    callers: Collection[str]


_last_options: IdentityTable[ProgramOptions] = IdentityTable()


def give_profile(session: Any, choice: Choice | None) -> None:
    """From now on, the session opens with this profile or none, whatever patch is in force."""
    if choice:
        setattr(session, _ORIGIN_ATTRIBUTE, Origin(choice, calling_modules()))
    else:
        vars(session).pop(_ORIGIN_ATTRIBUTE, None)
        vars(session).pop(REPORT_ATTRIBUTE, None)


def has_profile(session: Any) -> bool:
    return _ORIGIN_ATTRIBUTE in vars(session)


def open_with_profile(session: Any, method: OpenMethod, arguments: OpenArguments) -> None:
    """Unless the choice is strict, any failure of ours leaves the session that the program asked
    for, and a warning. A failure of the program's own raises the official error."""
    choice: Choice = getattr(session, _ORIGIN_ATTRIBUTE).choice
    if arguments.disabled_optimizers is not None:  # It may be an iterator, which is read twice.
        arguments = arguments._replace(disabled_optimizers=set(arguments.disabled_optimizers))
    started, source = time.perf_counter(), private.given_model(session)
    try:
        with holding_off_forks():
            report = _open(session, method, arguments, started)
    except Exception as error:
        if _gives_wrong_numbers(error) or (choice.strict and _is_loadable(source)):
            if isinstance(error, OrtcfgError):
                # The official constructor would take this for a provider's failure, and try again.
                session.disable_fallback()
            _add_cures(error, source)
            raise
        report, reason = None, str(error).rstrip(".") or repr(error)
    if report is None:
        report = _open_as_asked(session, method, arguments, reason, started)
    forks.watch(private.native_of(session))
    setattr(session, REPORT_ATTRIBUTE, report)
    report.announce(choice.verbose)


def _open(session: Any, method: OpenMethod, arguments: OpenArguments, started: float) -> Report:
    origin: Origin = getattr(session, _ORIGIN_ATTRIBUTE)
    source, strict = private.given_model(session), origin.choice.strict
    if not _is_loadable(source):
        raise StateError("it is not an ordinary file, so ortcfg cannot look into it")
    model, options = Model.of(source), _program_options(session, arguments)
    request = PlanRequest(
        origin.choice.profile,
        runtime_build(),
        model,
        origin.callers,
        read_program(options, arguments, model),
    )
    skipped = {"providers": _FALLING_BACK} if private.is_fallback(session, arguments) else {}
    back_end = OfficialBackEnd(session, method, arguments, options)
    _, plan, cache = carry_out(request, lambda plan: back_end.apply(plan, strict), strict, skipped)
    obtained = session.get_providers()
    if "providers" not in profile_keys(plan.settings):
        for name in requested_providers(arguments):
            if name not in obtained:
                warn_once(f"The program asked for {name}, and runs on {', '.join(obtained)}.")
    return Report.of(plan, cache, obtained, started)


def _program_options(session: Any, arguments: OpenArguments) -> ProgramOptions:
    given, earlier = private.given_options(session), _last_options.get(session)
    # Once their patch has ended, what is in the options is known only from the last open.
    is_forgotten = given is not None and history.calls_made_on(given) is None
    if (
        earlier
        and is_forgotten
        and earlier.untraced is None
        and not private.is_new(session, arguments)
    ):
        return earlier
    options = ProgramOptions.of(given)
    _last_options.put(session, options)
    return options


def _open_as_asked(
    session: Any, method: OpenMethod, arguments: OpenArguments, reason: str, started: float
) -> Report:
    source = private.given_model(session)
    try:
        private.open_with(session, method, arguments, private.given_options(session))
    except Exception as error:
        _add_cures(error, source)
        raise
    name = "(bytes)" if isinstance(source, bytes) else os.path.abspath(source)
    warn_once(f"Opened the model {name} without the profile: {reason}.", topic=reason)
    profile = getattr(session, _ORIGIN_ATTRIBUTE).choice.profile
    skipped = dict.fromkeys(without_rules(profile.settings), reason)
    return Report.without_profile(name, profile.name, skipped, session.get_providers(), started)


def _is_loadable(source: str | bytes) -> bool:
    """Reading from a pipe would take the model away from the runtime."""
    return isinstance(source, bytes) or (os.path.isfile(source) and os.path.getsize(source) > 0)


def _gives_wrong_numbers(error: Exception) -> bool:
    return isinstance(error, ProfileError) and any(p.code == FOREIGN_LAYOUT for p in error.problems)


def _add_cures(error: Exception, source: str | bytes) -> None:
    if not isinstance(error, OrtcfgError) and _is_loadable(source):
        model = Model(source if isinstance(source, bytes) else Path(source).absolute())
        for cure in cures(model, Settings(), str(error)):
            error.add_note(f"ortcfg: {cure}")
