"""Triton Inference Server's config.pbtxt, as its ONNX Runtime backend reads it."""

import re
from importlib import import_module
from typing import Any

from ortcfg.errors import FileError, LibraryError
from ortcfg.formats import triton_providers
from ortcfg.formats.file_format import Readable, Reading
from ortcfg.formats.triton_values import read_flag, read_integer
from ortcfg.settings.areas.diagnostics import PROFILE_PREFIX, PROFILING
from ortcfg.settings.areas.graph import LEVEL
from ortcfg.settings.areas.memory import ARENA, MEMORY_PATTERN
from ortcfg.settings.areas.model_files import SAVED_MODEL
from ortcfg.settings.areas.run import SHRINKAGE
from ortcfg.settings.areas.threads import EXECUTION_MODE, INTER_THREADS, INTRA_THREADS
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route
from ortcfg.settings.kinds import FLAG, THREADS
from ortcfg.settings.target import Keys, ReportLoss
from ortcfg.settings.values import Settings, route_of

_LEVELS = {"basic": -1, "all": 0, "extended": 1, "disabled": 2}  # not ORT's numbers
_PARAMETERS = {
    INTRA_THREADS: "intra_op_thread_count",
    INTER_THREADS: "inter_op_thread_count",
    EXECUTION_MODE: "execution_mode",
    ARENA: "enable_mem_arena",
    MEMORY_PATTERN: "enable_mem_pattern",
    "session.use_device_allocator_for_initializers": (
        "session.use_device_allocator_for_initializers"
    ),
    SHRINKAGE: "memory.enable_memory_arena_shrinkage",
}


class Triton(Readable):
    title = "Triton"
    mapped = frozenset({*_PARAMETERS, LEVEL, "providers"})
    unsupported = Keys(
        {
            Route.ENTRY,
            Route.RUN_ENTRY,
            Route.RUN_TYPED,
            PROFILING,
            PROFILE_PREFIX,
            SAVED_MODEL,
            "session.logid",
            "session.log_severity_level",
            "session.log_verbosity_level",
            "session.use_deterministic_compute",
            "free_dimensions",
            "custom_ops_libraries",
        }
    )

    def fit(self, key: str, value: Any, lose: ReportLoss) -> Any:
        if key == LEVEL and value not in _LEVELS:
            return lose(f"Triton has no level {value}")
        if key == "providers":
            return triton_providers.fit(self.plain_providers(value, lose), lose)
        return super().fit(key, value, lose)

    def caveats(self, settings: Settings) -> list[str]:
        caveat = "Where Triton finds a GPU it uses CUDA, unless instance_group says KIND_CPU."
        return [] if "providers" in settings else [caveat]

    def is_whole(self, text: str) -> bool:
        return bool(re.search(r"^(name|backend|platform|max_batch_size|input)\b", text, re.M))

    def write(self, settings: Settings, section: str | None) -> str:
        text_format, config = _schema()
        if LEVEL in settings:
            config.optimization.graph.level = _LEVELS[settings[LEVEL]]
        for key in settings.keys() & _PARAMETERS:
            kind, value = CATALOGUE[key].kind, settings[key]
            text = str(kind.native(value)) if key == EXECUTION_MODE else kind.text(value)
            config.parameters[_PARAMETERS[key]].string_value = text
        if "providers" in settings:
            triton_providers.write(settings["providers"], config)
        return str(text_format.MessageToString(config, as_utf8=True))

    def read(self, text: str, reading: Reading) -> None:
        text_format, config = _schema()
        try:
            text_format.Parse(text, config)
        except text_format.ParseError as error:
            raise FileError(f"'{reading.source}' is not a Triton config: {error!s:.300}") from None
        for name, ours in (("backend", "onnxruntime"), ("platform", "onnxruntime_onnx")):
            if getattr(config, name) not in ("", ours):
                reading.refuse(name, getattr(config, name), f"a model that {ours} serves")
        if config.optimization.HasField("graph"):
            _read_level(config.optimization.graph.level, reading)
        parameters = {name: config.parameters[name].string_value for name in config.parameters}
        for key, name in _PARAMETERS.items():
            if name in parameters:
                _read_parameter(key, parameters[name], reading)
        triton_providers.read(config, parameters, reading)
        known = {*_PARAMETERS.values(), *triton_providers.TOP_LEVEL_CUDA}
        for name in sorted(parameters.keys() - known):
            reading.ignore(name, "Triton's ONNX Runtime backend ignores this parameter")


def _schema() -> tuple[Any, Any]:
    try:
        config = import_module("tritonclient.grpc.model_config_pb2").ModelConfig()
    except (ImportError, RuntimeError) as error:  # tritonclient raises the second without grpc
        message = "Triton files need Triton's schema. Install ortcfg with its 'triton' extra."
        raise LibraryError(message) from error
    return import_module("google.protobuf.text_format"), config


def _read_level(number: int, reading: Reading) -> None:
    levels = {known: level for level, known in _LEVELS.items()}
    if number not in levels:
        reading.faults.append(f"optimization.graph.level is {number}, which Triton reads as all.")
    reading.set(LEVEL, levels.get(number, "all"))


def _read_parameter(key: str, text: str, reading: Reading) -> None:
    name, kind = _PARAMETERS[key], CATALOGUE[key].kind
    if route_of(key) is not Route.TYPED:
        reading.config_entry(name, text, run=key == SHRINKAGE)
    elif kind is FLAG:
        reading.set(key, read_flag(name, text, reading))
    elif (number := read_integer(name, text, reading)) > 0 or kind is not THREADS:
        reading.set(key, number)
    elif number:
        reading.ignore(name, "Triton ignores a negative count")
