"""The variables, signals, descriptors and search path that a program starts with."""

import os
import signal
import sys

import numpy as np
import onnxruntime as ort

# These carry the profile, the recording, huge pages and the preloaded library.
CARRIERS = ("_ORTCFG_", "PYTHONPATH", "GLIBC_TUNABLES", "MALLOC_", "LD_PRELOAD", "ASAN_OPTIONS")

session = ort.InferenceSession("dense.onnx")
session.run(None, {"x": np.load("x.npy")})
print(sorted(item for item in os.environ.items() if not item[0].startswith(CARRIERS)))
print([str(signal.getsignal(number)) for number in sorted(signal.valid_signals())])
print(sys.path, sys.flags, sys.warnoptions)
if sys.platform == "linux":
    print(signal.pthread_sigmask(signal.SIG_BLOCK, []), signal.sigpending())
    print([n for n in range(64) if os.path.exists(f"/proc/self/fd/{n}") and os.get_inheritable(n)])
