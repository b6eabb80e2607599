"""Run options of the program's own: shrinking the arena, and stopping a run."""

import threading

import numpy as np
import onnxruntime as ort

session, options = ort.InferenceSession("slow.onnx"), ort.RunOptions()
options.log_severity_level = 4
options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
print(session.run(None, {"x": np.ones((1, 256), np.float32)}, options)[0].sum())
print(options.get_run_config_entry("memory.enable_memory_arena_shrinkage"))

threading.Timer(0.05, setattr, [options, "terminate", True]).start()
try:
    for _ in range(100):
        session.run(None, {"x": np.ones((4000, 256), np.float32)}, options)
except Exception as error:
    print(type(error).__name__, "terminate" in str(error), options.terminate)
