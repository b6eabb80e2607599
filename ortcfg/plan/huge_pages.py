"""How `env.huge_pages` is granted. It is a wish: where it cannot be, nothing fails or warns.

There are two ways. In a process that started with glibc's tunable, as under `ortcfg run`, all
memory has huge pages. Otherwise a `Session` can use ortcfg's own allocator in place of its arena.
"""

from ortcfg.machine import huge_pages as machine
from ortcfg.settings.areas.memory import ARENA
from ortcfg.settings.areas.process import HUGE_PAGES
from ortcfg.settings.areas.run import SHRINKAGE
from ortcfg.settings.conflicts import provider_names, uses_shared_arena
from ortcfg.settings.values import Settings

_USE_RUN = "start the program with 'ortcfg run'"
SHARED_ARENA_IN_THE_WAY = f"the shared arena leaves no room for ortcfg's allocator; {_USE_RUN}"


def why_skipped(settings: Settings, is_official: bool) -> str | None:
    """Why these settings ask for huge pages in vain, if they do."""
    if not settings.get(HUGE_PAGES):
        return None
    if reason := machine.why_unavailable():
        return reason
    if machine.malloc_uses_them():
        return None
    if machine.tunable_at_start() == "0":
        return f"{machine.TUNABLES_VARIABLE} has {machine.TUNABLE}=0"
    if is_official and not machine.glibc_has_tunable():
        return "an official session needs glibc 2.35 or later for huge pages"
    if is_official:
        return f"it comes too late, as glibc reads its tunable when a process starts; {_USE_RUN}"
    return _why_no_allocator(settings)


def _why_no_allocator(settings: Settings) -> str | None:
    if uses_shared_arena(settings):
        return SHARED_ARENA_IN_THE_WAY
    if set(provider_names(settings)) - {"cpu"}:
        return f"ortcfg's allocator serves only sessions on the CPU alone; {_USE_RUN}"
    if settings.effective(ARENA) and not settings.get(SHRINKAGE):
        return "the arena keeps its memory between runs, so there are no page faults to save"
    return None


def needs_allocator(settings: Settings) -> bool:
    """Whether a `Session` with this plan's settings takes its huge pages from our allocator."""
    return bool(settings.get(HUGE_PAGES)) and not machine.malloc_uses_them()
