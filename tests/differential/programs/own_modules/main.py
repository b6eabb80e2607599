"""A program with files that have the names of standard modules, and of our libraries."""

import hashlib

import onnxruntime as ort

ort.InferenceSession("dense.onnx")
print("opened")

import json  # noqa: E402
import resource  # noqa: E402

print(hashlib.WHOSE, json.WHOSE, resource.WHOSE)
