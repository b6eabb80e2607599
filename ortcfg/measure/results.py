"""The result of `bench`, and its file."""

import json
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from ortcfg.errors import FileError
from ortcfg.measure.metrics import METRICS, Sample, Workload, with_unit
from ortcfg.measure.statistics import Verdict, estimate, log_ratios, typical
from ortcfg.support.files import StrPath, read_text, write_text

FORMAT_VERSION = 1
MAX_RESULT_BYTES = 256 * 2**20


class ProfileResult(NamedTuple):
    name: str
    settings: dict[str, Any]
    samples: list[Sample]
    failure: str | None
    # None when it is not known: the model's own outputs vary, or there is no sample.
    output_difference: float | None

    @property
    def metrics(self) -> dict[str, float]:
        """Each metric's median over the processes."""
        return {name: typical(self.samples, name) for name in METRICS} if self.samples else {}


class Comparison(NamedTuple):
    profile: str
    baseline: str
    metric: str
    ratio: float
    interval: tuple[float, float] | None
    verdict: Verdict


@dataclass(frozen=True, repr=False)
class BenchResult:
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

    @property
    def comparisons(self) -> list[Comparison]:
        """Each later profile's ratio to the first, for each metric."""
        baseline, *others = self.profiles
        return [
            Comparison(profile.name, baseline.name, metric, *estimate(logs, metric))
            for profile in others
            for metric in METRICS
            if (logs := log_ratios(profile.samples, baseline.samples, metric))
        ]

    @property
    def notes(self) -> list[str]:
        """What a reader must know beside the figures."""
        notes = [f"Assumed shapes.{name}={size}." for name, size in self.assumed_shapes.items()]
        for profile in self.profiles:
            if profile.failure:
                notes.append(f"{profile.name} failed: {profile.failure}")
            elif not profile.samples:
                notes.append(f"{profile.name} was not measured in the time given.")
            if profile.output_difference:
                side = "OUTSIDE" if profile.output_difference > self.tolerance else "within"
                notes.append(
                    f"{profile.name}'s outputs differ from the baseline's by "
                    f"{profile.output_difference:.2g}, {side} the tolerance of {self.tolerance:g}."
                )
        if self.profiles[0].samples and self.profiles[0].output_difference is None:
            notes.append("Outputs were not compared: the model's own outputs vary from run to run.")
        return notes + ["Interrupted: this is what was measured until then."] * self.interrupted

    def to_dict(self, samples: bool = True) -> dict[str, Any]:
        data = {field.name: getattr(self, field.name) for field in fields(self)}
        data["profiles"] = [
            profile._asdict()
            | {
                "metrics": profile.metrics,
                "samples": [s._asdict() for s in profile.samples if samples],
            }
            for profile in self.profiles
        ]
        comparisons = [comparison._asdict() for comparison in self.comparisons]
        return {"format_version": FORMAT_VERSION, **data, "comparisons": comparisons}

    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Keep the raw samples, as versioned JSON."""
        write_text(path, json.dumps(self.to_dict()) + "\n", overwrite)

    @classmethod
    def load(cls, path: StrPath) -> "BenchResult":
        try:
            data = json.loads(read_text(path, MAX_RESULT_BYTES))
            if data["format_version"] != FORMAT_VERSION:
                raise FileError(
                    f"'{path}' has format version {data['format_version']}. Upgrade ortcfg."
                )
            profiles = [
                ProfileResult(*(profile[name] for name in ProfileResult._fields))._replace(
                    samples=[Sample(**sample) for sample in profile["samples"]]
                )
                for profile in data["profiles"]
            ]
            return cls(**{f.name: (data | {"profiles": profiles})[f.name] for f in fields(cls)})
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise FileError(f"'{path}' is not a result file of ortcfg: {error!r}.") from None

    def save_report(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write one self-contained HTML page with plots. Needs the `report` extra."""
        from ortcfg.measure.report import render

        write_text(path, render(self), overwrite)

    def _conditions(self) -> str:
        shapes = ", ".join(f"{name}={size}" for name, size in self.shapes.items())
        parts = (shapes, str(Workload(**self.workload)), f"ONNX Runtime {self.runtime}", self.cpu)
        return "; ".join(filter(None, parts))

    def _table(self) -> list[list[tuple[str, Verdict | None]]]:
        """Rows of cells, each a text and its verdict: one row for each metric, under a heading."""
        measured = [profile for profile in self.profiles if profile.samples]
        compared = {(c.profile, c.metric): c for c in self.comparisons}
        rows: list[list[tuple[str, Verdict | None]]] = [
            [("", None), *((f"{p.name} (n={len(p.samples)})", None) for p in measured)]
        ]
        for name, metric in METRICS.items():
            rows.append([(metric.label, None)])
            for profile in measured:
                text, verdict = with_unit(profile.metrics[name], name), None
                if comparison := compared.get((profile.name, name)):
                    text, verdict = f"{text}  {describe_ratio(comparison)}", comparison.verdict
                rows[-1].append((text, verdict))
        return rows

    def __repr__(self) -> str:
        rows = [[text for text, _ in row] for row in self._table()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        return "\n".join([self._conditions(), *lines, *self.notes])


def describe_ratio(comparison: Comparison) -> str:
    interval = " [{:.3g}, {:.3g}]".format(*comparison.interval) if comparison.interval else ""
    return f"{comparison.ratio:.2f}x{interval} {comparison.verdict}"
