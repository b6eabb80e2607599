"""The functions of ONNX Runtime's C API that ortcfg calls.

`OrtApi` is an array of function pointers that only ever grows. The build turns this table
into one dense struct for cffi and the C run path, and `make abi` proves it against the real
headers. The build reads this file on its own, so it imports nothing from the package.
"""

from typing import NamedTuple

STATUS = "OrtStatus*"


class Function(NamedTuple):
    name: str
    slot: int  # its position in `OrtApi`
    parameters: str
    returns: str = STATUS
    since: int = 20  # the first minor version that has it, or the oldest that is supported

    def pointer(self, name: str = "") -> str:
        """The C type of a pointer to it or, given a name, the declaration of one."""
        return f"{self.returns} (*{name})({self.parameters})"


OPAQUE_TYPES = """
    OrtAllocator OrtArenaCfg OrtCANNProviderOptions OrtCUDAProviderOptionsV2 OrtEnv OrtEpDevice
    OrtHardwareDevice OrtMapTypeInfo OrtMemoryInfo OrtModelMetadata OrtOptionalTypeInfo
    OrtRunOptions OrtSequenceTypeInfo OrtSession OrtSessionOptions OrtStatus
    OrtTensorRTProviderOptionsV2 OrtTensorTypeAndShapeInfo OrtThreadingOptions OrtTypeInfo OrtValue
""".split()

ENUM_TYPES = """
    ExecutionMode GraphOptimizationLevel ONNXTensorElementDataType ONNXType OrtAllocatorType
    OrtErrorCode OrtHardwareDeviceType OrtLoggingLevel OrtMemType
""".split()

CONSTANTS = {
    "ONNX_TYPE_TENSOR": 1,
    "ONNX_TYPE_SEQUENCE": 2,
    "ONNX_TYPE_MAP": 3,
    "ONNX_TYPE_SPARSETENSOR": 5,
    "ONNX_TYPE_OPTIONAL": 6,
    "ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING": 8,
    "ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16": 16,
    "ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E4M3FN": 17,
    "ORT_FAIL": 1,
    "OrtDeviceAllocator": 0,
    "OrtArenaAllocator": 1,
    "OrtMemTypeCPU": -1,
    "OrtMemTypeDefault": 0,
}

# Short names, so that most rows fit on one line.
F = Function
_OPTIONS = "OrtSessionOptions*"
_SESSION = "const OrtSession*"
_SHAPE = "const OrtTensorTypeAndShapeInfo*"
_ELEMENT = "ONNXTensorElementDataType"
_NAMES = "const char* const*"
_PAIRS = f"{_NAMES}, {_NAMES}, size_t"
_METADATA = "const OrtModelMetadata*"
_TEXT_OUT = "OrtAllocator*, char**"
_CANN = "OrtCANNProviderOptions*"
_CUDA = "OrtCUDAProviderOptionsV2*"
_TENSORRT = "OrtTensorRTProviderOptionsV2*"

_PROCESS = (
    F("GetErrorCode", 1, "const OrtStatus*", "OrtErrorCode"),
    F("GetErrorMessage", 2, "const OrtStatus*", "const char*"),
    F("CreateEnv", 3, "OrtLoggingLevel, const char*, OrtEnv**"),
    F("DisableTelemetryEvents", 6, "const OrtEnv*"),
    F("CreateCpuMemoryInfo", 69, "OrtAllocatorType, OrtMemType, OrtMemoryInfo**"),
    F("MemoryInfoGetName", 71, "const OrtMemoryInfo*, const char**"),
    F("MemoryInfoGetMemType", 73, "const OrtMemoryInfo*, OrtMemType*"),
    F("MemoryInfoGetType", 74, "const OrtMemoryInfo*, OrtAllocatorType*"),
    F("AllocatorFree", 76, "OrtAllocator*, void*"),
    F("GetAllocatorWithDefaultOptions", 78, "OrtAllocator**"),
    F(
        "CreateEnvWithGlobalThreadPools",
        119,
        "OrtLoggingLevel, const char*, const OrtThreadingOptions*, OrtEnv**",
    ),
    F("CreateThreadingOptions", 121, "OrtThreadingOptions**"),
    F("CreateAndRegisterAllocator", 144, "OrtEnv*, const OrtMemoryInfo*, const OrtArenaCfg*"),
    F("SetGlobalIntraOpNumThreads", 147, "OrtThreadingOptions*, int"),
    F("SetGlobalInterOpNumThreads", 148, "OrtThreadingOptions*, int"),
    F("SetGlobalSpinControl", 149, "OrtThreadingOptions*, int"),
    F("CreateArenaCfg", 156, "size_t, int, int, int, OrtArenaCfg**"),
    F("RegisterAllocator", 176, "OrtEnv*, OrtAllocator*"),
    F("UnregisterAllocator", 177, "OrtEnv*, const OrtMemoryInfo*"),
    F("UpdateEnvWithCustomLogLevel", 226, "OrtEnv*, OrtLoggingLevel"),
)

