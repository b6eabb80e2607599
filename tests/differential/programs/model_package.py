"""A session from a model package, on the runtimes that have them."""

import json
import os
import queue
import shutil
import sys
import time

import numpy as np
import onnxruntime as ort

if not hasattr(ort, "ModelPackageContext"):
    print("no packages")
    sys.exit()
os.makedirs("package/cpu")
shutil.copy("relu.onnx", "package/cpu")
own = {"session.disable_prepacking": "1", "session.intra_op_num_threads": "2"}
variant = {
    "variant_directory": "cpu",
    "ep": "CPUExecutionProvider",
    "executor_info": {"ort": {"model_file": "relu.onnx", "session_options": own}},
}
with open("package/manifest.json", "w") as file:
    json.dump({"schema_version": "1.0", "components": {"c": {"variants": {"cpu": variant}}}}, file)
package = ort.ModelPackageContext("package")
component = package.select_component("c", ort.ModelPackageOptions(ort.SessionOptions()))
session, answers = component.create_session(), queue.Queue()
print(session.get_session_options().get_session_config_entry("session.disable_prepacking"))
print(session.run(None, {"x": np.float32([-1, 2])}))
session.run_async(None, {"x": [3.0]}, lambda *answer: answers.put(answer), None)
print(answers.get(timeout=60))
if len(sys.argv) > 1:
    print(session.get_session_options().intra_op_num_threads)
time.sleep(0.3)  # The callback returns before the process ends.
