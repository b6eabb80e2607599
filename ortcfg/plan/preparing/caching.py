"""What a decision asks of the cache, and the plan that opens its entry."""

from functools import partial
from pathlib import Path
from typing import Any

from ortcfg.cache.building import NotCached
from ortcfg.cache.folder import CacheFolder
from ortcfg.cache.models import Recipe, optimized_model
from ortcfg.model.description import Description
from ortcfg.model.source import Model
from ortcfg.plan.facts import Refusal, Refused
from ortcfg.plan.plan import Plan, PlannedEntry
from ortcfg.plan.planner.decision import Decision, model_of
from ortcfg.plan.planner.guards.model import source_files
from ortcfg.plan.planner.lowering import described, lower
from ortcfg.plan.planner.program import read_program
from ortcfg.plan.preparing.verifying import (
    SAVING_KEYS,
    StartTrial,
    for_saved_copy,
    save_and_verify,
)
from ortcfg.settings.areas.model_files import (
    SAVE_PREPACKED,
    SAVED_MODEL,
    SAVED_WEIGHTS,
    SAVED_WEIGHTS_MIN_SIZE,
    WEIGHTS_FOLDER,
)
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.values import Settings

# The key has the content of the files that these name. A cached session runs on the CPU alone.
_KEYED_OTHERWISE = (WEIGHTS_FOLDER, "custom_ops_libraries", "providers")
# The runtime maps each weight on its own, and Linux allows a process only so many mappings. So
# small weights, which are most of them and would share little, stay inside the model.
_SMALLEST_MAPPED_WEIGHT = 32 * 1024
_MAPPINGS_OF_A_SMALL_MODEL = 8


def through_cache(decision: Decision, start_trial: StartTrial) -> Plan:
    """The plan that opens the model's entry, which is built if there is none.

    Raises:
        Refused: The model cannot be cached.
    """
    settings, model = decision.settings, model_of(decision.facts)
    if model is None:
        return lower(decision)
    libraries = [Path(path) for path in settings.get("custom_ops_libraries", ())]
    recipe = Recipe(model, settings.get(WEIGHTS_FOLDER), libraries, _conditions(decision))

    def save(prepacked: bool, path: Path) -> tuple[Description, int]:
        saving: dict[str, Any] = {
            SAVED_MODEL: str(path),
            SAVED_WEIGHTS: _unused_weights_name(model),
            SAVED_WEIGHTS_MIN_SIZE: _smallest_mapped_weight(model, settings),
            SAVE_PREPACKED: prepacked or None,
        }
        without_its_own = decision.varied(dict.fromkeys(SAVING_KEYS))
        return save_and_verify(without_its_own.varied(saving), model, start_trial, is_entry=True)

    savers = [partial(save, False)]
    if CATALOGUE[SAVE_PREPACKED].since <= decision.facts.runtime.minor:
        savers.insert(0, partial(save, True))
    cache = CacheFolder.at(settings.get("cache.dir"))
    found = optimized_model(cache, recipe, savers, settings.effective("cache.max_size"))
    if isinstance(found, NotCached):
        raise Refused(Refusal("cache", found.reason))
    entry = PlannedEntry(
        str(found.path),
        found.description,
        found.files.states,
        found.mapped_weights,
        lower(decision).steps,
    )
    state = {"cache": "built" if found.was_built else "hit"}
    return lower(for_saved_copy(decision))._replace(
        entry=entry, described=described(decision) | state
    )


def _smallest_mapped_weight(model: Model, settings: Settings) -> int:
    size = len(model.source) if isinstance(model.source, bytes) else 0
    size += sum(path.stat().st_size for path in source_files(model, settings) if path.is_file())
    return min(_SMALLEST_MAPPED_WEIGHT, max(size // _MAPPINGS_OF_A_SMALL_MODEL, 1024))


def _unused_weights_name(model: Model) -> str:
    """Old runtimes leave small tensors pointing at the source's weights file.

    Such an entry must fail to load. If ours had that file's name, it would give wrong numbers.
    """
    taken = {Path(name).name.lower() for name in model.weight_file_names()}
    name = "weights.bin"
    while name in taken:
        name = f"_{name}"
    return name


def _conditions(decision: Decision) -> list[Any]:
    """All that may shape the optimized graph. Every back end comes to the same list."""
    graph_settings = [
        (key, value)
        for key, value in decision.settings.plain().items()
        if CATALOGUE[key].shapes_graph
        and key not in _KEYED_OTHERWISE
        and value != CATALOGUE[key].default
    ]
    facts = decision.facts
    variables = facts.machine.variables.items()
    return [
        sorted(graph_settings),
        sorted(read_program(facts.program).others.items()) if facts.program else [],
        tuple(facts.runtime),
        facts.machine.features,
        [item for item in variables if not item[0].endswith(("_NUM_THREADS", "_TELEMETRY"))],
    ]