_SETTERS = (
    F("CreateSessionOptions", 10, f"{_OPTIONS}*"),
    F("SetOptimizedModelFilePath", 11, f"{_OPTIONS}, const ORTCHAR_T*"),
    F("SetSessionExecutionMode", 13, f"{_OPTIONS}, ExecutionMode"),
    F("EnableProfiling", 14, f"{_OPTIONS}, const ORTCHAR_T*"),
    F("DisableProfiling", 15, _OPTIONS),
    F("EnableMemPattern", 16, _OPTIONS),
    F("DisableMemPattern", 17, _OPTIONS),
    F("EnableCpuMemArena", 18, _OPTIONS),
    F("DisableCpuMemArena", 19, _OPTIONS),
    F("SetSessionLogId", 20, f"{_OPTIONS}, const char*"),
    F("SetSessionLogVerbosityLevel", 21, f"{_OPTIONS}, int"),
    F("SetSessionLogSeverityLevel", 22, f"{_OPTIONS}, int"),
    F("SetSessionGraphOptimizationLevel", 23, f"{_OPTIONS}, GraphOptimizationLevel"),
    F("SetIntraOpNumThreads", 24, f"{_OPTIONS}, int"),
    F("SetInterOpNumThreads", 25, f"{_OPTIONS}, int"),
    F("CreateRunOptions", 39, "OrtRunOptions**"),
    F("RunOptionsSetRunLogVerbosityLevel", 40, "OrtRunOptions*, int"),
    F("RunOptionsSetRunLogSeverityLevel", 41, "OrtRunOptions*, int"),
    F("RunOptionsSetRunTag", 42, "OrtRunOptions*, const char*"),
    F("RunOptionsSetTerminate", 46, "OrtRunOptions*"),
    F("DisablePerSessionThreads", 120, _OPTIONS),
    F("AddFreeDimensionOverrideByName", 124, f"{_OPTIONS}, const char*, int64_t"),
    F("AddSessionConfigEntry", 130, f"{_OPTIONS}, const char*, const char*"),
    F("AddRunConfigEntry", 165, "OrtRunOptions*, const char*, const char*"),
    F("RegisterCustomOpsLibrary_V2", 228, f"{_OPTIONS}, const ORTCHAR_T*"),
    F("GetSessionConfigEntry", 238, f"const {_OPTIONS}, const char*, char*, size_t*"),
    F("SetDeterministicCompute", 273, f"{_OPTIONS}, _Bool"),
)

