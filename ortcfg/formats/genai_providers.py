"""Providers in a GenAI config. GenAI reads some of their options itself, in its own spelling."""

from typing import Any

from ortcfg.formats.file_format import Reading
from ortcfg.settings.kinds import FLAG, Invalid
from ortcfg.settings.providers import KNOWN_PROVIDERS, Provider, short_name
from ortcfg.settings.target import ReportLoss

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

# GenAI acts on each of these switches only if it has exactly this spelling.
_SWITCHES = {
    ("openvino", "enable_causallm"): "True",
    ("dml", "enable_graph_capture"): "0",
    ("cuda", "enable_cuda_graph"): "1",
}
# GenAI sets DirectML up itself, and reads no other option. Its names stand beside ours.
_DML_OPTIONS = {
    "device_id": "device_index",
    "luid": "luid",
    "enable_graph_capture": "enable_graph_capture",
}
_STRATEGY = "arena_extend_strategy"
_CHUNK_SIZES = (
    "initial_chunk_size_bytes",
    "initial_growth_chunk_size_bytes",
    "max_dead_bytes_per_chunk",
)
# Given any of these numbers, GenAI sets CUDA's arena up itself, and gpu_mem_limit has no effect.
_ARENA_OPTIONS = {"max_mem", _STRATEGY, *_CHUNK_SIZES}
_STRATEGY_NUMBERS = {"kNextPowerOfTwo": "0", "kSameAsRequested": "1"}


def fit(providers: list[Provider], lose: ReportLoss) -> tuple[Provider, ...] | None:
    """As much of a list of providers as GenAI can say. `lose` is told of the rest."""
    if any(provider.name == "cpu" for provider in providers[:-1]):
        lose("GenAI puts the CPU last")
    carried = []
    for provider in providers:
        if provider.name not in _PROVIDERS:
            lose(f"GenAI cannot load the provider {provider.name}")
        elif provider.name == "dml":
            carried.append(_fit_dml(provider, lose))
        else:
            carried.append(provider)
    return tuple(carried) or None


def _fit_dml(provider: Provider, lose: ReportLoss) -> Provider:
    carried = []
    for name, value in provider.options:
        if name in _DML_OPTIONS:
            carried.append((name, value))
        else:
            lose(f"GenAI does not hand {name} to dml")
    return provider._replace(options=tuple(carried))


def write(providers: tuple[Provider, ...]) -> list[dict[str, dict[str, str]]]:
    """The `provider_options` for providers that `fit` returned."""
    return [
        {_PROVIDERS[provider.name]: _texts(provider)}
        for provider in providers
        if provider.name != "cpu"
    ]


def _texts(provider: Provider) -> dict[str, str]:
    texts = provider.option_texts | _switch_texts(provider)
    if provider.name == "dml":
        return {_DML_OPTIONS[name]: text for name, text in texts.items()}
    if provider.name == "cuda" and _STRATEGY in texts:
        texts[_STRATEGY] = _STRATEGY_NUMBERS.get(texts[_STRATEGY], texts[_STRATEGY])
    has_arena_options = provider.name == "cuda" and texts.keys() & _ARENA_OPTIONS
    if has_arena_options and "gpu_mem_limit" in texts:
        texts.setdefault("max_mem", texts.pop("gpu_mem_limit"))
    return texts


def _switch_texts(provider: Provider) -> dict[str, str]:
    """GenAI's own switches. Text keeps its spelling, and a boolean gets the one that works."""
    texts = {}
    for name, value in provider.options:
        spelling = _SWITCHES.get((provider.name, name))
        if spelling is None:
            continue
        if isinstance(value, str):
            texts[name] = value
        elif _is_same_flag(value, spelling):
            texts[name] = spelling
        else:
            texts[name] = provider.option_texts[name]
    return texts


def _is_same_flag(value: Any, spelling: str) -> bool:
    try:
        return FLAG.parse(value) == FLAG.parse(spelling)
    except Invalid:
        return False


def option_meanings(provider: Provider) -> dict[str, object]:
    """The provider's own meanings, and for each of GenAI's switches whether GenAI acts on it."""
    meanings: dict[str, object] = dict(provider.option_meanings)
    for name, text in _switch_texts(provider).items():
        meanings[name] = (meanings[name], text == _SWITCHES[provider.name, name])
    return meanings


def read(lists: list[list[Any]], reading: Reading) -> list[dict[str, Any]]:
    """The providers but for the CPU, as items of a profile.

    Args:
        lists: The `provider_options` that a part inherits, if any, and then its own.
        reading: Where the notes go.
    """
    providers: dict[str, dict[str, str]] = {}
    # A part's own providers come before those that it inherits, and its own options win.
    for items in reversed(lists):
        for name, texts in _by_name(items, reading).items():
            providers[name] = texts | providers.get(name, {})
    if cpu_options := providers.pop("cpu", None):
        reading.ignore(f"cpu's {', '.join(cpu_options)}", "GenAI refuses options for the CPU")
    return [{name: _read_options(name, texts, reading)} for name, texts in providers.items()]


def _by_name(items: list[Any], reading: Reading) -> dict[str, dict[str, str]]:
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
    return providers


def _read_options(provider: str, texts: dict[str, str], reading: Reading) -> dict[str, Any]:
    if provider == "dml":
        texts = _read_dml(texts, reading)
    elif provider == "cuda":
        texts = _read_cuda(texts, reading)
    values = reading.provider_options(provider, texts)
    for name, text in texts.items():
        if spelling := _SWITCHES.get((provider, name)):
            values[name] = text
            if text != spelling and _is_same_flag(text, spelling):
                reading.faults.append(f"{name} is {text!r}, and GenAI acts only on {spelling!r}.")
    return values


def _read_dml(texts: dict[str, str], reading: Reading) -> dict[str, str]:
    our_names = {theirs: ours for ours, theirs in _DML_OPTIONS.items()}
    ours = {}
    for name, text in texts.items():
        if name in our_names:
            ours[our_names[name]] = text
        else:
            reading.ignore(f"dml's {name}", "GenAI does not hand it to DirectML")
    return ours


def _read_cuda(texts: dict[str, str], reading: Reading) -> dict[str, str]:
    ours = dict(texts)
    if ours.get(_STRATEGY) in _STRATEGY_NUMBERS:
        number = _STRATEGY_NUMBERS[ours[_STRATEGY]]
        reading.faults.append(f"GenAI 0.11 and later want {number!r} for cuda's {_STRATEGY}.")
        return ours
    if not ours.keys() & _ARENA_OPTIONS:
        return ours
    if ours.pop("gpu_mem_limit", None):
        reading.ignore("cuda's gpu_mem_limit", "beside an option of the arena, only max_mem counts")
    for name in _CHUNK_SIZES:
        if ours.pop(name, None):
            reading.ignore(f"cuda's {name}", "it is GenAI's own, and the provider would refuse it")
    # A limit of 0, and -1 for either, ask for the default.
    if (limit := ours.pop("max_mem", "0")) not in ("0", "-1"):
        ours["gpu_mem_limit"] = limit
    words = {number: word for word, number in _STRATEGY_NUMBERS.items()}
    if (strategy := ours.pop(_STRATEGY, "-1")) != "-1":
        ours[_STRATEGY] = words.get(strategy, strategy)
    return ours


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
