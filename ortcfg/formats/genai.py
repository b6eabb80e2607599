"""ONNX Runtime GenAI's genai_config.json."""

import os
from collections.abc import Mapping
from typing import Any

from ortcfg.errors import ArgumentError
from ortcfg.formats import genai_providers
from ortcfg.formats.file_format import (
    Readable,
    Reading,
    dump_json,
    holds_only,
    json_or_none,
    parse_json,
)
from ortcfg.formats.genai_parts import DECODER, Part, chosen_part
from ortcfg.settings.areas.diagnostics import PROFILE_PREFIX, PROFILING
from ortcfg.settings.areas.graph import LEVEL
from ortcfg.settings.areas.memory import ARENA, MEMORY_PATTERN, SHARED_ARENA
from ortcfg.settings.areas.model_files import SAVED_MODEL
from ortcfg.settings.areas.threads import EXECUTION_MODE, INTER_THREADS, INTRA_THREADS
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route, entry_name
from ortcfg.settings.entries import MAX_DEPTH, layer
from ortcfg.settings.kinds import THREADS, VERBATIM
from ortcfg.settings.providers import Provider
from ortcfg.settings.target import Keys, ReportLoss
from ortcfg.settings.values import Settings, config_entries, route_of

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
_NO_CPU_FALLBACK = "session.disable_cpu_ep_fallback"
# Releases up to 0.10 had fields for these config entries.
_OLD_FIELDS: dict[str, tuple[str, type]] = {
    "disable_cpu_ep_fallback": (_NO_CPU_FALLBACK, bool),
    "disable_quant_qdq": ("session.disable_quant_qdq", bool),
    "enable_quant_qdq_cleanup": ("session.enable_quant_qdq_cleanup", bool),
    "ep_context_enable": ("ep.context_enable", bool),
    "ep_context_embed_mode": ("ep.context_embed_mode", str),
    "ep_context_file_path": ("ep.context_file_path", str),
    "use_env_allocators": (SHARED_ARENA, bool),
}
# Any other name in session_options or run_options is a config entry.
_RESERVED = {
    *_FIELDS,
    *_OLD_FIELDS,
    "config_entries",
    "custom_ops_library",
    "enable_profiling",
    "graph_optimization_level",
    "provider_options",
}
_RESERVED_FOR_RUNS = {"enable_profiling", "terminate_session"}
# These are the Python API's names. As entries they are session.log_id and session.enable_profiling.
_TYPED_WITHOUT_ENTRY = ("session.logid", PROFILE_PREFIX)
# GenAI looks for these paths in the model's folder, and ortcfg in the working directory.
_PATHS = (
    "custom_ops_libraries",
    "ep.context_file_path",
    "session.model_external_initializers_file_folder_path",
)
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
        if key == "custom_ops_libraries":
            if any(".." in library for library in value):
                return lose("GenAI refuses a library whose path has '..' in it")
            if len(value) > 1:
                lose("GenAI loads only one library")
            return value[:1]
        if key == "providers":
            return genai_providers.fit(self.plain_providers(value, lose), lose)
        if key.startswith("unchecked."):
            reserved = _RESERVED_FOR_RUNS if route_of(key) is Route.RUN_ENTRY else _RESERVED
            if entry_name(key) in reserved:
                return lose("GenAI has its own use for this name")
        return super().fit(key, value, lose)

    def caveats(self, settings: Settings) -> list[str]:
        caveats = [] if INTRA_THREADS in settings else [_OWN_THREADS]
        for key in _PATHS:
            caveats += _relative_path_notes(key, settings.get(key))
        for provider in settings.get("providers", ()):
            if provider.name == "openvino":
                caveats += _relative_path_notes("cache_dir", provider.option_texts.get("cache_dir"))
        return caveats

    def is_only_an_export(self, text: str) -> bool:
        node = json_or_none(text)
        if not holds_only(node, ["model"]):
            return False
        # An export is one chain of single keys, which leads to the options of one section.
        while isinstance(node, dict | list) and len(node) == 1 and "session_options" not in node:
            [node] = node.values() if isinstance(node, dict) else node
        if not holds_only(node, ["session_options", "run_options"]):
            return False
        return not any("device_filtering_options" in str(options) for options in node.values())

    def write(self, settings: Settings, section: str | None) -> str:
        options = {name: settings[key] for name, (key, _) in _FIELDS.items() if key in settings}
        if LEVEL in settings:
            options["graph_optimization_level"] = _LEVELS[settings[LEVEL]]
        if settings.get(PROFILING):
            options["enable_profiling"] = settings.effective(PROFILE_PREFIX)
        if libraries := settings.get("custom_ops_libraries"):
            options["custom_ops_library"] = libraries[0]
        if "providers" in settings:
            options["provider_options"] = genai_providers.write(settings["providers"])
        part = {"session_options": options | config_entries(settings)}
        if run_options := config_entries(settings, Route.RUN_ENTRY):
            part["run_options"] = run_options
        document: Any = part
        path = ["model", *(section or DECODER).split(".")]
        if len(path) > MAX_DEPTH:
            raise ArgumentError(f"section= has more than the limit of {MAX_DEPTH} levels.")
        for name in reversed(path):
            document = {name: [document] if name == "pipeline" else document}
        return dump_json(document)

    def read(self, text: str, reading: Reading) -> None:
        document = reading.typed("the file", parse_json(text, str(reading.source)), dict)
        model = reading.typed("model", document.get("model"), dict)
        part = chosen_part(model, reading)
        libraries = []
        for options in part.session_options:
            _read_session_options(options, reading)
            if "custom_ops_library" in options:
                library = reading.typed("custom_ops_library", options["custom_ops_library"], str)
                libraries.append(library)
        if libraries:
            reading.set("custom_ops_libraries", list(dict.fromkeys(libraries)))
        _read_providers(part, reading)
        _read_run_options(part.run_options, reading)
        if part.session_options and INTRA_THREADS not in layer(reading.entries):
            reading.notes.append(_OWN_THREADS)
        for entry in layer(reading.entries).values():
            if entry.key in _PATHS:
                reading.notes += _relative_path_notes(entry.key, entry.value)

    def option_meanings(self, provider: Provider) -> Mapping[str, object]:
        return genai_providers.option_meanings(provider)


