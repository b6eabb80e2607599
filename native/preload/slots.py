"""What the preloaded library calls and wraps, and the C that is generated from that.

The functions of ortcfg/backends/capi/table.py are extended by those below. `make abi` proves them
all against the real headers.
"""

import runpy
from pathlib import Path

_shared = runpy.run_path(str(Path(__file__).parents[1] / "declarations.py"))
TABLE = _shared["TABLE"]
F = TABLE.Function

# Each loaded runtime has its own copy of the wrappers, because a C function holds no state.
MOST_RUNTIMES = 4

OPAQUE_TYPES = ["OrtIoBinding", "OrtPrepackedWeightsContainer"]
TYPEDEFS = [
    "int OrtMemoryInfoDeviceType",
    "void (*OrtLoggingFunction)(void*, int, const char*, const char*, const char*, const char*)",
    "void (*RunAsyncCallbackFn)(void*, OrtValue**, size_t, OrtStatus*)",
]

_OPTIONS = "OrtSessionOptions*"
_NAMES = "const char* const*"
_WITH_CONTAINER = f"const {_OPTIONS}, OrtPrepackedWeightsContainer*, OrtSession**"

FUNCTIONS = (
    *TABLE.FUNCTIONS,
    F("CreateStatus", 0, "OrtErrorCode, const char*"),
    F("CloneSessionOptions", 12, f"const {_OPTIONS}, {_OPTIONS}*"),
    F("RunOptionsUnsetTerminate", 47, "OrtRunOptions*"),
    F("RunWithBinding", 133, "OrtSession*, const OrtRunOptions*, const OrtIoBinding*"),
    F("ReleaseIoBinding", 135, "OrtIoBinding*", "void"),
    F("BindInput", 136, "OrtIoBinding*, const char*, const OrtValue*"),
    F("ClearBoundInputs", 141, "OrtIoBinding*", "void"),
    F(
        "CreateEnvWithCustomLoggerAndGlobalThreadPools",
        151,
        "OrtLoggingFunction, void*, OrtLoggingLevel, const char*, const OrtThreadingOptions*, "
        "OrtEnv**",
    ),
    F(
        "CreateSessionWithPrepackedWeightsContainer",
        168,
        f"const OrtEnv*, const ORTCHAR_T*, {_WITH_CONTAINER}",
    ),
    F(
        "CreateSessionFromArrayWithPrepackedWeightsContainer",
        169,
        f"const OrtEnv*, const void*, size_t, {_WITH_CONTAINER}",
    ),
    F("GetTensorMemoryInfo", 194, "const OrtValue*, const OrtMemoryInfo**"),
    F("MemoryInfoGetDeviceType", 225, "const OrtMemoryInfo*, OrtMemoryInfoDeviceType*", "void"),
    F("SetGlobalIntraOpThreadAffinity", 227, "OrtThreadingOptions*, const char*"),
    F(
        "RunAsync",
        260,
        f"OrtSession*, const OrtRunOptions*, {_NAMES}, const OrtValue* const*, size_t, "
        f"{_NAMES}, size_t, OrtValue**, RunAsyncCallbackFn, void*",
    ),
)

# Every other function that changes session options, with its slot and its first version. Their
# arguments are all pointers and integers, and are passed on unread.
_APPEND = "SessionOptionsAppendExecutionProvider"
OTHER_OPTION_CALLS = {
    "AddCustomOpDomain": (28, 20),
    "RegisterCustomOpsLibrary": (29, 20),
    "AddFreeDimensionOverride": (79, 20),
    "AddInitializer": (150, 20),
    f"{_APPEND}_CUDA": (152, 20),
    f"{_APPEND}_ROCM": (153, 20),
    f"{_APPEND}_OpenVINO": (154, 20),
    f"{_APPEND}_TensorRT": (159, 20),
    f"{_APPEND}_TensorRT_V2": (170, 20),
    "EnableOrtCustomOps": (175, 20),
    "SessionOptionsSetCustomCreateThreadFn": (196, 20),
    "SessionOptionsSetCustomThreadCreationOptions": (197, 20),
    "SessionOptionsSetCustomJoinThreadFn": (198, 20),
    f"{_APPEND}_CUDA_V2": (204, 20),
    f"{_APPEND}_MIGraphX": (209, 20),
    "AddExternalInitializers": (210, 20),
    _APPEND: (216, 20),
    f"{_APPEND}_CANN": (220, 20),
    "RegisterCustomOpsUsingFunction": (229, 20),
    f"{_APPEND}_Dnnl": (239, 20),
    "SetUserLoggingFunction": (266, 20),
    f"{_APPEND}_OpenVINO_V2": (275, 20),
    f"{_APPEND}_VitisAI": (276, 20),
    "AddExternalInitializersFromFilesInMemory": (279, 20),
    "SessionOptionsSetLoadCancellationFlag": (293, 22),
    f"{_APPEND}_V2": (304, 22),
    "SessionOptionsSetEpSelectionPolicy": (305, 22),
    "SessionOptionsSetEpSelectionPolicyDelegate": (306, 22),
    "SessionOptionsSetWeightlessSourceModelBuffer": (424, 29),
    "SessionOptionsSetEpContextDataReadFunc": (426, 31),
}

