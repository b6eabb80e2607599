"""A program that knows nothing of ortcfg. It uses the sample model of the runtime's wheel.

ortcfg run +profile=fast_start verbose=true -- python app.py
"""

import time

import numpy as np
import onnxruntime
from onnxruntime.datasets import get_example

session = onnxruntime.InferenceSession(get_example("sigmoid.onnx"))
for request in range(5):
    [y] = session.run(None, {"x": np.full((3, 4, 5), request, np.float32)})
    print(f"sigmoid({request}) = {y.mean():.3f}")
    time.sleep(0.05)
