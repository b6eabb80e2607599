"""Without the garbage collector, each object goes with its last reference."""

import gc
import threading
import weakref

import numpy as np
import onnxruntime as ort

gc.disable()
for _cold_then_warm in range(2):
    options, x = ort.SessionOptions(), np.load("x.npy")
    session = ort.InferenceSession("dense.onnx", options)
    [y] = session.run(None, {"x": x})
    references = {
        "session": weakref.ref(session),
        "native session": weakref.ref(session._sess),
        "options": weakref.ref(options),
        "input": weakref.ref(x),
        "output": weakref.ref(y),
    }
    del x, y
    print([name for name, reference in references.items() if reference() is not None])
    del options, session
    print([name for name, reference in references.items() if reference() is not None])
print([thread.name for thread in threading.enumerate()])
