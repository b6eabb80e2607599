"""ONNX Runtime GenAI's genai_config.json."""

from collections.abc import Iterator
from typing import Any

from ortcfg.errors import ArgumentError
from ortcfg.formats.file_format import (
    Readable,
    Reading,
    dump_json,
    option_values,
    parse_json,
)
from ortcfg.settings.areas.diagnostics import PROFILE_PREFIX, PROFILING
from ortcfg.settings.areas.graph import LEVEL
from ortcfg.settings.areas.memory import ARENA, MEMORY_PATTERN
from ortcfg.settings.areas.model_files import SAVED_MODEL
from ortcfg.settings.areas.threads import EXECUTION_MODE, INTER_THREADS, INTRA_THREADS
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route
from ortcfg.settings.entries import MAX_DEPTH
from ortcfg.settings.kinds import THREADS
from ortcfg.settings.providers import KNOWN_PROVIDERS, short_name
from ortcfg.settings.target import Keys, ReportLoss
from ortcfg.settings.values import Settings, config_entries, route_of

_SECTION = "decoder"
_LEVELS = {
    "disabled": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
_FIELDS: dict[str, tuple[str, type]] = {
    "intra_op_num_threads": (INTRA_THREADS, int),
    "inter_op_num_threads": (INTER_THREADS, int),
    "enable_cpu_mem_arena": (ARENA, bool),
    "enable_mem_pattern": (MEMORY_PATTERN, bool),
    "log_id": ("session.logid", str),
    "log_severity_level": ("session.log_severity_level", int),
    "log_verbosity_level": ("session.log_verbosity_level", int),
}
_RESERVED = {
    *_FIELDS,
    *"graph_optimization_level enable_profiling custom_ops_library provider_options".split(),
}
_OWN_THREADS = "Without a thread count, GenAI takes half of the logical cores, and at most 16."


class GenAI(Readable):
    title = "GenAI"
    mapped = Keys(
        {
            *(key for key, _ in _FIELDS.values()),
            Route.ENTRY,
            Route.RUN_ENTRY,
            LEVEL,
            PROFILING,
            PROFILE_PREFIX,
            "providers",
            "custom_ops_libraries",
        }
    )
    unsupported = Keys(
        {
            Route.RUN_TYPED,
            EXECUTION_MODE,
            SAVED_MODEL,
            "session.use_deterministic_compute",
            "free_dimensions",
        }
    )

    def fit(self, key: str, value: Any, lose: ReportLoss) -> Any:
        if key == LEVEL and value not in _LEVELS:
            return lose(f"GenAI has no level {value}")
        if key == "custom_ops_libraries" and len(value) > 1:
            lose("GenAI loads only one library")
            return value[:1]
        if key == "providers":
            if any(provider.name == "cpu" for provider in value[:-1]):
                lose("GenAI puts the CPU last")
            return tuple(self.plain_providers(value, lose))
        if key.startswith("unchecked.") and key.removeprefix("unchecked.") in _RESERVED:
            return lose("GenAI has its own use for this name")
        return super().fit(key, value, lose)

    def caveats(self, settings: Settings) -> list[str]:
        return [] if INTRA_THREADS in settings else [_OWN_THREADS]

    def is_whole(self, text: str) -> bool:
        return '"context_length"' in text

    def write(self, settings: Settings, section: str | None) -> str:
        options = {name: settings[key] for name, (key, _) in _FIELDS.items() if key in settings}
        if LEVEL in settings:
            options["graph_optimization_level"] = _LEVELS[settings[LEVEL]]
        if settings.get(PROFILING):
            options["enable_profiling"] = settings.effective(PROFILE_PREFIX)
        for library in settings.get("custom_ops_libraries", ()):
            options["custom_ops_library"] = library
        if "providers" in settings:
            options["provider_options"] = [
                {provider.name: provider.option_texts}
                for provider in settings["providers"]
                if provider.name != "cpu"
            ]
        part = {"session_options": options | config_entries(settings)}
        if run_options := config_entries(settings, Route.RUN_ENTRY):
            part["run_options"] = run_options
        document: Any = part
        for name in reversed(["model", *(section or _SECTION).split(".")]):
            document = {name: [document] if name == "pipeline" else document}
        return dump_json(document)

    def read(self, text: str, reading: Reading) -> None:
        document = reading.typed("the file", parse_json(text, str(reading.source)), dict)
        model = reading.typed("model", document.get("model"), dict)
        sections = {name: part for name, part in _sections("", model, 0) if name}
        chosen = reading.section or _SECTION
        if chosen not in sections and (reading.section or chosen not in model):
            listing = ", ".join(sections) or "none"
            raise ArgumentError(
                f"'{reading.source}' has no session options for '{chosen}'. "
                f"Choose with section=, from: {listing}."
            )
        if others := [name for name in sections if name != chosen]:
            reading.notes.append(f"Read {chosen}. section= chooses {', '.join(others)}.")
        part = sections.get(chosen, {})
        options = reading.typed("session_options", part.get("session_options"), dict)
        providers = reading.typed("provider_options", options.pop("provider_options", None), list)
        for name, value in options.items():
            _read_option(name, value, reading)
        _read_providers(providers, options.get("session.disable_cpu_ep_fallback") != "1", reading)
        for name, value in reading.typed("run_options", part.get("run_options"), dict).items():
            reading.config_entry(name, reading.typed(name, value, str), run=True)
        if "intra_op_num_threads" not in options:
            reading.notes.append(_OWN_THREADS)


def _sections(name: str, node: Any, depth: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object with options, as `vision` or `decoder.pipeline.embeddings`."""
    if depth < MAX_DEPTH and isinstance(node, list):
        for item in node:
            yield from _sections(name, item, depth + 1)
    elif depth < MAX_DEPTH and isinstance(node, dict):
        if node.keys() & {"session_options", "run_options"}:
            yield name, node
        for key, child in node.items():
            yield from _sections(f"{name}.{key}".lstrip("."), child, depth + 1)


def _read_option(name: str, value: Any, reading: Reading) -> None:
    if name in _FIELDS:
        key, type_ = _FIELDS[name]
        value = reading.typed(name, value, type_)
        if CATALOGUE[key].kind is not THREADS or value > 0:
            reading.set(key, value)
        elif value:
            reading.ignore(name, "ORT ignores a negative count")
    elif name == "graph_optimization_level":
        if value not in _LEVELS.values():
            reading.refuse(name, value, ", ".join(_LEVELS.values()))
        reading.set(LEVEL, value)
    elif name == "enable_profiling":
        reading.set(PROFILING, True)
        reading.set(PROFILE_PREFIX, reading.typed(name, value, str) or None)
    elif name == "custom_ops_library":
        reading.set("custom_ops_libraries", [reading.typed(name, value, str)])
    elif CATALOGUE.find(name) and route_of(name) is Route.TYPED:
        reading.set(name, reading.typed(name, value, str))  # the C API takes these as entries too
    else:
        reading.config_entry(name, reading.typed(name, value, str))


def _read_providers(items: list[Any], cpu_follows: bool, reading: Reading) -> None:
    providers: dict[str, dict[str, str]] = {}
    for item in items:
        for name, options in reading.typed("provider_options", item, dict).items():
            known = short_name(name) in KNOWN_PROVIDERS
            texts = providers.setdefault(short_name(name) if known else name, {})
            for option, value in reading.typed(name, options, dict).items():
                if option == "device_filtering_options":
                    reading.notes.append(f"{name}'s {option} is left out: see device_index.")
                else:
                    texts[option] = reading.typed(option, value, str)
    accelerators: list[Any] = [{n: option_values(o)} for n, o in providers.items() if n != "cpu"]
    if accelerators:
        reading.set("providers", accelerators + ["cpu"] * cpu_follows)
