"""The `providers` list: the names that people use, and what each item may say."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from ortcfg.settings.kinds import FLAG, PATH, VERBATIM, Integer, Invalid, Kind, Schema, Text
from ortcfg.support.spelling import did_you_mean

SUFFIX = "ExecutionProvider"
MAX_OPTIONS = 128


class KnownProvider(NamedTuple):
    long_name: str
    package: str
    # What the C API's append-by-name call knows it as.
    api_name: str | None = None
    # Newer runtimes add options, so one that is missing here is only a warning.
    options: str = ""
    # The module of its plugin, where that is not onnxruntime_ep_NAME.
    plugin: str | None = None
    # Booleans go out as "1" and "0", which most providers want. Some want "true" and "false" on
    # at least one route, and take them on all: the C API, the official API and the other tools.
    # For those, these globs match the boolean options, so that a 1 or 0 is spelt out too.
    word_flags: str = ""


KNOWN_PROVIDERS = {
    "cpu": KnownProvider("CPUExecutionProvider", "onnxruntime"),
    "cuda": KnownProvider(
        "CUDAExecutionProvider",
        "onnxruntime-gpu in place of onnxruntime, with CUDA and cuDNN",
        options="""arena_extend_strategy cudnn_conv1d_pad_to_nc1d cudnn_conv_algo_search
        cudnn_conv_use_max_workspace device_id do_copy_in_default_stream enable_cuda_graph
        enable_cudnn gpu_external_alloc gpu_external_empty_cache gpu_external_free
        has_user_compute_stream user_compute_stream
        enable_skip_layer_norm_strict_mode fuse_conv_bias gpu_mem_limit prefer_nhwc sdpa_kernel
        tunable_op_enable tunable_op_max_tuning_duration_ms tunable_op_tuning_enable
        use_ep_level_unified_stream use_tf32""",
    ),
    "tensorrt": KnownProvider(
        "TensorrtExecutionProvider",
        "onnxruntime-gpu in place of onnxruntime, with CUDA, cuDNN and TensorRT",
        options="""device_id trt_auxiliary_streams trt_bf16_enable trt_build_heuristics_enable
        trt_builder_optimization_level trt_context_memory_sharing_enable trt_cuda_graph_enable
        trt_detailed_build_log trt_dla_core trt_dla_enable trt_dump_ep_context_model
        trt_dump_subgraphs trt_engine_cache_enable trt_engine_cache_path trt_engine_cache_prefix
        trt_engine_decryption_enable trt_engine_decryption_lib_path trt_engine_hw_compatible
        trt_ep_context_embed_mode trt_ep_context_file_path trt_extra_plugin_lib_paths
        trt_external_data_bytestream trt_external_data_bytestream_size
        trt_force_sequential_engine_build trt_force_timing_cache trt_fp16_enable
        trt_int8_calibration_table_name trt_int8_enable trt_int8_use_native_calibration_table
        trt_layer_norm_fp32_fallback trt_load_user_initializer trt_max_partition_iterations
        trt_max_workspace_size trt_min_subgraph_size trt_onnx_model_folder_path
        trt_onnx_bytestream trt_onnx_bytestream_size
        trt_op_types_to_exclude trt_preview_features trt_profile_max_shapes trt_profile_min_shapes
        trt_profile_opt_shapes trt_sparsity_enable trt_tactic_sources trt_timing_cache_enable
        trt_timing_cache_path trt_weight_stripped_engine_enable""",
        word_flags="""*_enable trt_detailed_build_log trt_dump_ep_context_model trt_dump_subgraphs
        trt_engine_hw_compatible trt_force_* trt_int8_use_native_calibration_table
        trt_layer_norm_fp32_fallback trt_load_user_initializer""",
    ),
    "webgpu": KnownProvider(
        "WebGpuExecutionProvider",
        "onnxruntime-ep-webgpu, and a GPU with its driver",
        "WebGPU",
        options="""dawnBackendType defaultBufferCacheMode deviceId enableGraphCapture enableInt64
        enablePIXCapture enableRobustness forceCpuNodeNames kvCacheQuantizationBits
        maxNumPendingDispatches maxStorageBufferBindingSize multiRotaryCacheConcatOffset
        powerPreference preferredLayout preserveDevice queryResolveBufferCacheMode
        sessionBufferPoolGenerations storageBufferCacheMode uniformBufferCacheMode
        validationMode dawnProcTable webgpuDevice webgpuInstance""",
    ),
    "openvino": KnownProvider(
        "OpenVINOExecutionProvider",
        "onnxruntime-openvino or onnxruntime-ep-openvino",
        "OpenVINO",
        word_flags="enable_* disable_*",
    ),
    "nvtensorrtrtx": KnownProvider(
        "NvTensorRTRTXExecutionProvider",
        "onnxruntime-ep-nv-tensorrt-rtx",
        "NvTensorRtRtx",
        plugin="onnxruntime_ep_nv_tensorrt_rtx",
    ),
    "qnn": KnownProvider(
        "QNNExecutionProvider", "onnxruntime-qnn", "QNN", plugin="onnxruntime_qnn"
    ),
    "dml": KnownProvider(
        "DmlExecutionProvider", "onnxruntime-directml", "DML", word_flags="enable_* disable_*"
    ),
    "coreml": KnownProvider("CoreMLExecutionProvider", "onnxruntime on macOS", "CoreML"),
    "migraphx": KnownProvider(
        "MIGraphXExecutionProvider",
        "onnxruntime-migraphx",
        "MIGraphX",
        word_flags="*_enable migraphx_exhaustive_tune",
    ),
    "cann": KnownProvider("CANNExecutionProvider", "onnxruntime-cann, with the CANN toolkit"),
    "azure": KnownProvider("AzureExecutionProvider", "onnxruntime", "AZURE"),
    "xnnpack": KnownProvider("XnnpackExecutionProvider", "a runtime built with it", "XNNPACK"),
    "vitisai": KnownProvider("VitisAIExecutionProvider", "a runtime built with it", "VitisAI"),
    "snpe": KnownProvider("SNPEExecutionProvider", "a runtime built with it", "SNPE"),
}
_ALIASES = {"trt": "tensorrt", "directml": "dml"}
_DIGITS = {"true": "1", "True": "1", "false": "0", "False": "0"}
_OPTION_NAME = Text("the name of an option", r"[\w.-]{1,100}")


class Provider(NamedTuple):
    """One item of the list. `name` is the short one, such as `cuda`."""

    name: str
    options: tuple[tuple[str, Any], ...] = ()
    optional: bool = False
    library: str | None = None
    device_index: int | None = None

    @property
    def long_name(self) -> str:
        known = KNOWN_PROVIDERS.get(self.name)
        return known.long_name if known else self.name

    @property
    def option_texts(self) -> dict[str, str]:
        """The options as the provider wants them spelt."""
        texts = {}
        for name, value in self.options:
            texts[name] = VERBATIM.text(value)
            if self._word_flags and (isinstance(value, bool) or self._is_word_flag(name)):
                texts[name] = {"1": "true", "0": "false"}.get(texts[name], texts[name])
        return texts

    @property
    def option_meanings(self) -> dict[str, str]:
        """The options, with one spelling for all those that the provider is known to read alike."""
        meanings = self.option_texts
        for name, text in meanings.items():
            # CUDA reads a digit or a word in each of its boolean options.
            if self.name == "cuda" or self._is_word_flag(name):
                meanings[name] = _DIGITS.get(text, text)
        return meanings

    @property
    def _word_flags(self) -> list[str]:
        known = KNOWN_PROVIDERS.get(self.name)
        return known.word_flags.split() if known else []

    def _is_word_flag(self, option: str) -> bool:
        return any(fnmatchcase(option, glob) for glob in self._word_flags)

    def __repr__(self) -> str:
        return repr(PROVIDER.plain(self))


# The keys of an item that are ortcfg's own, and never reach the provider.
OWN_KEYS: dict[str, Kind] = {"optional": FLAG, "library": PATH, "device_index": Integer(0, 255)}


def short_name(name: str) -> str:
    bare = name.lower().removesuffix(SUFFIX.lower())
    return _ALIASES.get(bare, bare)


class ProviderKind(Kind):
    expected = "a provider's name, or a name with its options"

    def parse(self, value: Any) -> Provider:
        if isinstance(value, Provider):
            value = self.plain(value)
        name, options = self._split(value)
        fields = {key: self._option(key, item) for key, item in options.items() if item is not None}
        own = {key: fields.pop(key) for key in OWN_KEYS if key in fields}
        provider = Provider(short_name(name), tuple(fields.items()), **own)
        if provider.name not in KNOWN_PROVIDERS and not provider.library:
            nearest = did_you_mean(provider.name, KNOWN_PROVIDERS, cutoff=0.74)
            if nearest:
                raise Invalid("no such provider", nearest)
        if provider.name == "cpu" and fields:
            raise Invalid("the CPU provider has no options", "Use the session.* settings.")
        return provider

    def _split(self, value: Any) -> tuple[str, Mapping[str, Any]]:
        """An item is a name, `{name: options}`, or the official API's pair of the two."""
        if isinstance(value, Mapping):
            if len(value) != 1:
                raise self.invalid("Indent the options under the provider's name.")
            [value] = value.items()
        name, options = value if isinstance(value, tuple) and len(value) == 2 else (value, None)
        if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z][\w-]{0,63}", name, re.ASCII)):
            raise self.invalid("For a library, write NAME: {library: PATH}.")
        if not isinstance(options, Mapping | None):
            raise self.invalid(f"Write {name}: {{OPTION: VALUE}}.")
        if options and len(options) > MAX_OPTIONS:
            raise Invalid(f"more than the limit of {MAX_OPTIONS} options", "Remove some.")
        return name, options or {}

    def _option(self, key: Any, value: Any) -> Any:
        try:
            return OWN_KEYS.get(_OPTION_NAME.parse(key), VERBATIM).parse(value)
        except Invalid as error:
            raise Invalid(f"option {key}: {error.message}", error.remedy) from None

    def plain(self, value: Provider) -> Any:
        defaults = Provider._field_defaults
        own = {
            key: getattr(value, key) for key in OWN_KEYS if getattr(value, key) is not defaults[key]
        }
        fields = dict(value.options) | own
        return {value.name: fields} if fields else value.name

    def text(self, value: Provider) -> str:
        return value.name

    def schema(self) -> Schema:
        options = {
            "type": ["object", "null"],
            "properties": {key: kind.schema() for key, kind in OWN_KEYS.items()},
            "additionalProperties": VERBATIM.schema(),
        }
        return {
            "type": ["string", "object"],
            "examples": list(KNOWN_PROVIDERS),
            "maxProperties": 1,
            "additionalProperties": options,
        }


PROVIDER = ProviderKind()
