"""One sample, in a process of its own: python -m benchmarks.work JOB SIDE MODEL JSON_ARGUMENTS

SIDE is the name of a profile, or `official` for the official API with no options.
"""

import json
import os
import sys
import time

from benchmarks.models import tokens

OFFICIAL = "official"


def opener(side):
    """Both sides have imported their code and made their environment when this returns."""
    if side == OFFICIAL:
        import onnxruntime

        return onnxruntime.InferenceSession
    import ortcfg

    ortcfg.environment(side)
    session = ortcfg.Session
    return lambda model: session(model, side)


def status(field):
    with open("/proc/self/status") as file:
        return next(int(line.split()[1]) for line in file if line.startswith(field))


def creation(side, model, count=1):
    open_session, before = opener(side), status("VmRSS")
    started = time.perf_counter()
    sessions = [open_session(model) for _ in range(count)]
    figures = {"ms": (time.perf_counter() - started) * 1000, "threads": status("Threads")}
    figures["MiB"] = (status("VmRSS") - before) / 1024
    del sessions  # only now, or their release would be timed too
    return figures


def first_output(side, model):
    open_session, feed = opener(side), tokens()
    started = time.perf_counter()
    session = open_session(model)
    session.run(None, feed)
    return {"ms": (time.perf_counter() - started) * 1000}


def driven(side, model, seconds=1.5, **workload):
    from statistics import median

    from ortcfg.measure.subjects.model.workload import drive
    from ortcfg.results.metrics import Workload

    open_session, feed = opener(side), tokens()
    sessions = [open_session(model) for _ in range(workload.get("sessions", 1))]
    calls = [lambda session=session: session.run(None, feed) for session in sessions]
    drive(calls, Workload(**workload)._replace(rate=None), 0.2)
    timing = drive(calls, Workload(**workload), seconds)
    return {
        "ms": median(timing.latencies) * 1000,
        "CPU ms": timing.cpu * 1000 / len(timing.latencies),
        "calls/s": len(timing.latencies) / timing.elapsed,
        "threads": status("Threads"),
    }


def large_then_small(side, model):
    open_session, before = opener(side), status("VmRSS")
    session = open_session(model)
    for feed in [tokens(16, 256), *[tokens()] * 20]:
        session.run(None, feed)
    return {
        "kept MiB": (status("VmRSS") - before) / 1024,
        "peak MiB": (status("VmHWM") - before) / 1024,
    }


def held(side, model):
    """Stops before and after the load, for the parent to read every worker's memory."""
    open_session, feed = opener(side), tokens()
    input("\n")
    session = open_session(model)
    session.run(None, feed)
    input("\n")
    return {}


if __name__ == "__main__":
    job, side, model, arguments = sys.argv[1:]
    print(json.dumps(globals()[job](side, model, **json.loads(arguments))), flush=True)
    os._exit(0)
