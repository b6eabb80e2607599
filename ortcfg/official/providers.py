"""Providers for the official API, which runs on the CPU with a warning when one is missing."""

import contextlib
import io
from typing import Any

from ortcfg.core.providers import CPU, plugin_library, report_unavailable
from ortcfg.errors import LibraryError
from ortcfg.model.wire import field
from ortcfg.settings.providers import Provider
from ortcfg.settings.values import Settings
from ortcfg.support.locks import Lock

_plugin_devices: dict[str, list[Any]] = {}
_registering = Lock()


def provider_arguments(ort: Any, options: Any, settings: Settings) -> dict[str, Any]:
    """The arguments that choose providers. Plugins are chosen on the options instead."""
    usable = [p for p in settings.get("providers", ()) if _is_usable(ort, p, settings)]
    if all(provider.name == "cpu" for provider in usable):
        return {"providers": [CPU], "provider_options": [{}]}
    # With its fallback on, the session would move to the CPU after any failure.
    return _choose(ort, options, usable) | {"enable_fallback": False}


def _is_usable(ort: Any, provider: Provider, settings: Settings) -> bool:
    """Being listed as available says nothing of its own libraries, so try it on a tiny model."""
    if provider.name == "cpu":
        return True
    try:
        options = ort.SessionOptions()
        arguments = _choose(ort, options, [provider])
        with contextlib.redirect_stdout(io.StringIO()):  # where old releases announce a fallback
            trial = ort.InferenceSession(_one_node_model(), options, **arguments)
        if trial.get_providers() == [CPU]:
            raise LibraryError("it did not load, and the runtime has logged why")
    except Exception as error:  # the official API's errors share no base
        report_unavailable(provider, str(error), settings)
        return False
    return True


def _choose(ort: Any, options: Any, providers: list[Provider]) -> dict[str, Any]:
    plugins = [
        p for p in providers if p.library or p.long_name not in ort.get_available_providers()
    ]
    plugins += [p for p in providers if p not in plugins and _is_registered(p)]
    if not plugins:
        return {
            "providers": [provider.long_name for provider in providers],
            "provider_options": [provider.option_texts for provider in providers],
        }
    for provider in providers:
        if provider in plugins:
            options.add_provider_for_devices([_device(ort, provider)], provider.option_texts)
        elif provider.name != "cpu":
            options.add_provider(provider.long_name, provider.option_texts)
    return {}


def _is_registered(provider: Provider) -> bool:
    """Once registered, a plugin is listed among the built-in providers."""
    devices = (device for found in _plugin_devices.values() for device in found)
    return any(device.ep_name == provider.long_name for device in devices)


def _device(ort: Any, provider: Provider) -> Any:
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


def _one_node_model() -> bytes:
    """`y = Relu(x)` for one float, by the field numbers of onnx.proto."""
    one_float = field(2, field(1, field(1, 1) + field(2, field(1, field(1, 1)))))
    node = field(1, b"x") + field(2, b"y") + field(4, b"Relu")
    ports = field(11, field(1, b"x") + one_float) + field(12, field(1, b"y") + one_float)
    return field(1, 8) + field(7, field(1, node) + field(2, b"g") + ports) + field(8, field(2, 14))
