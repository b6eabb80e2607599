"""Every kind of run, and the errors of a wrong call or a wrong model."""

import numpy as np
import onnxruntime as ort

session, x = ort.InferenceSession("dense.onnx"), np.load("x.npy")
print([(node.name, node.type, node.shape) for node in session.get_inputs() + session.get_outputs()])
print(session.get_modelmeta().custom_metadata_map, session.get_providers(), session._model_path)
print(session.run(None, {"x": x})[0].round(2).tolist())
[value] = session.run_with_ort_values(None, {"x": ort.OrtValue.ortvalue_from_numpy(x)})
print(value.numpy().round(2).tolist())
binding = session.io_binding()
binding.bind_cpu_input("x", x)
binding.bind_output("y")
session.run_with_iobinding(binding)
print(binding.copy_outputs_to_cpu()[0].round(2).tolist())

for attempt in (
    lambda: session.run(None, {}),
    lambda: session.run(["absent"], {"x": x}),
    lambda: session.run(None, {"x": x.astype(np.int64)}),
    lambda: session.run(None, {"x": x[:, :3]}),
    lambda: ort.InferenceSession("absent.onnx"),
    lambda: ort.InferenceSession("x.npy"),
    lambda: ort.InferenceSession(b"no model"),
    lambda: ort.InferenceSession("dense.onnx", "no options"),
):
    try:
        attempt()
    except Exception as error:
        print(type(error).__name__, str(error)[:150], error.__context__)
