"""The arguments of the verbs that measure, for the library and the command line alike."""

from collections.abc import Iterable, Mapping
from typing import Any

from ortcfg.errors import ArgumentError, Source
from ortcfg.results.difference import WHOLLY_DIFFERENT
from ortcfg.results.metrics import COMMAND_METRICS, METRICS, OBJECTIVES
from ortcfg.settings.catalogue import Catalogue
from ortcfg.settings.declaration import SettingSpec
from ortcfg.settings.entries import check_entries, flatten, layer
from ortcfg.settings.kinds import FLAG, TEXT, Choice, Integer, ListOf, Number
from ortcfg.settings.values import Settings

GENERATING = (
    SettingSpec("shapes.*", Integer(), "The size of a dynamic dimension in generated inputs."),
    SettingSpec("seed", Integer(), "Seeds the generated inputs. Unset, it is 0."),
)

TOLERANCE = SettingSpec(
    "tolerance", Number(0, WHOLLY_DIFFERENT), "The relative difference allowed in outputs: 1e-4."
)
DEFAULT_TOLERANCE = 1e-4

_MEASURING = (
    *GENERATING,
    SettingSpec("workload.concurrency", Integer(1, 1024), "Callers at the same time."),
    SettingSpec("workload.rate", Number(0.01), "Requests a second. Unset, they come back to back."),
    SettingSpec("workload.sessions", Integer(1, 1024), "Sessions of the model, called in turn."),
    SettingSpec("workload.processes", Integer(1, 256), "Processes that serve at the same time."),
    SettingSpec("budget", Number(1), "The most seconds to take."),
    SettingSpec("duration", Number(0.01, 3600), "Seconds of requests in each sample."),
    SettingSpec("timeout", Number(0.1), "Seconds after which a sample counts as hung."),
    TOLERANCE,
)

BENCH = (*_MEASURING, SettingSpec("rounds", Integer(1, 10_000), "Samples of each profile: 10."))

TRACE = (
    *GENERATING,
    SettingSpec("duration", Number(0.01, 60), "The most seconds of calls to trace: 1."),
    SettingSpec("timeout", Number(0.1), "Seconds after which the model counts as hung."),
)


def _limit_on(name: str) -> SettingSpec:
    metric = METRICS[name]
    bound = "lowest" if metric.higher_is_better else "highest"
    unit = f", in {metric.unit}" if metric.unit else ""
    return SettingSpec(f"limits.{name}", Number(), f"The {bound} {metric.label} to accept{unit}.")


TUNE = (
    *_MEASURING,
    SettingSpec("objective", Choice(*OBJECTIVES), "What to improve. Unset, it is latency."),
    *(_limit_on(name) for name in METRICS if name not in COMMAND_METRICS),
    SettingSpec("only", ListOf(TEXT), "Try only these keys."),
    SettingSpec("lossy", FLAG, "Also try settings that change the numbers."),
    SettingSpec("quantize", FLAG, "Also try 8-bit variants. Needs the quantize extra."),
    SettingSpec("confirm", Choice("command", "replay"), "replay runs the command only once."),
    SettingSpec("fix_shapes", FLAG, "Also try fixing the dimensions at the measured sizes."),
)


def check_arguments(
    declared: Iterable[SettingSpec],
    caller: str,
    required: Mapping[str, Any],
    optional: Mapping[str, Any],
) -> Settings:
    """A function's arguments in canonical form, under flat keys such as `workload.rate`.

    Args:
        declared: The arguments that there are.
        caller: The function's name, for messages.
        required: The values that cannot be None.
        optional: The values for which None means unset.
    """
    for name, value in required.items():
        if value is None:
            raise ArgumentError(f"{caller}: {name} cannot be None. Leave it out for its default.")
    catalogue = Catalogue(declared)
    entries = flatten("", {**required, **optional}, Source(caller), catalogue)
    valid, problems = check_entries(layer(entries, catalogue).values(), catalogue)
    if problems:
        raise ArgumentError("\n".join(map(str, problems)))
    return Settings(valid)