_PROVIDERS = (
    F("GetAvailableProviders", 125, "char***, int*"),
    F("ReleaseAvailableProviders", 126, "char**, int"),
    F("SessionOptionsAppendExecutionProvider_TensorRT_V2", 170, f"{_OPTIONS}, const {_TENSORRT}"),
    F("CreateTensorRTProviderOptions", 171, f"{_TENSORRT}*"),
    F("UpdateTensorRTProviderOptions", 172, f"{_TENSORRT}, {_PAIRS}"),
    F("ReleaseTensorRTProviderOptions", 174, _TENSORRT, "void"),
    F("SessionOptionsAppendExecutionProvider_CUDA_V2", 204, f"{_OPTIONS}, const {_CUDA}"),
    F("CreateCUDAProviderOptions", 205, f"{_CUDA}*"),
    F("UpdateCUDAProviderOptions", 206, f"{_CUDA}, {_PAIRS}"),
    F("ReleaseCUDAProviderOptions", 208, _CUDA, "void"),
    F("SessionOptionsAppendExecutionProvider", 216, f"{_OPTIONS}, const char*, {_PAIRS}"),
    F("SessionOptionsAppendExecutionProvider_CANN", 220, f"{_OPTIONS}, const {_CANN}"),
    F("CreateCANNProviderOptions", 221, f"{_CANN}*"),
    F("UpdateCANNProviderOptions", 222, f"{_CANN}, {_PAIRS}"),
    F("ReleaseCANNProviderOptions", 224, _CANN, "void"),
    F("RegisterExecutionProviderLibrary", 301, "OrtEnv*, const char*, const ORTCHAR_T*", since=22),
    F("GetEpDevices", 303, "const OrtEnv*, const OrtEpDevice* const**, size_t*", since=22),
    F(
        "SessionOptionsAppendExecutionProvider_V2",
        304,
        f"{_OPTIONS}, OrtEnv*, const OrtEpDevice* const*, size_t, {_PAIRS}",
        since=22,
    ),
    F("HardwareDevice_Type", 307, "const OrtHardwareDevice*", "OrtHardwareDeviceType", since=22),
    F("HardwareDevice_Vendor", 309, "const OrtHardwareDevice*", "const char*", since=22),
    F("EpDevice_EpName", 312, "const OrtEpDevice*", "const char*", since=22),
    F("EpDevice_Device", 316, "const OrtEpDevice*", "const OrtHardwareDevice*", since=22),
)

_SESSIONS = (
    F("CreateSession", 7, f"const OrtEnv*, const ORTCHAR_T*, const {_OPTIONS}, OrtSession**"),
    F(
        "CreateSessionFromArray",
        8,
        f"const OrtEnv*, const void*, size_t, const {_OPTIONS}, OrtSession**",
    ),
    F(
        "Run",
        9,
        f"OrtSession*, const OrtRunOptions*, {_NAMES}, const OrtValue* const*, size_t, "
        f"{_NAMES}, size_t, OrtValue**",
    ),
    F("SessionGetInputCount", 30, f"{_SESSION}, size_t*"),
    F("SessionGetOutputCount", 31, f"{_SESSION}, size_t*"),
    F("SessionGetOverridableInitializerCount", 32, f"{_SESSION}, size_t*"),
    F("SessionGetInputTypeInfo", 33, f"{_SESSION}, size_t, OrtTypeInfo**"),
    F("SessionGetOutputTypeInfo", 34, f"{_SESSION}, size_t, OrtTypeInfo**"),
    F("SessionGetOverridableInitializerTypeInfo", 35, f"{_SESSION}, size_t, OrtTypeInfo**"),
    F("SessionGetInputName", 36, f"{_SESSION}, size_t, {_TEXT_OUT}"),
    F("SessionGetOutputName", 37, f"{_SESSION}, size_t, {_TEXT_OUT}"),
    F("SessionGetOverridableInitializerName", 38, f"{_SESSION}, size_t, {_TEXT_OUT}"),
    F("SessionEndProfiling", 110, f"OrtSession*, {_TEXT_OUT}"),
    F("SessionGetModelMetadata", 111, f"{_SESSION}, OrtModelMetadata**"),
    F("ModelMetadataGetProducerName", 112, f"{_METADATA}, {_TEXT_OUT}"),
    F("ModelMetadataGetGraphName", 113, f"{_METADATA}, {_TEXT_OUT}"),
    F("ModelMetadataGetDomain", 114, f"{_METADATA}, {_TEXT_OUT}"),
    F("ModelMetadataGetDescription", 115, f"{_METADATA}, {_TEXT_OUT}"),
    F(
        "ModelMetadataLookupCustomMetadataMap",
        116,
        f"{_METADATA}, OrtAllocator*, const char*, char**",
    ),
    F("ModelMetadataGetVersion", 117, f"{_METADATA}, int64_t*"),
    F(
        "ModelMetadataGetCustomMetadataMapKeys",
        123,
        f"{_METADATA}, OrtAllocator*, char***, int64_t*",
    ),
    F("ModelMetadataGetGraphDescription", 158, f"{_METADATA}, {_TEXT_OUT}"),
)

