"""The facts of a recorded opening, so that the planner can say what a profile would do to it."""

from ortcfg.backends.capi.library import runtime
from ortcfg.machine.here import this_machine
from ortcfg.model.source import Model
from ortcfg.plan.facts import C_API, OFFICIAL_API, OWN_API, Facts, ProgramOptions
from ortcfg.plan.planner.decision import with_model
from ortcfg.plan.planner.program import ADD_ENTRY
from ortcfg.recording.layout import Setup


def facts_of(setup: Setup, model: Model) -> Facts:
    """As they would be on this machine, in a process that `ortcfg run` has started."""
    machine = this_machine()
    if machine.huge_pages.tunable_at_start is None:
        machine = machine._replace(huge_pages=machine.huge_pages._replace(tunable_at_start="1"))
    facts = Facts(
        api={"ortcfg": OWN_API, "python": OFFICIAL_API, "c": C_API}[setup.api],
        runtime=runtime().build,
        machine=machine,
        callers=tuple(setup.callers),
        program=_program_of(setup),
    )
    return with_model(facts, model)


def _program_of(setup: Setup) -> ProgramOptions | None:
    if (options := setup.options) is None:
        return None
    calls = [(ADD_ENTRY, key, text) for key, text in options.entries.items()]
    return ProgramOptions(
        attributes=options.attributes,
        calls=(*calls, *map(tuple, options.calls), *((method,) for method in options.not_kept)),
        providers=options.providers,
        available_providers=tuple(setup.providers),
        disabled_optimizers=tuple(options.disabled_optimizers),
        may_be_seeded=bool(setup.why_not_cached),
    )
