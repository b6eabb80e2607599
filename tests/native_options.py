"""Native options with no model, which only the tests need."""

from ortcfg.backends.capi.library import runtime
from ortcfg.backends.capi.options import NativeOptions
from ortcfg.plan.plan import PlanRequest
from ortcfg.plan.planner import carry_out
from ortcfg.profiles.resolver import Resolved


def open_options(settings):
    request = PlanRequest(Resolved(None, settings), runtime().build)
    return carry_out(request, lambda plan: NativeOptions(plan.settings))
