"""A program that handles one signal, and dies of the next."""

import signal

import numpy as np
import onnxruntime as ort

session = ort.InferenceSession("dense.onnx")
signal.signal(signal.SIGTERM, lambda number, frame: print("got", number, flush=True))
signal.raise_signal(signal.SIGTERM)
print(session.run(None, {"x": np.load("x.npy")})[0].shape, flush=True)
signal.signal(signal.SIGTERM, signal.SIG_DFL)
signal.raise_signal(signal.SIGTERM)
