"""The result of `bench`."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ortcfg.measure.answer import answer, metric_table
from ortcfg.measure.comparison import Comparison, ProfileResult, compare
from ortcfg.measure.metrics import Workload
from ortcfg.measure.result_file import FORMAT_VERSION, StoredResult, read_result
from ortcfg.recording.summary import percent
from ortcfg.support.files import StrPath, write_text

MODEL_SEPARATOR = " + "


@dataclass(frozen=True, repr=False)
class BenchResult:
    """Profiles that were measured side by side. Printing it gives the answer and its table.

    Attributes:
        model: The model's path, or "(bytes)". Several are joined by " + ".
        model_sha256: The hash of the model's file when measuring began, joined likewise.
        runtime: The version of ONNX Runtime.
        cpu: The processor, and how many of its CPUs could be used.
        workload: The `concurrency`, `rate`, `sessions` and `processes` of the requests. A replay
            adds `description` and `runtime_share`, and a command has `description` and `command`,
            which holds only the program's name.
        shapes: The size of each dynamic dimension that was the same in all the inputs.
        assumed_shapes: Those of them that ortcfg chose.
        tolerance: The relative difference that outputs were allowed.
        interrupted: Whether Ctrl-C ended the measuring.
        profiles: Each profile's settings and samples, the baseline first.
        input_notes: The part of `notes` that says which inputs were made up or left out.
        not_comparable: For each model whose outputs prove nothing, by its name, the reason.
    """

    model: str
    model_sha256: str
    runtime: str
    cpu: str
    workload: dict[str, Any]
    shapes: dict[str, int]
    assumed_shapes: dict[str, int]
    tolerance: float
    interrupted: bool
    profiles: list[ProfileResult]
    input_notes: list[str] = field(default_factory=list)
    not_comparable: dict[str, str] = field(default_factory=dict)
    # For each failure and note that may quote a program's secrets, what files say in its place.
    _shared_texts: dict[str, str] = field(default_factory=dict, compare=False)

    @property
    def summary(self) -> str:
        """A line for each later profile: what is better, by how much, and at what cost."""
        lines = answer(self.profiles, self.tolerance, self._leading_metrics())
        return "\n".join([*lines, *self._runtime_share()])

    @property
    def comparisons(self) -> list[Comparison]:
        """Each later profile's ratio to the first, for each metric."""
        baseline, *others = self.profiles
        return [found for profile in others for found in compare(profile, baseline).values()]

    @property
    def notes(self) -> list[str]:
        """What a reader must know beside the figures."""
        notes = [f"Assumed shapes.{name}={size}." for name, size in self.assumed_shapes.items()]
        notes += self.input_notes
        for profile in self.profiles:
            notes += self._notes_on(profile)
        for model, reason in self.not_comparable.items():
            notes.append(f"{model} is not comparable: {reason}.")
        baseline = self.profiles[0]
        if "command" in self.workload:
            notes.append("A command's output is discarded, and not compared.")
        elif baseline.samples and baseline.output_difference is None and not self.not_comparable:
            # A result that an earlier release stored says it only in this way.
            notes.append("Outputs were not compared: the model's own outputs vary from run to run.")
        if self.interrupted:
            notes.append("Interrupted: this is what was measured until then.")
        return notes

    def to_dict(self, samples: bool = True) -> dict[str, Any]:
        """The result as data that JSON can hold, with the medians and the comparisons.

        Like the files, it quotes nothing of a program's own, so that it can be shared.

        Args:
            samples: Whether to include each profile's raw samples.
        """
        shared = self._for_sharing()
        data = {name: getattr(shared, name) for name in StoredResult._fields}
        data["profiles"] = []
        for profile in shared.profiles:
            raw = [sample._asdict() for sample in profile.samples] if samples else []
            data["profiles"].append(
                profile._asdict() | {"metrics": profile.metrics, "samples": raw}
            )
        comparisons = [comparison._asdict() for comparison in self.comparisons]
        return {"format_version": FORMAT_VERSION, **data, "comparisons": comparisons}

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
        return cls(**read_result(path))

    def save_report(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write one self-contained HTML page with plots. Needs the `report` extra.

        Args:
            path: The file to write.
            overwrite: Whether to replace a file that exists.
        """
        write_text(path, self._page(self.summary, self._for_sharing().notes), overwrite)

    def __repr__(self) -> str:
        table, lines = metric_table(self.profiles), [self.summary, ""]
        if table.rows:
            rows = [table.heading, *([text for text, _ in row] for row in table.rows)]
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            lines += ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        if table.folded:
            lines.append(table.folded_line())
        return "\n".join([*lines, self._conditions(), *self.notes])

    def _for_sharing(self) -> "BenchResult":
        """A copy whose failures and notes hold no argument or option of a program."""
        profiles = [
            profile._replace(failure=self._shared_texts.get(profile.failure or "", profile.failure))
            for profile in self.profiles
        ]
        notes = [self._shared_texts.get(note, note) for note in self.input_notes]
        return replace(self, profiles=profiles, input_notes=notes, _shared_texts={})

    def _page(self, summary: str, notes: Sequence[str]) -> str:
        # Imported late, because it needs matplotlib.
        from ortcfg.measure.report import comparison_page

        return comparison_page(self._title(), summary, self._conditions(), notes, self.profiles)

    def _title(self) -> str:
        if "command" in self.workload:
            return self.model
        return MODEL_SEPARATOR.join(Path(path).name for path in self.model.split(MODEL_SEPARATOR))

    def _workload(self) -> Workload:
        return Workload(**{k: v for k, v in self.workload.items() if k in Workload._fields})

    def _runtime_share(self) -> list[str]:
        """For a replay, a sentence on how much of the program the figures are about."""
        share = self.workload.get("runtime_share")
        if not isinstance(share, float):
            return []
        return [f"The recorded program spent {percent(share)} of its time in the runtime."]

    def _workload_text(self) -> str:
        return str(self.workload.get("description") or self._workload())

    def _leading_metrics(self) -> list[str]:
        """With several processes, the memory that they hold together is the memory that counts."""
        return ["pss"] if self._workload().processes > 1 else []

    def _conditions(self) -> str:
        shapes = ", ".join(f"{name}={size}" for name, size in self.shapes.items())
        parts = (shapes, self._workload_text(), f"ONNX Runtime {self.runtime}", self.cpu)
        return "; ".join(part for part in parts if part)

    def _difference_of(self, profile: ProfileResult) -> str:
        found = profile.output_difference or 0
        side = "OUTSIDE" if found > self.tolerance else "within"
        return (
            f"{profile.name}'s outputs differ from the baseline's by {found:.2g}, "
            f"{side} the tolerance of {self.tolerance:g}."
        )

    def _notes_on(self, profile: ProfileResult) -> Iterator[str]:
        if profile.failure:
            yield f"{profile.name} failed: {profile.failure}"
        elif not profile.samples:
            yield f"{profile.name} was not measured in the time given."
        if profile.output_difference:
            yield self._difference_of(profile)
        processes = self._workload().processes
        workers = profile.settings.get("env.workers", processes)
        if processes > 1 and workers != processes:
            yield (
                f"{profile.name} shares the cores among {workers} workers, but {processes} "
                f"processes ran. Add env.workers={processes} to match them."
            )
