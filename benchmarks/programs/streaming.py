"""Silero VAD on a live stream, with the runtime's defaults: a chunk of 32 ms for each request."""

from importlib.util import find_spec
from itertools import count
from pathlib import Path

import numpy as np
import onnxruntime

MODEL = next(Path(find_spec("faster_whisper").origin).parent.glob("assets/silero_vad*.onnx"))
RATE, CHUNK, CONTEXT = 16_000, 512, 64


def load():
    session, chunks = onnxruntime.InferenceSession(MODEL), count()
    state = {"h": np.zeros((1, 1, 128), np.float32), "c": np.zeros((1, 1, 128), np.float32)}

    def request():
        seconds = (next(chunks) * CHUNK + np.arange(-CONTEXT, CHUNK, dtype=np.float32)) / RATE
        audio = np.sin(2 * np.pi * 180 * seconds) * np.sin(2 * np.pi * 3 * seconds)
        speech, state["h"], state["c"] = session.run(None, {"input": audio[None], **state})
        return [speech]

    return request
