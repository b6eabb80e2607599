"""Providers in a Triton config, which spreads them over instances, accelerators and parameters."""

import re
from typing import Any

from ortcfg.formats.file_format import Reading
from ortcfg.formats.triton_values import is_unicode, read_flag, read_integer
from ortcfg.settings.kinds import FLAG
from ortcfg.settings.providers import Provider
from ortcfg.settings.target import ReportLoss

# As soon as a config has any top-level parameter, Triton takes these CUDA options from the top
# level, or resets them. There, an option that has words is given as the index of its word.
TOP_LEVEL_CUDA: dict[str, tuple[str, ...]] = {
    "cudnn_conv_algo_search": ("EXHAUSTIVE", "HEURISTIC", "DEFAULT"),
    "arena_extend_strategy": ("kNextPowerOfTwo", "kSameAsRequested"),
    "gpu_mem_limit": (),
    "do_copy_in_default_stream": (),
}

_PRECISIONS = {"trt_fp16_enable": "FP16", "trt_bf16_enable": "BF16", "trt_int8_enable": "INT8"}
_TENSORRT_NAMES = {
    "trt_max_workspace_size": "max_workspace_size_bytes",
    "trt_int8_calibration_table_name": "int8_calibration_table_name",
    "trt_int8_use_native_calibration_table": "int8_use_native_calibration_table",
} | {
    f"trt_{name}": f"trt_{name}"
    for name in """
    auxiliary_streams build_heuristics_enable builder_optimization_level
    context_memory_sharing_enable cuda_graph_enable detailed_build_log dla_core dla_enable
    dump_ep_context_model dump_subgraphs engine_cache_enable engine_cache_path engine_cache_prefix
    ep_context_embed_mode ep_context_file_path extra_plugin_lib_paths force_sequential_engine_build
    force_timing_cache layer_norm_fp32_fallback max_partition_iterations min_subgraph_size
    profile_max_shapes profile_min_shapes profile_opt_shapes sparsity_enable tactic_sources
    timing_cache_enable timing_cache_path
    """.split()
}
# The lists of providers that Triton can run. The CPU follows each.
_CHAINS = [[], ["cuda"], ["tensorrt", "cuda"], ["openvino"]]


def fit(providers: list[Provider], lose: ReportLoss) -> tuple[Provider, ...] | None:
    """As much of a list of providers as Triton can say. `lose` is told of the rest."""
    chain = providers[:-1] if providers and providers[-1].name == "cpu" else providers
    if [provider.name for provider in chain] not in _CHAINS:
        lose("Triton runs cpu, cuda, tensorrt followed by cuda, or openvino, and no other list")
        return None
    if len({provider.option_texts.get("device_id", "0") for provider in chain}) > 1:
        lose("Triton gives TensorRT and CUDA the same device")
    return (*(_fit_options(provider, lose) for provider in chain), Provider("cpu"))


def _fit_options(provider: Provider, lose: ReportLoss) -> Provider:
    texts = provider.option_texts
    carried = []
    for name, value in provider.options:
        if _can_carry(provider.name, name, texts):
            carried.append((name, value))
        else:
            lose(f"Triton cannot carry {provider.name}'s {name}={texts[name]}")
    return provider._replace(options=tuple(carried))


def _can_carry(provider: str, option: str, texts: dict[str, str]) -> bool:
    if provider == "openvino" or not is_unicode(texts[option]):
        return False
    if option == "device_id":
        return bool(re.fullmatch("[0-9]{1,9}", texts[option]))
    if provider == "cuda":
        words = TOP_LEVEL_CUDA.get(option)
        return not words or texts[option] in words
    if option in _PRECISIONS:  # Triton has one precision_mode, so only the first can be on.
        return option not in _precisions_turned_on(texts)[1:]
    return option in _TENSORRT_NAMES


def _precisions_turned_on(texts: dict[str, str]) -> list[str]:
    return [name for name in _PRECISIONS if texts.get(name, "").lower() in ("1", "true")]


def write(providers: tuple[Provider, ...], config: Any) -> None:
    """Put providers that `fit` returned into a ModelConfig."""
    group = config.instance_group.add()
    group.kind = group.KIND_CPU
    accelerators = config.optimization.execution_accelerators
    for provider in providers:
        options = provider.option_texts
        device = options.pop("device_id", None)
        if provider.name == "openvino":
            accelerators.cpu_execution_accelerator.add(name="openvino")
        elif provider.name == "tensorrt":
            parameters = _tensorrt_parameters(options)
            accelerators.gpu_execution_accelerator.add(name="tensorrt", parameters=parameters)
        elif provider.name == "cuda":
            group.kind = group.KIND_GPU
            if device is not None:
                group.gpus.append(int(device))
            for name in options.keys() & TOP_LEVEL_CUDA:
                text, words = options.pop(name), TOP_LEVEL_CUDA[name]
                config.parameters[name].string_value = str(words.index(text)) if words else text
            if options:
                accelerators.gpu_execution_accelerator.add(name="cuda", parameters=options)