def _relative_path_notes(key: str, value: Any) -> list[str]:
    paths = [value] if isinstance(value, str) else value or []
    return [
        f"{key}: GenAI looks for '{path}' in the model's folder, and a profile in the working "
        "directory."
        for path in paths
        if not os.path.isabs(path)
    ]


def _read_session_options(options: dict[str, Any], reading: Reading) -> None:
    """Read in the order in which GenAI applies them, since an entry can repeat a field."""
    for name, (key, type_) in _FIELDS.items():
        if name in options:
            _read_field(name, key, reading.typed(name, options[name], type_), reading)
    if "enable_profiling" in options:
        reading.set(PROFILING, True)
        prefix = reading.typed("enable_profiling", options["enable_profiling"], str)
        reading.set(PROFILE_PREFIX, prefix or None)
    entries = _entries_of_old_releases(options, reading)
    entries |= {name: value for name, value in options.items() if name not in _RESERVED}
    for name, value in entries.items():
        _read_entry(name, reading.typed(name, value, str), reading)
    if "graph_optimization_level" in options:
        level = options["graph_optimization_level"]
        if level not in _LEVELS.values():
            reading.refuse("graph_optimization_level", level, ", ".join(_LEVELS.values()))
        reading.set(LEVEL, level)


def _read_field(name: str, key: str, value: Any, reading: Reading) -> None:
    if CATALOGUE[key].kind is THREADS and value <= 0:
        if value < 0:
            reading.ignore(name, "ORT ignores a negative count")
        reading.set(key, None)  # ORT chooses the count, even where another was inherited.
    else:
        reading.set(key, value)


def _entries_of_old_releases(options: dict[str, Any], reading: Reading) -> dict[str, Any]:
    """The config entries that releases up to 0.10 took as fields, or in `config_entries`."""
    entries = {}
    for name, (key, type_) in _OLD_FIELDS.items():
        if name in options:
            entries[key] = VERBATIM.text(reading.typed(name, options[name], type_))
    if options.get("provider_options") and entries.pop(SHARED_ARENA, None) == "1":
        reading.ignore("use_env_allocators", "GenAI ignores it beside provider_options")
    entries |= reading.typed("config_entries", options.get("config_entries"), dict)
    if old := [name for name in (*_OLD_FIELDS, "config_entries") if name in options]:
        reading.notes.append(
            f"Only GenAI up to 0.10 reads {', '.join(old)}. An export is for 0.11 and later, "
            "where each config entry stands in session_options itself."
        )
    return entries


def _read_entry(name: str, text: str, reading: Reading) -> None:
    """The C API, which GenAI calls, also takes typed options as config entries."""
    is_typed = CATALOGUE.find(name) and route_of(name) is Route.TYPED
    if name == PROFILING:  # As an entry, it holds the prefix of the file's name.
        reading.set(PROFILING, bool(text))
        reading.set(PROFILE_PREFIX, text or None)
    elif is_typed and name not in _TYPED_WITHOUT_ENTRY:
        reading.set(name, text or None)
    else:
        reading.config_entry(name, text)


def _read_providers(part: Part, reading: Reading) -> None:
    lists = [
        reading.typed("provider_options", options.get("provider_options"), list)
        for options in part.session_options
    ]
    chain: list[Any] = genai_providers.read(lists, reading)
    if not chain:
        return
    for item in chain:
        if folder := item.get("openvino", {}).get("cache_dir"):
            reading.notes += _relative_path_notes("cache_dir", str(folder))
    no_fallback = layer(reading.entries).get(_NO_CPU_FALLBACK)
    if no_fallback is None or no_fallback.value != "1":
        chain.append("cpu")
    reading.set("providers", reading.typed("provider_options", chain, list))


def _read_run_options(options: dict[str, Any], reading: Reading) -> None:
    for name, value in options.items():
        text = reading.typed(name, value, str)
        if name in _RESERVED_FOR_RUNS:
            reading.ignore(f"run_options' {name}", "it is GenAI's own, and no config entry")
        else:
            reading.config_entry(name, text, run=True)
