"""optimum-onnx, with MiniLM and I/O binding. It also saves the model that it has loaded."""

import hashlib
import tempfile
from pathlib import Path

import numpy as np
import torch
from optimum.onnxruntime import ORTModelForFeatureExtraction

from benchmarks.models import tokens


def load(folder):
    model = ORTModelForFeatureExtraction.from_pretrained(folder, use_io_binding=True)

    def request():
        found = model(**{name: torch.from_numpy(array) for name, array in tokens().items()})
        with tempfile.TemporaryDirectory() as target:
            model.save_pretrained(target)
            saved = hashlib.sha256(Path(target, "model.onnx").read_bytes()).hexdigest()
        return [found.last_hidden_state.numpy(), np.array(saved), np.array(model.use_io_binding)]

    return request
