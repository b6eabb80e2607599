"""Providers in a Triton config, which spreads them over instances, accelerators and parameters."""

from typing import Any

from ortcfg.formats.file_format import Reading, option_values
from ortcfg.formats.triton_values import read_integer
from ortcfg.settings.providers import Provider
from ortcfg.settings.target import ReportLoss

# As soon as a config has any top-level parameter, these come from there or are reset.
# Where there are words, the top level wants their position.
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
_CHAINS = [[], ["cuda"], ["tensorrt", "cuda"], ["openvino"]]  # each ends on the CPU


def fit(providers: list[Provider], lose: ReportLoss) -> tuple[Provider, ...] | None:
    chain = providers[:-1] if providers and providers[-1].name == "cpu" else providers
    if [provider.name for provider in chain] not in _CHAINS:
        lose("Triton runs cpu, cuda, tensorrt followed by cuda, or openvino, and no other list")
        return None
    if len({provider.option_texts.get("device_id", "0") for provider in chain}) > 1:
        lose("Triton gives TensorRT and CUDA the same device")
    return (*(_fit_options(provider, lose) for provider in chain), Provider("cpu"))


def _fit_options(provider: Provider, lose: ReportLoss) -> Provider:
    texts = provider.option_texts
    precisions = [name for name in _PRECISIONS if texts.get(name, "").lower() in ("1", "true")]

    def is_carried(name: str) -> bool:
        if name == "device_id" and provider.name != "openvino":
            return texts[name].isdecimal()
        if provider.name == "tensorrt":
            return name in _TENSORRT_NAMES or (name in _PRECISIONS and name not in precisions[1:])
        words = TOP_LEVEL_CUDA.get(name)
        return provider.name == "cuda" and (not words or texts[name] in words)

    for name in texts:
        if not is_carried(name):
            lose(f"Triton cannot carry {provider.name}'s {name}={texts[name]}")
    return provider._replace(options=tuple(o for o in provider.options if is_carried(o[0])))


def write(providers: tuple[Provider, ...], config: Any) -> None:
    group, accelerators = config.instance_group.add(), config.optimization.execution_accelerators
    group.kind = group.KIND_CPU
    for provider in providers:
        options = provider.option_texts
        device = options.pop("device_id", None)
        if provider.name == "openvino":
            accelerators.cpu_execution_accelerator.add(name="openvino")
        elif provider.name == "tensorrt":
            parameters = {_TENSORRT_NAMES[n]: t for n, t in options.items() if n not in _PRECISIONS}
            for name in options.keys() & _PRECISIONS:
                if options[name].lower() in ("1", "true"):
                    parameters["precision_mode"] = _PRECISIONS[name]
            accelerators.gpu_execution_accelerator.add(name="tensorrt", parameters=parameters)
        elif provider.name == "cuda":
            group.kind = group.KIND_GPU
            group.gpus.extend([int(device)] if device else [])
            for name in options.keys() & TOP_LEVEL_CUDA:
                text, words = options.pop(name), TOP_LEVEL_CUDA[name]
                config.parameters[name].string_value = str(words.index(text)) if words else text
            if options:
                accelerators.gpu_execution_accelerator.add(name="cuda", parameters=options)


def read(config: Any, parameters: dict[str, str], reading: Reading) -> None:
    accelerators = config.optimization.execution_accelerators
    on_gpu = _by_name(accelerators.gpu_execution_accelerator, ("tensorrt", "cuda"), reading)
    on_cpu = _by_name(accelerators.cpu_execution_accelerator, ("openvino",), reading)
    top_level = {name: text for name, text in parameters.items() if name in TOP_LEVEL_CUDA}
    kinds = {group.Kind.Name(group.kind) for group in config.instance_group} or {"KIND_AUTO"}
    gpus = {gpu for group in config.instance_group for gpu in group.gpus}
    reading.chooses_devices = kinds != {"KIND_CPU"} and len(gpus) != 1
    providers: list[Any] = []
    if "KIND_GPU" in kinds or ("KIND_AUTO" in kinds and (on_gpu or top_level or gpus)):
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


def _by_name(accelerators: Any, known: tuple[str, ...], reading: Reading) -> dict[str, Any]:
    for accelerator in accelerators:
        if accelerator.name not in known:
            reading.refuse("execution_accelerators", accelerator.name, " or ".join(known))
    return {a.name: dict(sorted(a.parameters.items())) for a in accelerators}


def _read_tensorrt(parameters: dict[str, str], reading: Reading) -> dict[str, Any]:
    names = {theirs: ours for ours, theirs in _TENSORRT_NAMES.items()}
    precisions = {word: name for name, word in _PRECISIONS.items()}
    options = {}
    for name, text in parameters.items():
        if name == "precision_mode" and text in precisions:
            options[precisions[text]] = "true"
        elif name in names and text:
            options[names[name]] = text
        elif name not in names and (name, text) != ("precision_mode", "FP32"):
            reading.refuse(name, text, "a TensorRT parameter and value that Triton knows")
    return option_values(options)


def _read_cuda(own: dict[str, str], top_level: dict[str, str], reading: Reading) -> dict[str, Any]:
    options = {name: text for name, text in own.items() if text}
    if options.pop("device_id", None):
        reading.ignore("cuda's device_id", "Triton takes the device from instance_group")
    for name, words in TOP_LEVEL_CUDA.items() if top_level else ():
        if options.pop(name, None):
            reading.ignore(f"cuda's {name}", "Triton takes it from the top-level parameters")
        if name in top_level and words:
            position = read_integer(name, top_level[name], reading)
            if position not in range(len(words)):
                reading.refuse(name, top_level[name], f"0 to {len(words) - 1}")
            options[name] = words[position]
        elif name in top_level:
            options[name] = top_level[name]
    return option_values(options)