def _tensorrt_parameters(options: dict[str, str]) -> dict[str, str]:
    parameters = {
        _TENSORRT_NAMES[name]: text for name, text in options.items() if name not in _PRECISIONS
    }
    if precisions := _precisions_turned_on(options):
        parameters["precision_mode"] = _PRECISIONS[precisions[0]]
    return parameters


def read(config: Any, parameters: dict[str, str], reading: Reading) -> None:
    """Read the providers of a ModelConfig.

    Args:
        config: The ModelConfig.
        parameters: Its top-level parameters, as texts.
        reading: Where the providers and the notes go.
    """
    accelerators = config.optimization.execution_accelerators
    on_gpu = _by_name(accelerators.gpu_execution_accelerator, ("tensorrt", "cuda"), reading)
    on_cpu = _by_name(accelerators.cpu_execution_accelerator, ("openvino",), reading)
    top_level = {name: text for name, text in parameters.items() if name in TOP_LEVEL_CUDA}
    kinds = {_kind_of(group, reading) for group in config.instance_group} or {"KIND_AUTO"}
    gpus = {gpu for group in config.instance_group for gpu in group.gpus}
    reading.chooses_devices = kinds != {"KIND_CPU"} and len(gpus) != 1
    has_gpu_settings = bool(on_gpu or top_level or gpus)
    providers: list[Any] = []
    if "KIND_GPU" in kinds or ("KIND_AUTO" in kinds and has_gpu_settings):
        device = {"device_id": min(gpus)} if len(gpus) == 1 else {}
        if len(gpus) > 1 or "KIND_CPU" in kinds:
            reading.notes.append("Triton has instances on several devices; a profile names one.")
        if "tensorrt" in on_gpu:
            providers.append({"tensorrt": device | _read_tensorrt(on_gpu["tensorrt"], reading)})
        providers.append({"cuda": device | _read_cuda(on_gpu.get("cuda", {}), parameters, reading)})
    else:
        for name in [*on_gpu, *top_level]:
            reading.ignore(name, "Triton ignores it without a GPU instance")
        if "KIND_AUTO" in kinds:
            reading.notes.append("Where Triton finds a GPU it uses CUDA; this profile does not.")
    for name in on_cpu.get("openvino", {}):
        reading.ignore(name, "Triton ignores OpenVINO's parameters")
    if providers or on_cpu:
        reading.set("providers", [*providers, *on_cpu, "cpu"])


def _kind_of(group: Any, reading: Reading) -> str:
    if group.kind not in group.Kind.values():
        reading.refuse("instance_group's kind", group.kind, ", ".join(group.Kind.keys()))
    return str(group.Kind.Name(group.kind))


def _by_name(accelerators: Any, known: tuple[str, ...], reading: Reading) -> dict[str, Any]:
    """Each accelerator's parameters, by its name."""
    by_name = {}
    for accelerator in accelerators:
        if accelerator.name not in known:
            reading.refuse("execution_accelerators", accelerator.name, " or ".join(known))
        parameters = dict(sorted(accelerator.parameters.items()))
        by_name[accelerator.name] = reading.typed(accelerator.name, parameters, dict)
    return by_name


def _read_tensorrt(parameters: dict[str, str], reading: Reading) -> dict[str, Any]:
    names = {theirs: ours for ours, theirs in _TENSORRT_NAMES.items()}
    precisions = {word: name for name, word in _PRECISIONS.items()}
    options = {}
    for name, text in parameters.items():
        if name == "precision_mode" and text in precisions:
            options[precisions[text]] = "true"
        elif name in names:
            if text:  # An empty value sets nothing.
                options[names[name]] = text
        elif (name, text) != ("precision_mode", "FP32"):
            reading.refuse(name, text, "a TensorRT parameter and value that Triton knows")
    return reading.provider_options("tensorrt", options)


def _read_cuda(own: dict[str, str], top_level: dict[str, str], reading: Reading) -> dict[str, Any]:
    options = {name: text for name, text in own.items() if text}
    if options.pop("device_id", None):
        reading.ignore("cuda's device_id", "Triton takes the device from instance_group")
    if not top_level:
        return reading.provider_options("cuda", options)
    for name, words in TOP_LEVEL_CUDA.items():
        if options.pop(name, None):
            reading.ignore(f"cuda's {name}", "Triton takes it from the top-level parameters")
        if name in top_level and words:
            position = read_integer(name, top_level[name], reading)
            if position not in range(len(words)):
                reading.refuse(name, top_level[name], f"0 to {len(words) - 1}")
            options[name] = words[position]
        elif name in top_level and name == "do_copy_in_default_stream":
            options[name] = FLAG.text(read_flag(name, top_level[name], reading))
        elif name in top_level:
            options[name] = top_level[name]
    return reading.provider_options("cuda", options)
