"""The arguments of `bench` and `tune`, checked alike in the library and on the command line."""

from collections.abc import Iterable
from typing import Any

from ortcfg.errors import ArgumentError, Source
from ortcfg.measure.metrics import METRICS, OBJECTIVES
from ortcfg.settings.catalogue import Catalogue
from ortcfg.settings.declaration import SettingSpec
from ortcfg.settings.entries import check_entries, flatten, layer
from ortcfg.settings.kinds import FLAG, TEXT, Choice, Integer, ListOf, Number
from ortcfg.settings.values import Settings

GENERATING = (
    SettingSpec("shapes.*", Integer(), "The size of a dynamic dimension in generated inputs."),
    SettingSpec("seed", Integer(), "Seeds the generated inputs. Unset, it is 0."),
)

_MEASURING = (
    *GENERATING,
    SettingSpec("workload.concurrency", Integer(1, 1024), "Callers at the same time."),
    SettingSpec("workload.rate", Number(0.01), "Requests a second. Unset, they come back to back."),
    SettingSpec("workload.sessions", Integer(1, 1024), "Sessions of the model, called in turn."),
    SettingSpec("budget", Number(1), "The most seconds to take."),
    SettingSpec("duration", Number(0.01, 3600), "Seconds of requests in each sample."),
    SettingSpec("timeout", Number(0.1), "Seconds after which a sample counts as hung."),
    SettingSpec("tolerance", Number(0, 0.5), "The relative difference allowed in outputs: 1e-4."),
)

BENCH = (*_MEASURING, SettingSpec("rounds", Integer(1, 10_000), "Samples of each profile: 10."))

TUNE = (
    *_MEASURING,
    SettingSpec("objective", Choice(*OBJECTIVES), "What to improve. Unset, it is latency."),
    *(
        SettingSpec(
            f"limits.{name}",
            Number(),
            f"The {'least' if metric.higher_is_better else 'most'} {metric.label} to accept"
            + (f" ({metric.unit})." if metric.unit else "."),
        )
        for name, metric in METRICS.items()
    ),
    SettingSpec("only", ListOf(TEXT), "Try only these keys."),
    SettingSpec("lossy", FLAG, "Also try settings that change the numbers."),
    SettingSpec("fix_shapes", FLAG, "Also try fixing the dimensions at the measured sizes."),
)


def checked(declared: Iterable[SettingSpec], caller: str, needed: str, **given: Any) -> Settings:
    """`needed` names the arguments for which None means nothing."""
    for name in needed.split():
        if given[name] is None:
            raise ArgumentError(f"{caller}: {name} cannot be None. Leave it out for its default.")
    catalogue = Catalogue(declared)
    entries = layer(flatten("", given, Source(caller), catalogue), catalogue)
    good, problems = check_entries(entries.values(), catalogue)
    if problems:
        raise ArgumentError("\n".join(map(str, problems)))
    return Settings(good)
