"""A change to the baseline's settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ortcfg.machine.cpus import cpus_here
from ortcfg.reports.words import shown
from ortcfg.settings.areas.process import CACHE
from ortcfg.settings.areas.rules import is_replacement_key
from ortcfg.settings.areas.threads import INTRA_THREADS, STOP_SPINNING
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.conflicts import conflicts
from ortcfg.settings.thread_counts import auto_threads
from ortcfg.settings.values import Settings

Change = dict[str, Any]  # flat keys and canonical values; None takes a key back

# These keys act on the pool's threads, and a session with one thread has no pool.
POOL_KEYS = ("session.intra_op.", STOP_SPINNING, "session.dynamic_block_base")


def describe_change(change: Change, profiles: Mapping[str, Mapping[str, Any]] | None = None) -> str:
    """A change as the overrides that would make it, after the name of a profile that it has."""
    for name, settings in (profiles or {}).items():
        if all(change.get(key) == value for key, value in settings.items() if key != CACHE):
            rest = {key: change[key] for key in change if key not in settings}
            if settings.get(CACHE) and not change.get(CACHE):
                rest[CACHE] = False
            return f"{name} {describe_change(rest)}".strip()
    return " ".join(f"{key}={_spelt(key, value)}" for key, value in sorted(change.items()))


def _spelt(key: str, value: Any) -> str:
    if value is None:
        return "null"
    if is_replacement_key(key):
        return Path(value).name  # Its folder is a temporary one.
    return shown(CATALOGUE[key].kind.plain(value))


def takes_effect(settings: Settings, change: Change) -> bool:
    """Whether the change alters the settings, without a conflict or a key that does nothing."""
    changed = settings.changed(change)
    if _has_one_thread(changed) and any(key.startswith(POOL_KEYS) for key in change):
        return False
    return dict(changed) != dict(settings) and len(conflicts(changed)) <= len(conflicts(settings))


def _has_one_thread(settings: Settings) -> bool:
    threads = settings.get(INTRA_THREADS)
    return bool((cores_for(settings) if threads == "auto" else threads) == 1)


def cores_for(settings: Settings) -> int:
    return auto_threads(cpus_here(), settings.get("env.workers", 1)).number
