"""Suggesting the word that was meant."""

from collections.abc import Iterable

from ortcfg.support.guest import own_imports


def did_you_mean(word: str, known: Iterable[str], cutoff: float = 0.7) -> str:
    """A question that offers the nearest spelling, or nothing when none is near."""
    with own_imports():
        from difflib import get_close_matches  # Imported late: only a mistake needs it.

    by_lower_case = {name.lower(): name for name in known}
    nearest = get_close_matches(word[:200].lower(), by_lower_case, n=1, cutoff=cutoff)
    return f"Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""
