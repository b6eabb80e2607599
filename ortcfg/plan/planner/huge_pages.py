"""How `env.huge_pages` is granted. It is a wish: where it cannot be, nothing fails or warns.

There are two ways. In a process that started with glibc's tunable, as under `ortcfg run`, all
memory has huge pages. Otherwise a `Session` can use ortcfg's own allocator in place of its arena.
"""

from ortcfg.plan.facts import Facts
from ortcfg.settings.areas.memory import ARENA
from ortcfg.settings.areas.process import HUGE_PAGES
from ortcfg.settings.areas.run import SHRINKAGE
from ortcfg.settings.conflicts import provider_names, uses_shared_arena
from ortcfg.settings.values import Settings

_USE_RUN = "start the program with 'ortcfg run'"


def why_skipped(settings: Settings, facts: Facts) -> str | None:
    """Why these settings ask for huge pages in vain, if they do."""
    if not settings.get(HUGE_PAGES):
        return None
    machine = facts.machine.huge_pages
    if machine.why_unavailable or machine.malloc_uses_them:
        return machine.why_unavailable
    if machine.tunable_at_start == "0":
        return "GLIBC_TUNABLES has glibc.malloc.hugetlb=0"
    if facts.api.owns_environment:
        return _why_no_allocator(settings, facts)
    if not machine.glibc_has_tunable:
        return "an official session needs glibc 2.35 or later for huge pages"
    return f"it comes too late, as glibc reads its tunable when a process starts; {_USE_RUN}"


def _why_no_allocator(settings: Settings, facts: Facts) -> str | None:
    # An environment has room for one shared CPU allocator, and the arena has the first claim.
    keys = [*settings, *(facts.environment or ())]
    if uses_shared_arena(settings) or any(key.startswith("env.arena.") for key in keys):
        return f"the shared arena leaves no room for ortcfg's allocator; {_USE_RUN}"
    if set(provider_names(settings)) - {"cpu"}:
        return f"ortcfg's allocator serves only sessions on the CPU alone; {_USE_RUN}"
    if settings.effective(ARENA) and not settings.get(SHRINKAGE):
        return "the arena keeps its memory between runs, so there are no page faults to save"
    return None


def needs_allocator(settings: Settings, facts: Facts) -> bool:
    """Whether a session with these decided settings takes its huge pages from our allocator."""
    return bool(settings.get(HUGE_PAGES)) and not facts.machine.huge_pages.malloc_uses_them
