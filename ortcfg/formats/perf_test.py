"""The command-line flags of ONNX Runtime's onnxruntime_perf_test."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from ortcfg.formats.file_format import Writable
from ortcfg.settings.areas.diagnostics import PROFILE_PREFIX, PROFILING
from ortcfg.settings.areas.graph import LEVEL
from ortcfg.settings.areas.memory import ARENA, MEMORY_PATTERN
from ortcfg.settings.areas.model_files import SAVED_MODEL
from ortcfg.settings.areas.run import SHRINKAGE
from ortcfg.settings.areas.threads import EXECUTION_MODE, INTER_THREADS, INTRA_THREADS
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route
from ortcfg.settings.providers import Provider
from ortcfg.settings.target import Keys, ReportLoss
from ortcfg.settings.values import Settings, config_entries, route_of

_WITH_VALUE = {INTRA_THREADS: "-x", INTER_THREADS: "-y", LEVEL: "-o", SAVED_MODEL: "-u"}
_SWITCHES = {
    (EXECUTION_MODE, "parallel"): "-P",
    (ARENA, False): "-A",
    (MEMORY_PATTERN, False): "-M",
}
_OTHER_FLAGS_WITH_VALUE = ("-p", "--shrink_arena_between_runs", "-f", "-R", "-e", "-i", "-C")

# What -e can start. It also takes the name nvtensorrtrtx, and then fails to open the session.
_PROVIDERS = """acl coreml cpu cuda dml dnnl migraphx nnapi openvino qnn snpe tensorrt vitisai
vsinpu webgpu xnnpack""".split()
# The options that -i hands to a provider, where that is only a few of them or none.
_PROVIDER_OPTIONS = {
    "acl": ["enable_fast_math"],
    "dml": """device_filter performance_preference disable_metacommands enable_graph_capture
    enable_graph_serialization""".split(),
    "dnnl": ["num_of_threads"],
    "migraphx": [],
    "nnapi": [],
    "snpe": ["runtime", "priority", "buffer_type", "enable_init_cache"],
    "vsinpu": [],
    "xnnpack": [],
}
_UNQUOTABLE = "perf_test splits its pairs at spaces and '|', and takes no empty value"


class PerfTest(Writable):
    title = "perf_test"
    mapped = Keys(
        {
            *_WITH_VALUE,
            *(key for key, _ in _SWITCHES),
            Route.ENTRY,
            SHRINKAGE,
            PROFILING,
            PROFILE_PREFIX,
            "providers",
            "free_dimensions",
            "custom_ops_libraries",
        }
    )
    unsupported = Keys(
        {
            Route.RUN_ENTRY,
            Route.RUN_TYPED,
            "session.logid",
            "session.log_severity_level",
            "session.log_verbosity_level",
            "session.use_deterministic_compute",
        }
    )

    def fit(self, key: str, value: Any, lose: ReportLoss) -> Any:
        if route_of(key) is Route.ENTRY and not _is_one_word(CATALOGUE[key].kind.text(value)):
            return lose(_UNQUOTABLE)
        if route_of(key) is Route.ENTRY and "|" in key:
            return lose(_UNQUOTABLE)
        if key.startswith("free_dimensions.") and ":" in key:
            return lose("perf_test splits a dimension from its size at ':'")
        if key == "custom_ops_libraries" and len(value) > 1:
            lose("perf_test loads only one library")
            return value[:1]
        if key == "providers":
            return _fit_providers(self.plain_providers(value, lose), lose)
        return super().fit(key, value, lose)

    def caveats(self, settings: Settings) -> list[str]:
        if any(provider.name == "xnnpack" for provider in settings.get("providers", ())):
            return ["perf_test gives XNNPACK the thread count of -x, and turns spinning off."]
        return []

    def is_only_an_export(self, text: str) -> bool:
        try:
            words = iter(shlex.split(text))
        except ValueError:
            return False
        for flag in words:
            if flag in (*_WITH_VALUE.values(), *_OTHER_FLAGS_WITH_VALUE):
                next(words, None)
            elif flag not in _SWITCHES.values():
                return False
        return True

    def write(self, settings: Settings, section: str | None) -> str:
        words = []
        for key, value in settings.items():
            if key in _WITH_VALUE:
                words += [_WITH_VALUE[key], str(CATALOGUE[key].kind.native(value))]
            elif (key, value) in _SWITCHES:
                words.append(_SWITCHES[key, value])
        if settings.get(PROFILING):
            words += ["-p", settings.effective(PROFILE_PREFIX)]
        if settings.get(SHRINKAGE):
            words += ["--shrink_arena_between_runs", ";".join(settings[SHRINKAGE])]
        for name, size in settings.under("free_dimensions").items():
            words += ["-f", f"{name}:{size}"]
        for library in settings.get("custom_ops_libraries", ()):
            words += ["-R", library]
        if providers := settings.get("providers"):
            provider = providers[0]
            words += ["-e", provider.name, *_pairs("-i", provider.option_texts)]
        return shlex.join([*words, *_pairs("-C", config_entries(settings))]) + "\n"


def _fit_providers(providers: list[Provider], lose: ReportLoss) -> tuple[Provider, ...] | None:
    if not providers:
        return None
    first, *rest = providers
    if first.name not in _PROVIDERS:
        lose(f"perf_test cannot start the provider {first.name}")
        return None
    added_by_perf_test = [Provider("cuda")] if first.name == "tensorrt" else []
    if [provider for provider in rest if provider.name != "cpu"] != added_by_perf_test:
        lose("perf_test takes one provider, and adds only a plain cuda after tensorrt")
    texts, options = first.option_texts, []
    for name, value in first.options:
        if first.name in _PROVIDER_OPTIONS and name not in _PROVIDER_OPTIONS[first.name]:
            lose(f"perf_test does not hand {name} to {first.name}")
        elif not _is_one_word(texts[name]):
            lose(_UNQUOTABLE)
        else:
            options.append((name, value))
    return (first._replace(options=tuple(options)),)


def _is_one_word(text: str) -> bool:
    return bool(re.fullmatch(r"[^\s|]+", text))


def _pairs(flag: str, values: Mapping[str, str]) -> list[str]:
    """A flag with its `name|value` pairs, or nothing if there are none."""
    if not values:
        return []
    return [flag, " ".join(f"{name}|{text}" for name, text in values.items())]
