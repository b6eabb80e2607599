"""Which methods of the arguments' own classes get called, and how long the arguments live."""

import threading
import weakref

import numpy as np
import onnxruntime as ort

called = []


def watched(base, *names):
    """A subclass that notes each use of these members."""

    def noting(name):
        def get(self):
            called.append(name)
            return getattr(base, name).__get__(self)

        return property(get)

    return type(base.__name__, (base,), {name: noting(name) for name in names})


class Row:
    def __array__(self, dtype=None, copy=None):
        called.append("__array__")
        return np.ones(64, np.float32)


options = ort.SessionOptions()
options.intra_op_num_threads = 2
session, x = ort.InferenceSession("dense.onnx", options), np.load("x.npy")
run_options = watched(ort.RunOptions, "get_run_config_entry")()
value = watched(ort.OrtValue, "shape", "numpy", "is_tensor", "device_name")(
    ort.OrtValue.ortvalue_from_numpy(x)._get_c_value()
)
session.run(None, {"x": x.view(watched(np.ndarray, "shape", "dtype", "astype"))})
session.run(None, watched(dict, "items", "__getitem__")(x=x[:1]), run_options)
session.run(None, {"x": [Row()] * 3})
session.run_with_ort_values(None, {"x": value})
binding = watched(ort.IOBinding, "__hash__")(session)
binding.bind_ortvalue_input("x", value)
binding.bind_output("y")
reference = weakref.ref(value)
del value
print("the bound value is gone:", reference() is None)
session.run_with_iobinding(binding)
print(called)

feed, may_end, has_ended = watched(dict)(x=x), threading.Event(), threading.Event()
session.run_async(None, feed, lambda *_: may_end.wait() and has_ended.set(), None)
reference = weakref.ref(feed)
del feed
print("the feed is gone:", reference() is None)
may_end.set()
has_ended.wait()
