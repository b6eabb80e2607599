"""Providers for the official API, which runs on the CPU with a warning when one is missing."""

from functools import cache
from typing import Any

from ortcfg.backends.official.package import onnxruntime
from ortcfg.backends.official.private import OpenArguments, new_native
from ortcfg.errors import LibraryError
from ortcfg.machine.cuda_libraries import preload
from ortcfg.model import tiny
from ortcfg.model.source import Model
from ortcfg.plan.providers import CPU, Failure, built_in_name, plugin_library
from ortcfg.settings.providers import Provider
from ortcfg.support.locks import Lock

_plugin_devices: dict[str, list[Any]] = {}
_registering = Lock()


def why_unusable(provider: Provider) -> Failure | None:
    if (reason := _trial_failure(provider)) is None:
        return None
    return Failure(reason, _trial_failure(provider._replace(options=())) is None)


@cache
def _trial_failure(provider: Provider) -> str | None:
    """Being listed as available says nothing of its own libraries, so try it on a tiny model."""
    if provider.name == "cpu":
        return None
    options = onnxruntime().SessionOptions()
    options.intra_op_num_threads = 1
    try:
        native = new_native(Model(tiny.relu()), options, choose_providers(options, [provider]))
    except Exception as error:  # The official API's errors share no narrower base.
        return str(error)
    if native.get_providers() == [CPU]:
        return "it did not load, and the runtime has logged why"
    return None


def choose_providers(options: Any, providers: list[Provider]) -> OpenArguments:
    """The arguments that choose these providers. With a plugin, all go on the options instead."""
    for provider in providers:
        preload(provider.name)
    plugins = [provider for provider in providers if not _built_in_name(provider)]
    if not plugins:
        names = [_built_in_name(provider) for provider in providers]
        return OpenArguments(names or [CPU], [p.option_texts for p in providers] or [{}])
    for provider in providers:
        if provider in plugins:
            device = _device(provider)  # This says so first if the runtime is too old.
            options.add_provider_for_devices([device], provider.option_texts)
        elif provider.name != "cpu":
            options.add_provider(_built_in_name(provider), provider.option_texts)
    return OpenArguments(None, None)


def _built_in_name(provider: Provider) -> str | None:
    # Once it is registered, a plugin is listed among the built-in providers too.
    plugins = {device.ep_name for devices in _plugin_devices.values() for device in devices}
    return built_in_name(provider, set(onnxruntime().get_available_providers()) - plugins)


def _device(provider: Provider) -> Any:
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
