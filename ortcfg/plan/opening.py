"""Opening a plan's model with either back end: through the cache, and past the last guards."""

from pathlib import Path
from typing import Generic, Literal, NamedTuple, Protocol, TypeVar

from ortcfg.cache.building import NotCached
from ortcfg.errors import OrtError, ProfileError
from ortcfg.machine.runtime_packages import warn_of_install_fault
from ortcfg.model.description import Description
from ortcfg.plan.caching import cached_model, for_optimized, quiet
from ortcfg.plan.guards import block_layout
from ortcfg.plan.plan import Plan
from ortcfg.plan.program import profile_keys
from ortcfg.settings.areas.model_files import SAVED_MODEL, SAVED_WEIGHTS_MIN_SIZE
from ortcfg.settings.areas.process import CACHE
from ortcfg.settings.conflicts import why_not_cached
from ortcfg.support.log import warn, warn_once

S = TypeVar("S")

CacheState = Literal["hit", "built", "skipped", "off"]


class BackEnd(Protocol[S]):
    def open(self, plan: Plan, known: Description | None) -> S:
        """A session. `known` describes the source, if the plan is for its optimized form."""

    def describe(self, session: S) -> Description: ...

    def trial_load(self, plan: Plan) -> Description:
        """Load the model, describe it and release it. Raises `OrtError` if the runtime fails."""


class Opened(NamedTuple, Generic[S]):
    session: S
    plan: Plan
    cache: CacheState


def open_planned(plan: Plan, back_end: BackEnd[S], needs_cache: bool = False) -> Opened[S]:
    """Whatever goes wrong with the cache, the session is right, and only `needs_cache` raises."""
    warn_of_install_fault()
    opened = _open(plan, back_end, needs_cache)
    metadata = back_end.describe(opened.session).metadata
    block_layout.require_same_layout(plan.source, metadata)
    if SAVED_MODEL in profile_keys(plan.settings):
        saved = Path(plan.settings[SAVED_MODEL]).absolute()
        block_layout.stamp(saved, metadata)
        _warn_unless_it_loads(saved, plan, back_end)
    return opened


def _open(plan: Plan, back_end: BackEnd[S], needs_cache: bool) -> Opened[S]:
    if not plan.settings.get(CACHE):
        return Opened(
            back_end.open(plan, None), plan, "skipped" if CACHE in plan.skipped else "off"
        )
    reason = why_not_cached(plan.settings)
    if plan.source.is_ort_format():
        reason = "a .ort model is optimized already"
    if reason:
        return _without_cache(plan, back_end, reason)

    through_cache = _through_cache(plan, back_end)
    if isinstance(through_cache, Opened):
        return through_cache
    # This comes before any word about the cache, because it raises if the model is at fault.
    opened = _without_cache(plan, back_end, through_cache.reason)
    if needs_cache:
        remedy = "Remove the cause, or set the key to false."
        raise ProfileError([plan.settings.error(CACHE, through_cache.reason, remedy)])
    reason = through_cache.reason
    warn_once(f"Loaded the model {plan.source} without the cache: {reason}.", topic=reason)
    return opened


def _through_cache(plan: Plan, back_end: BackEnd[S]) -> Opened[S] | NotCached:
    entry = cached_model(plan, back_end.trial_load)
    if isinstance(entry, NotCached):
        return entry
    try:
        session = back_end.open(for_optimized(plan, entry.path), entry.description)
    except ProfileError:
        raise
    except Exception as error:  # The official API's errors share no narrower base.
        return NotCached(f"its entry did not load ({error})")
    if not entry.files.is_current():
        return NotCached("its entry changed while it was being loaded")
    return Opened(session, plan, "built" if entry.was_built else "hit")


def _without_cache(plan: Plan, back_end: BackEnd[S], reason: str) -> Opened[S]:
    session = back_end.open(plan, None)
    uncached = plan.varied({CACHE: None})._replace(skipped={**plan.skipped, CACHE: reason})
    return Opened(session, uncached, "skipped")


def _warn_unless_it_loads(saved: Path, plan: Plan, back_end: BackEnd[S]) -> None:
    """The runtime does not check what it saves, and can write a model that it cannot read."""
    reading_only: dict[str, object] = dict.fromkeys(plan.settings.keys_under("ep"))
    reading_only["session.load_model_format"] = plan.settings.get("session.save_model_format")
    try:
        back_end.trial_load(quiet(for_optimized(plan, saved)).varied(reading_only))
    except OrtError as error:
        remedy = "Check that the disk has room, or save it at a lower optimization level."
        if SAVED_WEIGHTS_MIN_SIZE in plan.settings:
            remedy = f"Raise or remove {SAVED_WEIGHTS_MIN_SIZE}: shapes must stay in the model."
        message = f"the runtime cannot load the model that it saved ({error})"
        warn(str(plan.settings.warning(SAVED_MODEL, message, remedy)))
