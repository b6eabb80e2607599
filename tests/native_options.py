"""Native options with no model, which only the tests need."""

from ortcfg.backends.capi._ffi import ffi
from ortcfg.backends.capi.facts import gather_facts
from ortcfg.backends.capi.library import runtime, text
from ortcfg.plan.planner.deciding import settle
from ortcfg.plan.planner.lowering import lower
from ortcfg.profiles.resolved import Resolved
from ortcfg.session.process import native_options
from ortcfg.settings.kinds import MAX_TEXT_BYTES


def open_options(settings):
    return native_options(Resolved(None, settings))


def plan_of(settings):
    return lower(settle(Resolved(None, settings), gather_facts()))


def config_entry(options, name):
    """Read an entry back from the runtime."""
    capacity = MAX_TEXT_BYTES + 1  # One more byte holds the NUL at its end.
    value, size = ffi.new("char[]", capacity), ffi.new("size_t*", capacity)
    runtime().call("GetSessionConfigEntry", options.session, name, value, size)
    return text(value)
