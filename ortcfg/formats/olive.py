"""The inference settings in Olive's model_config.json."""

from itertools import zip_longest
from typing import Any

from ortcfg.errors import FileError
from ortcfg.formats.file_format import (
    Readable,
    Reading,
    dump_json,
    holds_only,
    json_or_none,
    parse_json,
)
from ortcfg.settings.areas.diagnostics import PROFILE_PREFIX, PROFILING
from ortcfg.settings.areas.graph import LEVEL
from ortcfg.settings.areas.memory import ARENA, MEMORY_PATTERN
from ortcfg.settings.areas.model_files import SAVED_MODEL
from ortcfg.settings.areas.threads import EXECUTION_MODE, INTER_THREADS, INTRA_THREADS
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route
from ortcfg.settings.kinds import THREADS
from ortcfg.settings.providers import short_name
from ortcfg.settings.target import Keys, ReportLoss
from ortcfg.settings.values import Settings, config_entries

# Olive reads only these options, under the official attributes' names and with ORT's numbers.
_OPTIONS = {
    CATALOGUE[key].attribute: key
    for key in (
        INTRA_THREADS,
        INTER_THREADS,
        EXECUTION_MODE,
        LEVEL,
        PROFILING,
        "session.log_severity_level",
    )
}
_ENTRIES = "extra_session_config"
_SETTINGS = {"execution_provider", "provider_options", "session_options"}

# Fields that shape Olive's session and that a profile cannot say, each with the reason.
_BEYOND_A_PROFILE = {
    "provider_selection_policy": "Olive lets ORT choose providers by it, and a profile names them",
    "tuning_op_result": "a profile holds no results of tuning operators",
    "tuning_result_file": "a profile holds no results of tuning operators",
    "use_ort_extensions": (
        "add the path from onnxruntime_extensions.get_library_path() to custom_ops_libraries"
    ),
    "external_initializers_file_name": "a profile cannot hand weights to a session",
}


class Olive(Readable):
    title = "Olive"
    mapped = frozenset({*_OPTIONS.values(), Route.ENTRY, "providers"})
    unsupported = Keys(
        {
            Route.RUN_ENTRY,
            Route.RUN_TYPED,
            ARENA,
            MEMORY_PATTERN,
            PROFILE_PREFIX,
            SAVED_MODEL,
            "session.logid",
            "session.log_verbosity_level",
            "session.use_deterministic_compute",
            "free_dimensions",
            "custom_ops_libraries",
        }
    )

    def fit(self, key: str, value: Any, lose: ReportLoss) -> Any:
        if key == "providers":
            return tuple(self.plain_providers(value, lose))
        return super().fit(key, value, lose)

    def is_only_an_export(self, text: str) -> bool:
        node = json_or_none(text)
        for name in ("config", "inference_settings"):
            if not holds_only(node, [name]):
                return False
            node = node.get(name, {})
        if not holds_only(node, _SETTINGS):
            return False
        return holds_only(node.get("session_options", {}), [*_OPTIONS, _ENTRIES])

    def write(self, settings: Settings, section: str | None) -> str:
        options = {
            name: CATALOGUE[key].kind.native(settings[key])
            for name, key in _OPTIONS.items()
            if key in settings
        }
        if entries := config_entries(settings):
            options[_ENTRIES] = entries
        inference: dict[str, Any] = {"session_options": options}
        if providers := settings.get("providers"):
            inference["execution_provider"] = [provider.long_name for provider in providers]
            inference["provider_options"] = [provider.option_texts for provider in providers]
        return dump_json({"config": {"inference_settings": inference}})

    def read(self, text: str, reading: Reading) -> None:
        node = reading.typed("the file", parse_json(text, str(reading.source)), dict)
        # The settings are also found on their own, without one or both of the objects around them.
        if "config" in node:
            node = reading.typed("config", node["config"], dict)
        if "model_components" in node:
            raise FileError(
                f"'{reading.source}' describes a composite model. Save the object of one of its "
                "model_components as a file, and import that."
            )
        _report_what_a_profile_cannot_say(node, reading)
        if "inference_settings" in node:
            node = reading.typed("inference_settings", node["inference_settings"], dict)
            _report_what_a_profile_cannot_say(node, reading)
            for name in sorted(node.keys() - {*_SETTINGS, *_BEYOND_A_PROFILE, "io_bind"}):
                reading.ignore(name, "Olive does not open an ONNX Runtime session with it")
        if node.get("io_bind"):
            reading.notes.append("io_bind is left out: it is Olive's own way of passing inputs.")
        _read_providers(node, reading)
        options = reading.typed("session_options", node.get("session_options"), dict)
        for name, value in options.items():
            _read_option(name, value, reading)


def is_olive(document: Any) -> bool:
    """Whether a JSON document is Olive's file, or a part of it."""
    telltale_keys = {"config", "inference_settings", "provider_selection_policy", *_SETTINGS}
    return isinstance(document, dict) and not telltale_keys.isdisjoint(document)


def _report_what_a_profile_cannot_say(node: dict[str, Any], reading: Reading) -> None:
    for name, reason in _BEYOND_A_PROFILE.items():
        if node.get(name):
            reading.ignore(name, reason)


def _read_option(name: str, value: Any, reading: Reading) -> None:
    if value is None:
        return
    if name == _ENTRIES:
        for entry, text in reading.typed(name, value, dict).items():
            reading.config_entry(entry, reading.typed(entry, text, str))
    elif name not in _OPTIONS:
        reading.ignore(name, "Olive ignores this session option")
    elif CATALOGUE[_OPTIONS[name]].kind is THREADS:
        count = reading.typed(name, value, int)
        if count > 0:
            reading.set(_OPTIONS[name], count)
        elif count < 0:
            reading.ignore(name, "ORT ignores a negative count")
    elif _OPTIONS[name] == EXECUTION_MODE and value not in (0, 1):
        reading.ignore(name, "Olive ignores any value but 0 and 1")
    elif _OPTIONS[name] == PROFILING:
        reading.set(PROFILING, bool(value))
        if value and isinstance(value, str):
            reading.faults.append(f"{name} is {value!r:.80}, and Olive reads any text as true.")
    else:
        reading.set(_OPTIONS[name], value)


def _read_providers(inference: dict[str, Any], reading: Reading) -> None:
    names = inference.get("execution_provider") or []
    names = [names] if isinstance(names, str) else reading.typed("execution_provider", names, list)
    listed = reading.typed("provider_options", inference.get("provider_options"), list)
    if listed and len(listed) != len(names):
        reading.refuse("provider_options", listed, "one object for each execution_provider")
    providers = []
    for name, options in zip_longest(names, listed):
        if isinstance(name, list) and len(name) == 2:  # This is a pair of a name and its options.
            name, options = name
        texts = {key: str(value) for key, value in reading.typed("options", options, dict).items()}
        if short_name(reading.typed("execution_provider", name, str)) == "cpu" and texts:
            reading.ignore(f"{name}'s options", "the CPU provider has none")
            texts = {}
        providers.append({name: reading.provider_options(name, texts)})
    if providers:
        reading.set("providers", providers)
        [first] = providers[0]
        if short_name(first) == "dml":
            reading.notes.append("With DirectML first, Olive also turns the memory pattern off.")
