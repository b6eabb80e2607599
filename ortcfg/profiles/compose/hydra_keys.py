"""Telling Hydra's own overrides from ours, without importing Hydra."""


def is_for_hydra(line: str) -> bool:
    """Whether an override sets Hydra itself, as `hydra.sweep.dir=out` does."""
    return line.lstrip("+~").startswith(("hydra.", "hydra/"))
