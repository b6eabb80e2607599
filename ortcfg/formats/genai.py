"""ONNX Runtime GenAI's genai_config.json."""

import os
from collections.abc import Iterator
from typing import Any

from ortcfg.errors import ArgumentError
from ortcfg.formats.file_format import (
    Readable,
    Reading,
    dump_json,
    holds_only,
    json_or_none,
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
from ortcfg.settings.entries import MAX_DEPTH, MAX_ENTRY_NAME
from ortcfg.settings.kinds import THREADS
from ortcfg.settings.providers import KNOWN_PROVIDERS, Provider, short_name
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
# GenAI reads the first group of names in any case, and hands the second to ORT as they are.
_PROVIDERS_IN_ANY_CASE = {
    "cpu": "CPU",
    "cuda": "cuda",
    "qnn": "QNN",
    "webgpu": "WebGPU",
    "dml": "DML",
    "openvino": "OpenVINO",
    "vitisai": "VitisAI",
    "ryzenai": "RyzenAI",
    "nvtensorrtrtx": "NvTensorRtRtx",
    "amdgpu": "AMDGPU",
}
_PROVIDERS_OF_ORT = {
    "coreml": "CoreML",
    "xnnpack": "XNNPACK",
    "migraphx": "MIGraphX",
    "azure": "AZURE",
    "snpe": "SNPE",
    "webnn": "WEBNN",
    "js": "JS",
}
_PROVIDERS = _PROVIDERS_IN_ANY_CASE | _PROVIDERS_OF_ORT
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
        if key == "custom_ops_libraries" and len(value) > 1:
            lose("GenAI loads only one library")
            return value[:1]
        if key == "providers":
            if any(provider.name == "cpu" for provider in value[:-1]):
                lose("GenAI puts the CPU last")
            return _fit_providers(self.plain_providers(value, lose), lose)
        if key.startswith("unchecked.") and key.removeprefix("unchecked.") in _RESERVED:
            return lose("GenAI has its own use for this name")
        return super().fit(key, value, lose)

    def caveats(self, settings: Settings) -> list[str]:
        caveats = [] if INTRA_THREADS in settings else [_OWN_THREADS]
        for key in _PATHS:
            caveats += _relative_path_notes(key, settings.get(key))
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
            options["provider_options"] = [
                {_PROVIDERS[provider.name]: provider.option_texts}
                for provider in settings["providers"]
                if provider.name != "cpu"
            ]
        part = {"session_options": options | config_entries(settings)}
        if run_options := config_entries(settings, Route.RUN_ENTRY):
            part["run_options"] = run_options
        document: Any = part
        path = ["model", *(section or _SECTION).split(".")]
        if len(path) > MAX_DEPTH:
            raise ArgumentError(f"section= has more than the limit of {MAX_DEPTH} levels.")
        for name in reversed(path):
            document = {name: [document] if name == "pipeline" else document}
        return dump_json(document)

    def read(self, text: str, reading: Reading) -> None:
        document = reading.typed("the file", parse_json(text, str(reading.source)), dict)
        model = reading.typed("model", document.get("model"), dict)
        sections = dict(_sections("", model, 0))
        chosen = reading.section or _SECTION
        is_decoder_without_options = not reading.section and _SECTION in model
        if chosen not in sections and not is_decoder_without_options:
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
        cpu_follows = options.get("session.disable_cpu_ep_fallback") != "1"
        _read_providers(providers, cpu_follows, reading)
        for name, value in reading.typed("run_options", part.get("run_options"), dict).items():
            reading.config_entry(name, reading.typed(name, value, str), run=True)
        if "intra_op_num_threads" not in options:
            reading.notes.append(_OWN_THREADS)
        for entry in reading.entries:
            if entry.key in _PATHS:
                reading.notes += _relative_path_notes(entry.key, entry.value)


def _fit_providers(providers: list[Provider], lose: ReportLoss) -> tuple[Provider, ...] | None:
    for provider in providers:
        if provider.name not in _PROVIDERS:
            lose(f"GenAI cannot load the provider {provider.name}")
    return tuple(provider for provider in providers if provider.name in _PROVIDERS) or None


def _relative_path_notes(key: str, value: Any) -> list[str]:
    paths = [value] if isinstance(value, str) else value or []
    return [
        f"{key}: GenAI looks for '{path}' in the model's folder, and a profile in the working "
        "directory."
        for path in paths
        if not os.path.isabs(path)
    ]


def _sections(name: str, node: Any, depth: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object with options, by a name such as `vision` or `decoder.pipeline.embeddings`."""
    if depth >= MAX_DEPTH or len(name) > MAX_ENTRY_NAME:
        return
    if isinstance(node, list):
        for item in node:
            yield from _sections(name, item, depth + 1)
    elif isinstance(node, dict):
        if name and node.keys() & {"session_options", "run_options"}:
            yield name, node
        for key, child in node.items():
            yield from _sections(f"{name}.{key}" if name else key, child, depth + 1)


def _read_option(name: str, value: Any, reading: Reading) -> None:
    if name in _FIELDS:
        key, type_ = _FIELDS[name]
        value = reading.typed(name, value, type_)
        if CATALOGUE[key].kind is not THREADS or value > 0:
            reading.set(key, value)
        elif value < 0:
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
        # The C API also takes typed options as config entries.
        reading.set(name, reading.typed(name, value, str))
    else:
        reading.config_entry(name, reading.typed(name, value, str))


def _read_providers(items: list[Any], cpu_follows: bool, reading: Reading) -> None:
    providers: dict[str, dict[str, str]] = {}
    for item in items:
        for name, options in reading.typed("provider_options", item, dict).items():
            _check_spelling(name, reading)
            is_known = short_name(name) in KNOWN_PROVIDERS
            texts = providers.setdefault(short_name(name) if is_known else name, {})
            for option, value in reading.typed(name, options, dict).items():
                if option == "device_filtering_options":
                    reading.ignore(f"{name}'s {option}", "a profile chooses with device_index")
                else:
                    texts[option] = reading.typed(option, value, str)
    if cpu_options := providers.pop("cpu", None):
        reading.ignore(f"cpu's {', '.join(cpu_options)}", "GenAI refuses options for the CPU")
    chain: list[Any] = [{name: option_values(texts)} for name, texts in providers.items()]
    if chain and cpu_follows:
        chain.append("cpu")
    if chain:
        reading.set("providers", reading.typed("provider_options", chain, list))


def _check_spelling(name: str, reading: Reading) -> None:
    """Report a provider that we know by this name and GenAI does not."""
    ours = short_name(name)
    if ours not in KNOWN_PROVIDERS:
        return
    if ours not in _PROVIDERS:
        reading.faults.append(f"GenAI cannot load the provider {name}.")
        return
    if ours in _PROVIDERS_IN_ANY_CASE:
        is_accepted = name.lower().removesuffix("executionprovider") == ours
    else:
        is_accepted = name in (_PROVIDERS[ours], KNOWN_PROVIDERS[ours].long_name)
    if not is_accepted:
        reading.faults.append(f"GenAI refuses the name {name}: it wants {_PROVIDERS[ours]}.")