_TYPES = (
    F("CastTypeInfoToTensorInfo", 55, f"const OrtTypeInfo*, {_SHAPE}*"),
    F("GetOnnxTypeFromTypeInfo", 56, "const OrtTypeInfo*, ONNXType*"),
    F("GetTensorElementType", 60, f"{_SHAPE}, {_ELEMENT}*"),
    F("GetDimensionsCount", 61, f"{_SHAPE}, size_t*"),
    F("GetDimensions", 62, f"{_SHAPE}, int64_t*, size_t"),
    F("GetSymbolicDimensions", 63, f"{_SHAPE}, const char**, size_t"),
    F("CastTypeInfoToMapTypeInfo", 103, "const OrtTypeInfo*, const OrtMapTypeInfo**"),
    F("CastTypeInfoToSequenceTypeInfo", 104, "const OrtTypeInfo*, const OrtSequenceTypeInfo**"),
    F("GetMapKeyType", 105, f"const OrtMapTypeInfo*, {_ELEMENT}*"),
    F("GetMapValueType", 106, "const OrtMapTypeInfo*, OrtTypeInfo**"),
    F("GetSequenceElementType", 107, "const OrtSequenceTypeInfo*, OrtTypeInfo**"),
    F("CastTypeInfoToOptionalTypeInfo", 250, "const OrtTypeInfo*, const OrtOptionalTypeInfo**"),
    F("GetOptionalContainedTypeInfo", 251, "const OrtOptionalTypeInfo*, OrtTypeInfo**"),
)

_VALUES = (
    F(
        "CreateTensorAsOrtValue",
        48,
        f"OrtAllocator*, const int64_t*, size_t, {_ELEMENT}, OrtValue**",
    ),
    F(
        "CreateTensorWithDataAsOrtValue",
        49,
        f"const OrtMemoryInfo*, void*, size_t, const int64_t*, size_t, {_ELEMENT}, OrtValue**",
    ),
    F("GetTensorMutableData", 51, "OrtValue*, void**"),
    F("GetTensorTypeAndShape", 65, "const OrtValue*, OrtTensorTypeAndShapeInfo**"),
    F("GetValueType", 67, "const OrtValue*, ONNXType*"),
    F("GetValue", 80, "const OrtValue*, int, OrtAllocator*, OrtValue**"),
    F("GetValueCount", 81, "const OrtValue*, size_t*"),
    F("CreateValue", 82, "const OrtValue* const*, size_t, ONNXType, OrtValue**"),
    F("GetStringTensorElementLength", 127, "const OrtValue*, size_t, size_t*"),
    F("GetStringTensorElement", 128, "const OrtValue*, size_t, size_t, void*"),
    F("HasValue", 192, "const OrtValue*, int*"),
    F("GetResizedStringTensorElementBuffer", 252, "OrtValue*, size_t, size_t, char**"),
    F(
        "GetTensorElementTypeAndShapeDataReference",
        414,
        f"const OrtValue*, {_ELEMENT}*, const int64_t**, size_t*",
        since=24,
    ),
)

_RELEASE_SLOTS = {
    "Env": 92,
    "Status": 93,
    "MemoryInfo": 94,
    "Session": 95,
    "Value": 96,
    "RunOptions": 97,
    "TypeInfo": 98,
    "TensorTypeAndShapeInfo": 99,
    "SessionOptions": 100,
    "ModelMetadata": 118,
    "ThreadingOptions": 122,
    "ArenaCfg": 157,
}
_RELEASES = (
    F(f"Release{name}", slot, f"Ort{name}*", "void") for name, slot in _RELEASE_SLOTS.items()
)

FUNCTIONS = (*_PROCESS, *_SETTERS, *_PROVIDERS, *_SESSIONS, *_TYPES, *_VALUES, *_RELEASES)
