"""How far some outputs are from others, in figures that a person can judge."""

from typing import NamedTuple

WHOLLY_DIFFERENT = 1.0
# Two runs of one model that differ by more than this are random, however wide the tolerance is.
LARGEST_NOISE = 0.01


class Difference(NamedTuple):
    error: float = 0.0  # the largest in any output, relative to its largest value, and at most 1
    lowest_cosine: float | None = None
    rows: int = 0  # of scores
    equal_rows: int = 0  # those whose largest value is in the same place
    is_broken: bool = False  # It has another type or shape, or a new NaN or infinity.

    @property
    def equal_argmaxes(self) -> float | None:
        return self.equal_rows / self.rows if self.rows else None

    def exceeds(self, tolerance: float) -> bool:
        return self.is_broken or self.error > tolerance

    def joined(self, other: "Difference") -> "Difference":
        """That of both sets of outputs together."""
        cosines = [c for c in (self.lowest_cosine, other.lowest_cosine) if c is not None]
        return Difference(
            max(self.error, other.error),
            min(cosines, default=None),
            self.rows + other.rows,
            self.equal_rows + other.equal_rows,
            self.is_broken or other.is_broken,
        )


BROKEN = Difference(WHOLLY_DIFFERENT, is_broken=True)
