"""What a plan asks of the cache, and the plans that build and load an entry."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ortcfg.cache.building import Builder, NotCached
from ortcfg.cache.folder import CacheFolder
from ortcfg.cache.models import Recipe, optimized_model
from ortcfg.cache.store import CachedModel
from ortcfg.machine import processor
from ortcfg.model.description import Description
from ortcfg.model.source import Model
from ortcfg.plan.plan import Plan
from ortcfg.settings.areas.diagnostics import LOG_LEVELS, PROFILING
from ortcfg.settings.areas.graph import LEVEL
from ortcfg.settings.areas.model_files import (
    SAVE_PREPACKED,
    SAVED_MODEL,
    SAVED_WEIGHTS,
    SAVED_WEIGHTS_MIN_SIZE,
    WEIGHTS_FOLDER,
)
from ortcfg.settings.catalogue import CATALOGUE

# Loads a plan's model, describes it and releases it. It raises `OrtError` if the runtime fails.
TrialLoad = Callable[[Plan], Description]

_SAVING_KEYS = (SAVED_MODEL, SAVED_WEIGHTS, SAVED_WEIGHTS_MIN_SIZE, SAVE_PREPACKED)
# The key has the content of the files that these name. A cached session runs on the CPU alone.
_KEYED_OTHERWISE = (WEIGHTS_FOLDER, "custom_ops_libraries", "providers")


def cached_model(plan: Plan, trial_load: TrialLoad) -> CachedModel | NotCached:
    settings = plan.settings
    libraries = [Path(path) for path in settings.get("custom_ops_libraries", ())]
    recipe = Recipe(plan.source, settings.get(WEIGHTS_FOLDER), libraries, _conditions(plan))

    def save(prepacked: bool, path: Path) -> Description:
        saving: dict[str, Any] = dict.fromkeys(_SAVING_KEYS)
        saving |= {SAVED_MODEL: str(path), SAVED_WEIGHTS: _unused_weights_name(plan.source)}
        if prepacked:
            saving[SAVE_PREPACKED] = True
        return trial_load(quiet(plan).varied(saving))

    def load(path: Path) -> Description:
        return trial_load(quiet(for_optimized(plan, path)))

    savers = [partial(save, False)]
    if CATALOGUE[SAVE_PREPACKED].since <= plan.request.runtime.minor:
        savers.insert(0, partial(save, True))
    cache = CacheFolder.at(settings.get("cache.dir"))
    return optimized_model(
        cache, recipe, Builder(savers, load), settings.effective("cache.max_size")
    )


def _unused_weights_name(model: Model) -> str:
    """Old runtimes leave small tensors pointing at the source's weights file.

    Such an entry must fail to load. If ours had that file's name, it would give wrong numbers.
    """
    taken = {os.path.basename(name).lower() for name in model.weight_file_names()}
    name = "weights.bin"
    while name in taken:
        name = f"_{name}"
    return name


def for_optimized(plan: Plan, path: Path) -> Plan:
    """The plan that loads a saved model, without doing again what was done to it."""
    done = [*_SAVING_KEYS, WEIGHTS_FOLDER, *plan.settings.keys_under("free_dimensions")]
    return plan.varied({LEVEL: "disabled"} | dict.fromkeys(done), Model(path))


def quiet(plan: Plan) -> Plan:
    """For a session of ortcfg's own: it writes no trace, and logs no advice."""
    return plan.varied({PROFILING: None, "session.log_severity_level": LOG_LEVELS.index("fatal")})


def _conditions(plan: Plan) -> list[Any]:
    """All that may shape the optimized graph. Both back ends come to the same list."""
    graph_settings = [
        (key, value)
        for key, value in plan.settings.plain().items()
        if CATALOGUE[key].shapes_graph
        and key not in _KEYED_OTHERWISE
        and value != CATALOGUE[key].default
    ]
    program = plan.request.program
    return [
        sorted(graph_settings),
        sorted(program.other_options.items()) if program else [],
        plan.request.runtime,
        processor.features(),
        sorted((name, os.environ[name]) for name in os.environ if _may_shape_graph(name)),
    ]


def _may_shape_graph(variable: str) -> bool:
    return variable.startswith(("ORT_", "MLAS_")) and not variable.endswith(
        ("_NUM_THREADS", "_TELEMETRY")
    )
