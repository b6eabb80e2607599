"""Named, checked and measured configurations for ONNX Runtime sessions.

The names in `__all__` are the public surface. Every module but `registry` is private.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from ortcfg import registry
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
from ortcfg.profiles.loading import load_profile, register_profiles
from ortcfg.profiles.options import SessionOptions
from ortcfg.profiles.profile import Profile
from ortcfg.support.forking import holding_off_forks as _holding_off_forks
from ortcfg.version import __version__

if _TYPE_CHECKING:
    from ortcfg.backends.capi.allocator_info import cpu_allocator_info
    from ortcfg.backends.official.export import onnxruntime_kwargs, onnxruntime_options
    from ortcfg.backends.official.inference_session import InferenceSession
    from ortcfg.launch.patching import patch
    from ortcfg.measure.bench import bench
    from ortcfg.measure.results import BenchResult
    from ortcfg.measure.tune import TuneResult, tune
    from ortcfg.plan.report import describe
    from ortcfg.session.opening import environment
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

# Imported at first use, so that `import ortcfg` loads neither NumPy nor a runtime.
_LAZY = {
    "BenchResult": "measure.results",
    "InferenceSession": "backends.official.inference_session",
    "RunOptions": "session.run_options",
    "Session": "session.session",
    "TuneResult": "measure.tune",
    "bench": "measure.bench",
    "cpu_allocator_info": "backends.capi.allocator_info",
    "describe": "plan.report",
    "environment": "session.opening",
    "onnxruntime_kwargs": "backends.official.export",
    "onnxruntime_options": "backends.official.export",
    "patch": "launch.patching",
    "tune": "measure.tune",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module 'ortcfg' has no attribute '{name}'")
    with _holding_off_forks():
        globals()[name] = getattr(_import_module(f"ortcfg.{_LAZY[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
