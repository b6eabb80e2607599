"""Graph capture, which works only with I/O binding.

A captured graph is replayed on the buffers of the first run. `Session.run` has new buffers each
time, so from its second call on it would compute nothing, and be very quick about it.
"""

from collections.abc import Iterator

from ortcfg.errors import Problem
from ortcfg.settings.conflicts import provider_names
from ortcfg.settings.values import Settings

_OPTIONS = (
    "enableGraphCapture",
    "enable_cuda_graph",
    "trt_cuda_graph_enable",
    "enable_graph_capture",
)
_REMEDY = "Turn it off, or use ortcfg.InferenceSession with I/O binding."


def graph_capture_problems(settings: Settings) -> Iterator[Problem]:
    if not set(provider_names(settings)) - {"cpu"}:
        return
    asked = [
        (key, key.rpartition(".")[2], settings[key]) for key in settings.keys_under("unchecked")
    ]
    for provider in settings.get("providers", ()):
        asked += [("providers", name, value) for name, value in provider.options]
    for key, name, value in asked:
        if name in _OPTIONS and str(value).lower() in ("1", "true"):
            message = f"with {name}, every run after the first would return no outputs"
            yield settings.error(key, message, _REMEDY)
