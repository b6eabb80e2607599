"""Adding execution providers to native options."""

from ortcfg.backends.capi.environment import Environment
from ortcfg.backends.capi.library import Pointer, address, runtime, text, texts
from ortcfg.backends.plugins import built_in_name, load_dependencies, plugin_library
from ortcfg.errors import LibraryError, OrtError
from ortcfg.plan.facts import Refusal, Refused
from ortcfg.plan.plan import CPU_PROVIDER, Plan, PlannedProvider
from ortcfg.support.locks import Lock

# These providers take an object of options. Each has a name in the functions that make and fill
# the object, and another in the function that appends the provider.
_WITH_OPTION_OBJECTS = {
    "cann": ("CANN", "CANN"),
    "cuda": ("CUDA", "CUDA_V2"),
    "tensorrt": ("TensorRT", "TensorRT_V2"),
}
_DEVICE_TYPES = ("CPU", "GPU", "NPU")

_plugin_devices: dict[str, list[Pointer]] = {}
_registering = Lock()


def built_in_providers() -> list[str]:
    names, count = runtime().get_array("GetAvailableProviders")
    found = [text(names[index]) for index in range(count)]
    runtime().call("ReleaseAvailableProviders", names, count)
    return found


def append_providers(options: Pointer, environment: Environment, plan: Plan) -> list[str]:
    """Add the profile's providers, and return the names of those that the session will have."""
    providers = plan.providers or ()
    appended = []
    for provider in providers:
        try:
            if provider.name != "cpu":
                appended.append(_append(options, environment, provider))
            elif provider is not providers[-1]:  # The runtime itself adds the CPU at the end.
                append_cpu = runtime().exports.OrtSessionOptionsAppendExecutionProvider_CPU
                has_arena = plan.settings.get("session.enable_cpu_mem_arena", True)
                runtime().check(append_cpu(options, has_arena))
                appended.append(CPU_PROVIDER)
        except (OrtError, LibraryError) as error:
            # The runtime's message is often the same for a bad option as for a missing library.
            if _works_without_options(environment, provider):
                raise Refused(Refusal("provider options", str(error), provider.name)) from None
            raise Refused(Refusal("provider", str(error), provider.name)) from None
    return appended if CPU_PROVIDER in appended else [*appended, CPU_PROVIDER]


def _works_without_options(environment: Environment, provider: PlannedProvider) -> bool:
    if not provider.options:
        return False
    try:
        _append(runtime().own("CreateSessionOptions"), environment, provider._replace(options={}))
    except (OrtError, LibraryError):
        return False
    return True


def _append(options: Pointer, environment: Environment, provider: PlannedProvider) -> str:
    ort, values = runtime(), provider.options
    pairs = texts(values), texts(values.values()), len(values)
    load_dependencies(provider)
    long_name = built_in_name(provider, built_in_providers())
    if long_name is None:
        device = plugin_device(environment, provider)
        append = "SessionOptionsAppendExecutionProvider_V2"
        ort.call(append, options, environment._handle, [device], 1, *pairs)
        return text(ort.call("EpDevice_EpName", device))
    if provider.device_index is not None:
        raise LibraryError("device_index is for plugins; a built-in provider has its own option")
    if provider.name in _WITH_OPTION_OBJECTS:
        kind, appended_as = _WITH_OPTION_OBJECTS[provider.name]
        native = ort.own(f"Create{kind}ProviderOptions")
        ort.call(f"Update{kind}ProviderOptions", native, *pairs)
        ort.call(f"SessionOptionsAppendExecutionProvider_{appended_as}", options, native)
    else:
        name = provider.api_name or long_name
        ort.call("SessionOptionsAppendExecutionProvider", options, name, *pairs)
    return long_name


def plugin_device(environment: Environment, provider: PlannedProvider) -> Pointer:
    library, index = plugin_library(provider), provider.device_index or 0
    with _registering:
        if library not in _plugin_devices:
            before = set(map(address, _devices(environment)))
            name = f"{provider.name}.{len(_plugin_devices)}"
            runtime().call("RegisterExecutionProviderLibrary", environment._handle, name, library)
            _plugin_devices[library] = [
                d for d in _devices(environment) if address(d) not in before
            ]
    devices = _plugin_devices[library]
    if index >= len(devices):
        raise LibraryError(f"its plugin has loaded, but offers {len(devices)} device(s)")
    return devices[index]


def _devices(environment: Environment) -> list[Pointer]:
    devices, count = runtime().get_array("GetEpDevices", environment._handle)
    return [devices[index] for index in range(count)]


def describe_devices(environment: Environment) -> list[dict[str, str]]:
    ort, described = runtime(), []
    for device in _devices(environment):
        hardware = ort.call("EpDevice_Device", device)
        described.append(
            {
                "provider": text(ort.call("EpDevice_EpName", device)),
                "type": _DEVICE_TYPES[ort.call("HardwareDevice_Type", hardware)],
                "vendor": text(ort.call("HardwareDevice_Vendor", hardware)),
            }
        )
    return described
