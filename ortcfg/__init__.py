"""Named, checked and measured configurations for ONNX Runtime sessions.

The names in `__all__` are the public surface. Every module but `registry` is private.
"""

from ortcfg.version import __version__

TYPE_CHECKING = False  # Importing `typing` for this would add to every start.
if TYPE_CHECKING:
    from ortcfg import registry
    from ortcfg.backends.capi.allocator_info import cpu_allocator_info
    from ortcfg.backends.official.export import onnxruntime_kwargs, onnxruntime_options
    from ortcfg.backends.official.inference_session import InferenceSession
    from ortcfg.backends.report import describe
    from ortcfg.errors import (
        ArgumentError,
        FileError,
        InputError,
        LibraryError,
        MeasurementError,
        OrtcfgError,
        OrtError,
        ProfileError,
        ProfileNotFoundError,
        RunTimeoutError,
        StateError,
    )
    from ortcfg.launch.patching import patch
    from ortcfg.measure.bench import bench
    from ortcfg.measure.bench_result import BenchResult
    from ortcfg.measure.tuning.tune import TuneResult, tune
    from ortcfg.profiles.loading import load_profile, register_profiles
    from ortcfg.profiles.options import SessionOptions
    from ortcfg.profiles.profile import Profile
    from ortcfg.session.process import environment
    from ortcfg.session.run_options import RunOptions
    from ortcfg.session.session import Session

__all__ = [
    "ArgumentError",
    "BenchResult",
    "FileError",
    "InferenceSession",
    "InputError",
    "LibraryError",
    "MeasurementError",
    "OrtError",
    "OrtcfgError",
    "Profile",
    "ProfileError",
    "ProfileNotFoundError",
    "RunOptions",
    "RunTimeoutError",
    "Session",
    "SessionOptions",
    "StateError",
    "TuneResult",
    "__version__",
    "bench",
    "cpu_allocator_info",
    "describe",
    "environment",
    "load_profile",
    "onnxruntime_kwargs",
    "onnxruntime_options",
    "patch",
    "register_profiles",
    "registry",
    "tune",
]

# Each name is imported at its first use, so that a program pays only for what it takes.
_MODULES = {
    "ArgumentError": "errors",
    "BenchResult": "measure.bench_result",
    "FileError": "errors",
    "InferenceSession": "backends.official.inference_session",
    "InputError": "errors",
    "LibraryError": "errors",
    "MeasurementError": "errors",
    "OrtError": "errors",
    "OrtcfgError": "errors",
    "Profile": "profiles.profile",
    "ProfileError": "errors",
    "ProfileNotFoundError": "errors",
    "RunOptions": "session.run_options",
    "RunTimeoutError": "errors",
    "Session": "session.session",
    "SessionOptions": "profiles.options",
    "StateError": "errors",
    "TuneResult": "measure.tuning.tune",
    "bench": "measure.bench",
    "cpu_allocator_info": "backends.capi.allocator_info",
    "describe": "backends.report",
    "environment": "session.process",
    "load_profile": "profiles.loading",
    "onnxruntime_kwargs": "backends.official.export",
    "onnxruntime_options": "backends.official.export",
    "patch": "launch.patching",
    "register_profiles": "profiles.loading",
    "tune": "measure.tuning.tune",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'ortcfg' has no attribute '{name}'")
    from importlib import import_module

    from ortcfg.support.forking import holding_off_forks

    if _MODULES.get(name) == "errors":  # Even a process that can open nothing needs these.
        return getattr(import_module("ortcfg.errors"), name)
    with holding_off_forks():
        if name == "registry":
            return import_module("ortcfg.registry")
        globals()[name] = getattr(import_module(f"ortcfg.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
