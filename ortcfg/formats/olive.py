"""The inference settings in Olive's model_config.json."""

from typing import Any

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
from ortcfg.settings.kinds import THREADS
from ortcfg.settings.providers import short_name
from ortcfg.settings.target import Keys, ReportLoss
from ortcfg.settings.values import Settings, config_entries

# Olive reads these alone, under the official attributes' names and with ORT's numbers.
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

    def is_whole(self, text: str) -> bool:
        return '"model_path"' in text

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
        for name in ("config", "inference_settings"):  # the settings also travel without these
            node = reading.typed(name, node[name], dict) if name in node else node
        if "model_components" in node:
            reading.refuse("model_components", None, "one model's file, and not a composite's")
        if node.get("io_bind"):
            reading.notes.append("io_bind is left out: it is Olive's own way of passing inputs.")
        _read_providers(node, reading)
        for name, value in reading.typed("options", node.get("session_options"), dict).items():
            _read_option(name, value, reading)


def is_olive(document: Any) -> bool:
    return isinstance(document, dict) and bool(
        document.keys() & {"config", "inference_settings", *_SETTINGS}
    )


def _read_option(name: str, value: Any, reading: Reading) -> None:
    if value is None:
        return
    if name == _ENTRIES:
        for entry, text in reading.typed(name, value, dict).items():
            reading.config_entry(entry, reading.typed(entry, text, str))
    elif name not in _OPTIONS:
        reading.ignore(name, "Olive ignores this session option")
    elif CATALOGUE[_OPTIONS[name]].kind is not THREADS or reading.typed(name, value, int) > 0:
        reading.set(_OPTIONS[name], value)
    elif value:
        reading.ignore(name, "ORT ignores a negative count")


def _read_providers(inference: dict[str, Any], reading: Reading) -> None:
    names = inference.get("execution_provider") or []
    names = [names] if isinstance(names, str) else reading.typed("execution_provider", names, list)
    listed = reading.typed("provider_options", inference.get("provider_options"), list)
    if listed and len(listed) != len(names):
        reading.refuse("provider_options", listed, "one object for each execution_provider")
    providers = []
    for name, options in zip(names, listed or [None] * len(names), strict=True):
        if isinstance(name, list) and len(name) == 2:
            name, options = name
        texts = {key: str(value) for key, value in reading.typed("options", options, dict).items()}
        if short_name(reading.typed("execution_provider", name, str)) == "cpu" and texts:
            reading.ignore(f"{name}'s options", "the CPU provider has none")
            texts = {}
        providers.append({name: option_values(texts)})
    if providers:
        reading.set("providers", providers)
