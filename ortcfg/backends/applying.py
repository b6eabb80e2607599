"""Applying a plan, in the same way for every back end, and whether it is stored or new.

A back end never works around a failure. It reports a `Refusal`, and gets another plan.
"""

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from ortcfg.backends.install_check import warn_of_install_fault
from ortcfg.backends.mappings import require_room_for_mappings
from ortcfg.machine.thread_limits import exceeded_limit
from ortcfg.plan.facts import EnvironmentChanged, Facts, Refusal, Refused
from ortcfg.plan.plan import LAYOUT_STAMP, Plan, PlannedEntry
from ortcfg.plan.store import find_plan
from ortcfg.profiles.chosen import ChosenProfile
from ortcfg.support.dependencies import state_of
from ortcfg.support.guest import ignoring, raise_if_the_programs
from ortcfg.support.log import warn, warn_once

if TYPE_CHECKING:
    from ortcfg.plan.preparing.verifying import Trial

T = TypeVar("T")


class BackEnd(Protocol[T]):
    def gather_facts(self) -> Facts: ...

    def open(self, plan: Plan, facts: Facts) -> T:
        """A session of the plan's entry, or else of the facts' model."""

    def metadata_of(self, session: T) -> Mapping[str, str]: ...

    def start_trial(self, plan: Plan, facts: Facts) -> "Trial": ...


def open_session(profile: ChosenProfile, back_end: BackEnd[T]) -> tuple[T, Plan]:
    """Open a model with a profile, and give the plan's warnings."""
    warn_of_install_fault()

    def start_trial(plan: Plan, facts: Facts) -> "Trial":
        require_room_for_threads(plan)
        return back_end.start_trial(plan, facts)

    def attempt(facts: Facts) -> tuple[T, Plan]:
        plan = find_plan(profile, facts, start_trial)
        return apply(plan, facts, back_end), plan

    session, plan = until_accepted(back_end.gather_facts, attempt)
    give_warnings(plan)
    return session, plan


def until_accepted(gather_facts: Callable[[], Facts], attempt: Callable[[Facts], T]) -> T:
    """Make the attempt, and make it again with each refusal among the facts."""
    refusals: tuple[Refusal, ...] = ()
    while True:
        try:
            return attempt(gather_facts()._replace(refusals=refusals))
        except EnvironmentChanged:
            continue
        except Refused as error:
            if error.refusal in refusals:
                raise  # The planner has no way round it.
            refusals += (error.refusal,)


def apply(plan: Plan, facts: Facts, back_end: BackEnd[T]) -> T:
    require_room_for_threads(plan)
    if plan.replacement:
        facts = facts._replace(model_path=plan.replacement, model_bytes=None)
    if plan.entry:
        session = _open_entry(plan, plan.entry, facts, back_end)
    else:
        session = back_end.open(plan, facts)
    saved_for = back_end.metadata_of(session).get(LAYOUT_STAMP)
    if saved_for not in (None, plan.block_layout):
        raise Refused(Refusal("layout", str(saved_for)))
    if plan.fails_once_open:
        raise Refused(Refusal("opened"))
    return session


def give_warnings(plan: Plan) -> None:
    for text, topic in plan.warnings:
        if topic is None:
            warn(text)
        else:
            warn_once(text, topic)


def require_room_for_threads(plan: Plan) -> None:
    """These limits move by the second, so no plan can rely on them."""
    if plan.new_threads and (room := exceeded_limit(plan.new_threads)):
        raise Refused(Refusal("threads", room.reason, number=room.number))


def _open_entry(plan: Plan, entry: PlannedEntry, facts: Facts, back_end: BackEnd[T]) -> T:
    require_room_for_mappings(entry)
    try:
        session = back_end.open(plan, facts)
    except Refused as error:
        if error.refusal.subject != "load":
            raise
        raise Refused(
            Refusal("cache", f"its entry did not load ({error.refusal.reason})")
        ) from None
    except EnvironmentChanged:
        raise
    except Exception as error:  # The official API's errors share no narrower base.
        raise_if_the_programs(error)
        raise Refused(Refusal("cache", f"its entry did not load ({error})")) from None
    if any(state_of(path) != state for path, state in entry.files.items()):
        raise Refused(Refusal("cache", "its entry changed while it was being loaded"))
    with ignoring(OSError):
        os.utime(os.path.dirname(entry.path))  # Eviction reads this as the time of last use.
    return session


def model_facts(model: Any) -> dict[str, Any]:
    """The fields of `Facts` for a model's path or bytes."""
    if isinstance(model, bytes):
        return {"model_bytes": model}
    as_given = os.fspath(model)
    path = as_given if os.path.isabs(as_given) else os.path.join(os.getcwd(), as_given)
    # `..` stays, because it may follow a link.
    return {"model_path": path.replace(f"{os.sep}.{os.sep}", os.sep), "model_as_given": as_given}
