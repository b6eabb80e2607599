"""Triton Inference Server's config.pbtxt, as its ONNX Runtime backend reads it."""

import re
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from ortcfg.errors import FileError, LibraryError, ProfileError
from ortcfg.formats import triton_providers
from ortcfg.formats.file_format import Readable, Reading
from ortcfg.formats.triton_values import is_unicode, read_flag, read_integer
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

_LEVELS = {"basic": -1, "all": 0, "extended": 1, "disabled": 2}  # These are not ORT's numbers.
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
# The fields that an export sets. A name stands for everything under it.
_EXPORTED_FIELDS = (
    "optimization.graph",
    "optimization.execution_accelerators",
    "instance_group.kind",
    "instance_group.gpus",
    "model_operations",
    "parameters",
)
_KNOWN_PARAMETERS = {*_PARAMETERS.values(), *triton_providers.TOP_LEVEL_CUDA}


class Triton(Readable):
    title = "Triton"
    mapped = frozenset({*_PARAMETERS, LEVEL, "providers", "custom_ops_libraries"})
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
        }
    )

    def fit(self, key: str, value: Any, lose: ReportLoss) -> Any:
        if key == LEVEL and value not in _LEVELS:
            return lose(f"Triton has no level {value}")
        if key == "custom_ops_libraries" and not all(map(is_unicode, value)):
            return lose("Triton's config holds only UTF-8 text")
        if key == "providers":
            return triton_providers.fit(self.plain_providers(value, lose), lose)
        return super().fit(key, value, lose)

    def caveats(self, settings: Settings) -> list[str]:
        caveat = "Where Triton finds a GPU it uses CUDA, unless instance_group says KIND_CPU."
        return [] if "providers" in settings else [caveat]

    def is_only_an_export(self, text: str) -> bool:
        text_format, config = _schema()
        reading = Reading("", None)
        try:
            self.read(text, reading)
        except (FileError, ProfileError):
            return False
        text_format.Parse(text, config)
        outside_strings = re.sub(r'"(?:[^"\\\n]|\\.)*+"', "", text)
        has_comment = "#" in outside_strings
        return (
            not has_comment
            and len(config.instance_group) <= 1
            and all(len(group.gpus) <= 1 for group in config.instance_group)
            and not reading.faults
            and not any(_fields_beyond_an_export(config))
        )

    def write(self, settings: Settings, section: str | None) -> str:
        text_format, config = _schema()
        if LEVEL in settings:
            config.optimization.graph.level = _LEVELS[settings[LEVEL]]
        for key in settings.keys() & _PARAMETERS:
            kind, value = CATALOGUE[key].kind, settings[key]
            text = str(kind.native(value)) if key == EXECUTION_MODE else kind.text(value)
            config.parameters[_PARAMETERS[key]].string_value = text
        if libraries := settings.get("custom_ops_libraries"):
            config.model_operations.op_library_filename.extend(libraries)
        if "providers" in settings:
            triton_providers.write(settings["providers"], config)
        return str(text_format.MessageToString(config, as_utf8=True))

    def read(self, text: str, reading: Reading) -> None:
        text_format, config = _schema()
        try:
            text_format.Parse(text, config)
        except (text_format.ParseError, ValueError) as error:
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
        if libraries := config.model_operations.op_library_filename:
            reading.set("custom_ops_libraries", list(libraries))
        for name in sorted(parameters.keys() - _KNOWN_PARAMETERS):
            reading.ignore(name, "Triton's ONNX Runtime backend ignores this parameter")
        for field, _ in config.optimization.ListFields():
            if field.name in ("priority", "cuda"):
                reading.ignore(f"optimization.{field.name}", "the ONNX Runtime backend ignores it")
        if any(group.count > 1 for group in config.instance_group):
            reading.notes.append(
                "instance_group's count is left out: a profile is for one session."
            )


def _fields_beyond_an_export(message: Any, prefix: str = "") -> Iterator[str]:
    for field, value in message.ListFields():
        name = prefix + field.name
        if name == "optimization":
            yield from _fields_beyond_an_export(value, f"{name}.")
        elif name == "instance_group":
            for group in value:
                yield from _fields_beyond_an_export(group, f"{name}.")
        elif name not in _EXPORTED_FIELDS:
            yield name


def _schema() -> tuple[Any, Any]:
    """Protobuf's module for the text format, and an empty config."""
    try:
        config = import_module("tritonclient.grpc.model_config_pb2").ModelConfig()
    except (ImportError, RuntimeError) as error:  # Without grpc, it is a RuntimeError.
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
    else:
        number = read_integer(name, text, reading)
        if kind is not THREADS or number > 0:
            reading.set(key, number)
        elif number < 0:
            reading.ignore(name, "Triton ignores a negative count")
