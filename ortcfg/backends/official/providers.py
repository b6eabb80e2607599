"""Providers for the official API, which runs on the CPU with a warning when one is missing."""

from collections.abc import Sequence
from typing import Any

from ortcfg.backends.official.package import onnxruntime
from ortcfg.backends.official.private import OpenArguments, new_native, tiny_model
from ortcfg.backends.plugins import built_in_name, load_dependencies, plugin_library
from ortcfg.errors import LibraryError
from ortcfg.plan.facts import Refusal, Refused
from ortcfg.plan.plan import CPU_PROVIDER, PlannedProvider
from ortcfg.support.guest import raise_if_the_programs
from ortcfg.support.locks import Lock

_plugin_devices: dict[str, list[Any]] = {}
_trial_failures: dict[str, str | None] = {}
_registering = Lock()


def choose_providers(options: Any, providers: Sequence[PlannedProvider]) -> OpenArguments:
    """The arguments that choose these providers. Raises `Refused` for one that does not work."""
    for provider in providers:
        if (reason := _trial_failure(provider)) is None:
            continue
        # The runtime's message is often the same for a bad option as for a missing library.
        if _trial_failure(provider._replace(options={})) is None:
            raise Refused(Refusal("provider options", reason, provider.name))
        raise Refused(Refusal("provider", reason, provider.name))
    return _arguments_for(options, providers)


def _trial_failure(provider: PlannedProvider) -> str | None:
    """Being listed as available says nothing of its own libraries, so try it on a tiny model."""
    key = repr(provider)
    if provider.name == "cpu" or key in _trial_failures:
        return _trial_failures.get(key)
    options, reason = onnxruntime().SessionOptions(), None
    options.intra_op_num_threads = 1
    try:
        native = new_native(tiny_model(), options, _arguments_for(options, [provider]))
        if native.get_providers() == [CPU_PROVIDER]:
            reason = "it did not load, and the runtime has logged why"
    except Exception as error:  # The official API's errors share no narrower base.
        raise_if_the_programs(error)
        reason = str(error)
    return _trial_failures.setdefault(key, reason)


def _arguments_for(options: Any, providers: Sequence[PlannedProvider]) -> OpenArguments:
    """With a plugin among the providers, all of them go on the options instead."""
    for provider in providers:
        load_dependencies(provider)
    plugins = [provider for provider in providers if not _built_in_name(provider)]
    if not plugins:
        names = [_built_in_name(provider) for provider in providers]
        return OpenArguments(names or [CPU_PROVIDER], [p.options for p in providers] or [{}])
    for provider in providers:
        if provider in plugins:
            device = _device(provider)  # This says so first if the runtime is too old.
            options.add_provider_for_devices([device], provider.options)
        elif provider.name != "cpu":
            options.add_provider(_built_in_name(provider), provider.options)
    return OpenArguments(None, None)


def _built_in_name(provider: PlannedProvider) -> str | None:
    # Once it is registered, a plugin is listed among the built-in providers too.
    plugins = {device.ep_name for devices in _plugin_devices.values() for device in devices}
    return built_in_name(provider, set(onnxruntime().get_available_providers()) - plugins)


def _device(provider: PlannedProvider) -> Any:
    ort = onnxruntime()
    library, index = plugin_library(provider), provider.device_index or 0
    if not hasattr(ort, "get_ep_devices"):
        raise LibraryError(f"ONNX Runtime {ort.__version__} is too old for plugins")
    with _registering:
        if library not in _plugin_devices:
            before = len(ort.get_ep_devices())
            name = f"{provider.name}.{len(_plugin_devices)}"
            ort.register_execution_provider_library(name, library)
            _plugin_devices[library] = list(ort.get_ep_devices())[before:]
    devices = _plugin_devices[library]
    if index >= len(devices):
        raise LibraryError(f"its plugin has loaded, but offers {len(devices)} device(s)")
    return devices[index]
