"""A signal handler raises while a model loads, or another thread cancels or overlaps the load."""

import faulthandler
import signal
import threading
import time

import onnxruntime as ort

faulthandler.dump_traceback_later(100, exit=True)  # A deadlock then shows where it is.


class Alarm(Exception):
    pass


for kind in (TimeoutError, Alarm, KeyboardInterrupt):

    def handler(*_, kind=kind):
        raise kind

    signal.signal(signal.SIGALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        ort.InferenceSession("slow_load.onnx")
        # Without optimization, the load may have ended first.
        while signal.getitimer(signal.ITIMER_REAL)[0]:
            time.sleep(0.001)
        time.sleep(1)
        print("no exception")
    except BaseException as error:
        print(type(error).__name__)

options = ort.SessionOptions()
if hasattr(options, "set_load_cancellation_flag"):
    timer = threading.Timer(0.01, options.set_load_cancellation_flag, [True])
    timer.start()
    try:
        for _ in range(1000):
            ort.InferenceSession("slow_load.onnx", options)
    except Exception as error:
        print(type(error).__name__, "cancel" in str(error).lower())
    timer.join()
    options.set_load_cancellation_flag(False)
    print(ort.InferenceSession("relu.onnx", options).get_inputs()[0].name)
