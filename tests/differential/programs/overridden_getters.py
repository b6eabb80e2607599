"""A subclass whose methods must not run before its constructor has ended."""

import onnxruntime as ort

called = []


class Mine(ort.InferenceSession):
    pass


def watched(name):
    def method(self, *arguments):
        called.append(name)
        return getattr(ort.InferenceSession, name)(self, *arguments)

    return method


for name in dir(Mine):
    if name.startswith(("get_", "disable_", "enable_", "set_")):
        setattr(Mine, name, watched(name))
Mine("dense.onnx"), Mine("dense.onnx")
print(called)
