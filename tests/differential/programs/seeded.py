"""A seeded model draws the same numbers."""

import numpy as np
from onnxruntime import InferenceSession, set_seed

for _cold_then_warm in range(2):
    set_seed(7)
    session = InferenceSession("random.onnx")
    print(session.run(None, {"x": np.zeros(3, np.float32)})[0].tolist())