# The functions that have a wrapper `on_NAME` in C, by when they are wrapped.
_WRAPPED = {
    "IN_ANY_RUNTIME": "CreateSession CreateSessionFromArray",
    "ALWAYS": """CreateSessionWithPrepackedWeightsContainer
        CreateSessionFromArrayWithPrepackedWeightsContainer ReleaseSession CreateSessionOptions
        CloneSessionOptions ReleaseSessionOptions CreateEnvWithGlobalThreadPools
        CreateEnvWithCustomLoggerAndGlobalThreadPools SetGlobalIntraOpThreadAffinity RunAsync""",
    "FOR_RUNS": "Run RunWithBinding",
    "WITHOUT_ARENAS": "RunOptionsSetTerminate RunOptionsUnsetTerminate ReleaseRunOptions",
    "FOR_RECORDING": "BindInput ClearBoundInputs ReleaseIoBinding",
}

# The parameters that follow the object in a function which a plan may call, and their name in C.
_SETTER_KINDS = {
    (): "NOTHING",
    ("int",): "INTEGER",
    ("_Bool",): "FLAG",
    ("const char*",): "TEXT",
    ("const char*", "const char*"): "TWO_TEXTS",
    ("const char*", "int64_t"): "TEXT_AND_SIZE",
}
_OWNERS = {
    _OPTIONS: "SESSION_OPTIONS",
    "OrtRunOptions*": "RUN_OPTIONS",
    "OrtThreadingOptions*": "THREADING_OPTIONS",
    "OrtEnv*": "ENVIRONMENT",
}


def _parameters(function) -> list[str]:
    plain = function.parameters.replace("ORTCHAR_T", "char").split(", ")
    return ["int" if parameter in TABLE.ENUM_TYPES else parameter for parameter in plain]


def setters() -> dict:
    """Each function that takes an object and plain data, with the names of both in C."""
    found = {}
    for function in FUNCTIONS:
        owner, *others = _parameters(function)
        if function.returns == TABLE.STATUS and owner in _OWNERS and tuple(others) in _SETTER_KINDS:
            found[function] = _OWNERS[owner], _SETTER_KINDS[tuple(others)]
    return found


def _wrapped() -> dict:
    by_name = {function.name: function for function in FUNCTIONS}
    return {by_name[name]: when for when, names in _WRAPPED.items() for name in names.split()}


def declarations() -> str:
    """The content of ortcfg_api.h."""
    lines = [
        _shared["declarations"](FUNCTIONS, OPAQUE_TYPES, TYPEDEFS),
        "typedef struct Runtime Runtime;",
        f"enum {{ MOST_RUNTIMES = {MOST_RUNTIMES}, OLDEST_RUNTIME = {min(_versions())} }};",
        f"enum {{ SLOT_COUNT = {max(_slots()) + 1} }};",
        *(f"{f.returns} on_{f.name}(Runtime*, {f.parameters});" for f in _wrapped()),
    ]
    return "\n".join(lines) + "\n"


def _slots() -> list[int]:
    return [f.slot for f in FUNCTIONS] + [slot for slot, _ in OTHER_OPTION_CALLS.values()]


def _versions() -> list[int]:
    return [function.since for function in FUNCTIONS]


def tables() -> str:
    """The content of ortcfg_tables.h, which attach.c includes."""
    wrappers, hooks = [], []

    def hook(name, slot, since, when, returns, parameters, call):
        declared = ", ".join(f"{kind} a{n}" for n, kind in enumerate(parameters))
        names = [f"wrapper{number}_{name}" for number in range(MOST_RUNTIMES)]
        for number, wrapper in enumerate(names):
            body = call.replace("RUNTIME", f"&runtimes[{number}]")
            statement = body if returns == "void" else f"return {body}"
            wrappers.append(f"static {returns} {wrapper}({declared}) {{ {statement}; }}")
        hooks.append(f"{{{slot}, {since}, {when}, {{{', '.join(f'(void*){n}' for n in names)}}}}},")

    for f, when in _wrapped().items():
        parameters = _parameters(f)
        call = f"on_{f.name}(RUNTIME, {', '.join(f'a{n}' for n in range(len(parameters)))})"
        hook(f.name, f.slot, f.since, when, f.returns, parameters, call)
    for f, (owner, _) in setters().items():
        if owner == "SESSION_OPTIONS":
            parameters = _parameters(f)
            arguments = ", ".join(
                f"a{n}" if kind == "const char*" else f"NUMBER(a{n})"
                for n, kind in enumerate(parameters)
                if n
            )
            call = f'on_setter(RUNTIME, a0, "{f.name}", (const char*[2]){{{arguments or "NULL"}}})'
            hook(f.name, f.slot, f.since, "ALWAYS", f.returns, parameters, call)
    for name, (slot, since) in OTHER_OPTION_CALLS.items():
        call = f'on_other_call(RUNTIME, {slot}, "{name}", (void*[]){{a0, a1, a2, a3, a4, a5, a6}})'
        hook(name, slot, since, "ALWAYS", TABLE.STATUS, ["void*"] * 7, call)
    lines = [
        *wrappers,
        "static const Hook hooks[] = {",
        *hooks,
        "};",
        "static const Member members[] = {",
        *(f"{{{f.slot}, {f.since}, offsetof(OrtcfgApi, {f.name})}}," for f in FUNCTIONS),
        "};",
        "const Setter setters[] = {",
        *(f'{{"{f.name}", {f.slot}, {owner}, {kind}}},' for f, (owner, kind) in setters().items()),
        "{0}};",
    ]
    return "\n".join(lines) + "\n"
