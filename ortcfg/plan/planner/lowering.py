"""From a decision to the plan that a back end applies."""

from collections.abc import Iterator
from typing import Any

from ortcfg.plan.plan import Plan, PlannedProvider
from ortcfg.plan.planner import huge_pages
from ortcfg.plan.planner.decision import Decision, profile_keys
from ortcfg.plan.planner.environment import planned_environment
from ortcfg.plan.planner.guards.machine import new_threads
from ortcfg.plan.planner.program import read_program
from ortcfg.plan.planner.providers import plugin_module
from ortcfg.plan.planner.steps import clones_options, run_steps, session_steps
from ortcfg.settings.areas.graph import DISABLED_OPTIMIZERS
from ortcfg.settings.areas.memory import ARENA, SHARED_ARENA
from ortcfg.settings.areas.process import CACHE
from ortcfg.settings.areas.run import SHRINKAGE
from ortcfg.settings.areas.threads import INTRA_THREADS
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.conflicts import provider_names, uses_only_the_cpu, uses_shared_arena
from ortcfg.settings.providers import KNOWN_PROVIDERS, Provider
from ortcfg.settings.values import Settings

_LEFT_OUT = "..."


def lower(decision: Decision) -> Plan:
    """The plan that opens the facts' model itself, with the decision's settings."""
    facts, settings = decision.facts, decision.settings
    ours, program = profile_keys(settings), facts.program
    uses_own_allocator = huge_pages.needs_allocator(settings, facts)
    if uses_own_allocator:
        # It is shared with the session as an arena would be, but it has nothing to shrink.
        settings = settings.changed({SHARED_ARENA: True, SHRINKAGE: None})
    providers = None
    if "providers" in ours and facts.api.name != "c":
        providers = tuple(map(planned_provider, settings["providers"]))
    theirs = read_program(program).settings if program else Settings()
    threads = theirs.get(INTRA_THREADS, 0)
    loses_workers = program and settings.get(INTRA_THREADS) == 1 and threads != 1
    return Plan(
        environment=planned_environment(decision),
        providers=providers,
        entry=None,
        replacement=facts.model_path if decision.replaced else None,
        steps=session_steps(settings, facts.api, program),
        clones_options=bool(
            program and facts.api.name == "c" and clones_options(settings, program)
        ),
        run_steps=run_steps(settings, facts.api),
        settings=settings.plain(),
        new_threads=sum(new_threads(decision.settings.only(ours)).values()),
        block_layout=facts.machine.block_layout,
        uses_own_allocator=uses_own_allocator,
        disabled_optimizers=_disabled_optimizers(decision),
        expected_providers=tuple(program.providers) if program and providers is None else (),
        absent_arenas=tuple(_absent_arenas(settings, theirs)) if program else (),
        async_threads=threads if loses_workers else None,
        fails_once_open=decision.fails_once_open,
        warnings=decision.warnings,
        described=described(decision),
    )


def described(decision: Decision) -> dict[str, Any]:
    entries = decision.settings.entries
    return {
        "model": decision.replaced or decision.facts.model_path or "(bytes)",
        "replaced_by": decision.facts.model_path if decision.replaced else None,
        "profile": decision.profile_name,
        "rules": list(decision.rules),
        "settings": decision.settings.plain(),
        "sources": {key: str(entry.source) for key, entry in entries.items()},
        "skipped": dict(decision.skipped),
        "cache": "skipped" if CACHE in decision.skipped else "off",
        "for_sharing": _for_sharing(decision),
    }


def _for_sharing(decision: Decision) -> dict[str, Any]:
    """Text from variables, and what the program sets beyond our keys, may be secret."""
    settings = decision.settings
    shown, ours = settings.as_written(), profile_keys(settings)
    shown |= {key: _LEFT_OUT for key in settings.keys_under("unchecked") if key not in ours}
    program = decision.facts.program
    if program and "providers" in shown and any(program.providers.values()):
        shown["providers"] = provider_names(settings)
    # A reason may quote the value that was skipped.
    reasons = {
        key: _LEFT_OUT if key.startswith("unchecked.") else decision.asked.hidden_in(reason)
        for key, reason in decision.skipped.items()
    }
    return {"settings": shown, "skipped": reasons}


def planned_provider(provider: Provider) -> PlannedProvider:
    known = KNOWN_PROVIDERS.get(provider.name)
    return PlannedProvider(
        name=provider.name,
        api_name=known.api_name if known else None,
        options=provider.option_texts,
        library=provider.library,
        plugin_module=plugin_module(provider.name),
        device_index=provider.device_index,
        is_optional=provider.optional,
    )


def _disabled_optimizers(decision: Decision) -> tuple[str, ...]:
    """The official argument would take the place of the config entry, so it must name both."""
    program, settings = decision.facts.program, decision.settings
    theirs = program.disabled_optimizers if program else ()
    if not theirs or DISABLED_OPTIMIZERS not in profile_keys(settings):
        return theirs
    ours = CATALOGUE[DISABLED_OPTIMIZERS].kind.text(settings[DISABLED_OPTIMIZERS])
    return (*theirs, *ours.split(";"))


def _absent_arenas(settings: Settings, theirs: Settings) -> Iterator[str]:
    """A run of the program's may ask to shrink one, and would then fail."""
    if (
        theirs.effective(ARENA)
        and not settings.effective(ARENA)
        and not uses_shared_arena(settings)
    ):
        yield "cpu"
    if uses_only_the_cpu(settings) and not uses_only_the_cpu(theirs):
        yield "gpu"
