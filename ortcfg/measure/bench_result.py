"""The result of `bench`."""

import json
from typing import Any

from ortcfg.reports.comparison import answer, caveats, metric_table
from ortcfg.reports.notes import conditions_line, notes
from ortcfg.reports.words import aligned
from ortcfg.results.comparison import Comparison, ProfileResult
from ortcfg.results.measurement import Measurement
from ortcfg.results.result_file import read_result, result_data
from ortcfg.support.files import StrPath, write_text


class BenchResult:
    """Profiles that were measured side by side. Printing it gives the answer and its table."""

    def __init__(self, measurement: Measurement) -> None:
        self._measurement = measurement

    @property
    def summary(self) -> str:
        """A line for each later profile: what is better, by how much, and at what cost."""
        return "\n".join([*answer(self._measurement), *caveats(self._measurement.conditions)])

    @property
    def profiles(self) -> list[ProfileResult]:
        """Each profile's settings and samples, the baseline first."""
        return self._measurement.profiles

    @property
    def comparisons(self) -> list[Comparison]:
        """Each later profile's ratio to the first, for each metric."""
        return self._measurement.comparisons

    @property
    def notes(self) -> list[str]:
        """What a reader must know beside the figures."""
        return notes(self._measurement)

    @property
    def not_comparable(self) -> dict[str, str]:
        """For each model whose outputs prove nothing, by its name, the reason."""
        return dict(self._measurement.conditions.not_comparable)

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C ended the measuring."""
        return self._measurement.interrupted

    def to_dict(self, samples: bool = True) -> dict[str, Any]:
        """The result as data that JSON can hold, with the medians and the comparisons.

        Like the files, it quotes nothing of a program's own, so that it can be shared.

        Args:
            samples: Whether to include each profile's raw samples.
        """
        return result_data(self._measurement, samples)

    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Keep the raw samples, as JSON that every later release can load.

        Args:
            path: The file to write.
            overwrite: Whether to replace a file that exists.
        """
        write_text(path, json.dumps(self.to_dict()) + "\n", overwrite)

    @classmethod
    def load(cls, path: StrPath) -> "BenchResult":
        """Read a result again.

        Args:
            path: A file that `save`, `bench output=` or `tune samples=` wrote.

        Raises:
            FileError: It cannot be read, is damaged, or is in a newer format.
        """
        return cls(read_result(path))

    def save_report(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write one self-contained HTML page with plots. Needs the `report` extra.

        Args:
            path: The file to write.
            overwrite: Whether to replace a file that exists.
        """
        from ortcfg.reports.pages.comparison import comparison_page  # It needs matplotlib.

        shared = self._measurement.for_sharing()
        write_text(path, comparison_page(shared, self.summary, notes(shared)), overwrite)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BenchResult) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        table, lines = metric_table(self._measurement), [self.summary, ""]
        if table.rows:
            rows = [table.heading, *([text for text, _ in row] for row in table.rows)]
            lines += aligned(rows, "   ")
        if table.folded:
            lines.append(table.folded_line())
        return "\n".join([*lines, conditions_line(self._measurement.conditions), *self.notes])
