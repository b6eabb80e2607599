"""The facts of an opening through the C API."""

from typing import Any

from ortcfg.backends.capi.environment import environment_facts
from ortcfg.backends.capi.library import runtime
from ortcfg.machine.here import this_machine
from ortcfg.plan.facts import OWN_API, Facts


def gather_facts(**about_the_model: Any) -> Facts:
    in_force, was_forked = environment_facts()
    return Facts(
        OWN_API,
        runtime().build,
        this_machine(),
        environment=in_force,
        was_forked=was_forked,
        **about_the_model,
    )
