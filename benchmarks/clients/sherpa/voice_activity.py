"""sherpa-onnx's voice activity detector, with two threads. Usage: SCRIPT MODEL REQUESTS"""

import json
import sys
import time
from statistics import median

import numpy as np
import sherpa_onnx

RATE = 16_000
requests = int(sys.argv[2])

config = sherpa_onnx.VadModelConfig(sample_rate=RATE, num_threads=2)
config.silero_vad.model = sys.argv[1]
config.silero_vad.min_speech_duration = config.silero_vad.min_silence_duration = 0.03
model = sherpa_onnx.VadModel.create(config)

# A vowel that swells and fades: the harmonics of a gliding pitch, loudest near two formants.
seconds = np.arange((requests + 1) * model.window_size()) / RATE
phase = 2 * np.pi * np.cumsum(130 + 25 * np.sin(2 * np.pi * 2 * seconds)) / RATE
audio = sum(np.sin(n * phase) / (1 + min(abs(n - 5), abs(n - 9)) ** 2) for n in range(1, 25))
audio *= 0.1 * np.sin(2 * np.pi * 2 * seconds) ** 2
first, *windows = audio.reshape(requests + 1, -1).tolist()

outputs = [model.is_speech(first)]
first_answer = time.perf_counter()
time.sleep(0.06)

latencies, cpu_at_start = [], time.process_time()
for window in windows:
    started = time.perf_counter()
    outputs.append(model.is_speech(window))
    latencies.append((time.perf_counter() - started) * 1000)
    time.sleep(0.06)
cpu_ms = (time.process_time() - cpu_at_start) * 1000 / requests

figures = {"ms": median(latencies), "CPU ms": cpu_ms, "first answer": first_answer}
print(json.dumps(figures | {"outputs": list(map(int, outputs))}))
