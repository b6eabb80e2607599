"""faster-whisper's voice activity detector, which asks for one thread itself."""

import numpy as np
from faster_whisper.vad import get_vad_model

SECONDS = np.arange(512 * 64, dtype=np.float32) / 16_000
AUDIO = np.sin(2 * np.pi * 180 * SECONDS) * np.sin(2 * np.pi * 3 * SECONDS)


def load():
    model = get_vad_model()
    return lambda: [model(AUDIO.copy())]
