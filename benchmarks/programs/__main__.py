"""Run one program, and print what it cost as JSON."""

import argparse
import json
import time
from importlib import import_module
from statistics import median

import numpy as np

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("name", help="a module of this package")
parser.add_argument("files", nargs="*", help="the model, for a library whose wheel has none")
parser.add_argument("--requests", type=int, default=10, help="how many follow the first")
parser.add_argument("--pause", type=float, default=0.06, help="seconds after each request")
parser.add_argument("--outputs", help="an .npz file for the last request's outputs")
arguments = parser.parse_args()

program = import_module(f"benchmarks.programs.{arguments.name}")
request = program.load(*arguments.files)
outputs = request()
first_answer = time.perf_counter()
time.sleep(arguments.pause)

latencies, cpu_at_start = [], time.process_time()
for _ in range(arguments.requests):
    started = time.perf_counter()
    outputs = request()
    latencies.append((time.perf_counter() - started) * 1000)
    time.sleep(arguments.pause)
cpu_ms = (time.process_time() - cpu_at_start) * 1000 / max(arguments.requests, 1)

if arguments.outputs:
    np.savez(arguments.outputs, *outputs)
with open("/proc/self/status") as status:
    peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024
figures = {"ms": median(latencies or [0]), "CPU ms": cpu_ms, "peak MiB": peak}
figures |= {name: median(values) for name, values in getattr(program, "figures", {}).items()}
print(json.dumps(figures | {"first answer": first_answer}))
