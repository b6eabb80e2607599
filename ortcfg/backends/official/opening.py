"""Opening an official session under a profile: the one path of `run`, `patch` and the subclass."""

import os
import time
from typing import Any, NamedTuple

from ortcfg.backends.applying import model_facts, open_session
from ortcfg.backends.official import forks, history, private
from ortcfg.backends.official.back_end import OfficialBackEnd
from ortcfg.backends.official.private import OpenArguments, OpenMethod
from ortcfg.backends.official.program_options import Snapshot
from ortcfg.backends.report import REPORT_ATTRIBUTE, Report, announce
from ortcfg.errors import OrtcfgError, StateError, is_wrong_on_this_cpu
from ortcfg.profiles.chosen import ChosenProfile
from ortcfg.support.callers import callers_among
from ortcfg.support.forking import holding_off_forks
from ortcfg.support.guest import own_imports, raise_if_the_programs
from ortcfg.support.identity import IdentityTable
from ortcfg.support.log import warn_once

_ORIGIN_ATTRIBUTE = "_ortcfg_origin"


class Origin(NamedTuple):
    """What a session keeps from its first open, to plan again when its providers change.

    It is plain data, because some subclasses pickle their attributes.
    """

    profile: ChosenProfile
    callers: tuple[str, ...]


_last_options: IdentityTable[Snapshot] = IdentityTable()


def give_profile(session: Any, profile: ChosenProfile | None) -> None:
    """From now on, the session opens with this profile or none, whatever patch is in force."""
    attributes = private.attributes_of(session)
    if profile:
        attributes[_ORIGIN_ATTRIBUTE] = Origin(profile, callers_among(profile.openers))
    else:
        attributes.pop(_ORIGIN_ATTRIBUTE, None)
        attributes.pop(REPORT_ATTRIBUTE, None)


def has_profile(session: Any) -> bool:
    return _ORIGIN_ATTRIBUTE in private.attributes_of(session)


def open_with_profile(session: Any, method: OpenMethod, arguments: OpenArguments) -> None:
    """Unless the profile is strict, any failure of ours leaves the session that the program asked
    for, and a warning. A failure of the program's own raises the official error."""
    origin: Origin = private.attributes_of(session)[_ORIGIN_ATTRIBUTE]
    if arguments.disabled_optimizers is not None:  # It may be an iterator, which is read twice.
        arguments = arguments._replace(disabled_optimizers=set(arguments.disabled_optimizers))
    started, source = time.perf_counter(), private.given_model(session)
    try:
        with holding_off_forks():
            described, reason = _open(session, method, arguments, origin), ""
    except Exception as error:
        raise_if_the_programs(error)
        if must_raise(error, origin.profile) and _is_loadable(source):
            if isinstance(error, OrtcfgError):
                # The official constructor would take this for a provider's failure, and try again.
                private.disable_fallback(session)
            _add_cures(error, source)
            raise
        described, reason = None, str(error).rstrip(".") or repr(error)
    if described is None:
        _open_as_asked(session, method, arguments)
        described = without_profile(source, origin.profile, reason)
    conclude(session, described, origin.profile, started)


def must_raise(error: Exception, profile: ChosenProfile) -> bool:
    return profile.strict or is_wrong_on_this_cpu(error)


def without_profile(source: str | bytes, profile: ChosenProfile, reason: str) -> Report:
    """Warn that a model has been opened as its program asked, and describe that."""
    with own_imports():
        from ortcfg.profiles.resolved import Resolved  # Imported late: this is a rare failure.
        from ortcfg.profiles.rules import without_rules

    name = "(bytes)" if isinstance(source, bytes) else os.path.abspath(source)
    warn_once(f"Opened the model {name} without the profile: {reason}.", topic=reason)
    skipped = dict.fromkeys(without_rules(Resolved.of(profile).settings), reason)
    return {
        # A message of the runtime may quote a secret.
        "for_sharing": {"skipped": dict.fromkeys(skipped, "the profile could not be applied")},
        "model": name,
        "replaced_by": None,
        "profile": profile.name,
        "rules": [],
        "settings": {},
        "sources": {},
        "skipped": skipped,
        "cache": "skipped" if "cache.enabled" in skipped else "off",
    }


def conclude(session: Any, described: Report, profile: ChosenProfile, started: float) -> None:
    """Give a session that has just opened its report."""
    native = private.native_of(session)
    forks.watch(native)
    report = announce(described, native.get_providers(), started, profile, "python")
    private.attributes_of(session)[REPORT_ATTRIBUTE] = report


def _open(session: Any, method: OpenMethod, arguments: OpenArguments, origin: Origin) -> Report:
    source = private.given_model(session)
    if not _is_loadable(source):
        raise StateError("it is not an ordinary file, so ortcfg cannot look into it")
    options = _program_options(session, arguments)
    about_the_session = model_facts(source) | {
        "callers": origin.callers,
        "program": options.as_facts(arguments, private.is_fallback(session, arguments)),
    }
    back_end = OfficialBackEnd(session, method, arguments, options, about_the_session)
    _, plan = open_session(origin.profile, back_end)
    obtained = private.native_of(session).get_providers()
    for name in plan.expected_providers:
        if name not in obtained:
            warn_once(f"The program asked for {name}, and runs on {', '.join(obtained)}.")
    return plan.described


def _program_options(session: Any, arguments: OpenArguments) -> Snapshot:
    given, earlier = private.given_options(session), _last_options.get(session)
    # Once their patch has ended, what is in the options is known only from the last open.
    is_forgotten = given is not None and history.calls_made_on(given) is None
    if (
        earlier
        and is_forgotten
        and earlier.unlisted is None
        and not private.is_new(session, arguments)
    ):
        return earlier
    options = Snapshot.of(given)
    _last_options.put(session, options)
    return options


def _open_as_asked(session: Any, method: OpenMethod, arguments: OpenArguments) -> None:
    try:
        private.open_with(session, method, arguments, private.given_options(session))
    except Exception as error:
        raise_if_the_programs(error)
        _add_cures(error, private.given_model(session))
        raise


def _is_loadable(source: str | bytes) -> bool:
    """Reading from a pipe would take the model away from the runtime."""
    return isinstance(source, bytes) or (os.path.isfile(source) and os.path.getsize(source) > 0)


def _add_cures(error: Exception, source: str | bytes) -> None:
    if isinstance(error, OrtcfgError) or not _is_loadable(source):
        return
    with own_imports():
        from ortcfg.plan.planner.load_errors import cures_for_source  # Only a failure needs it.

    notes = [f"ortcfg: {cure}" for cure in cures_for_source(source, str(error))]
    if notes:  # Python 3.10, which `run` reaches too, has no `add_note`.
        error.__notes__ = [*getattr(error, "__notes__", ()), *notes]
