"""When `run_async` reads its inputs, how it fails, and on which thread it calls back."""

import queue
import threading

import numpy as np
import onnxruntime as ort

options = ort.SessionOptions()
options.intra_op_num_threads, options.log_severity_level = 3, 4
session, answers = ort.InferenceSession("relu.onnx", options), queue.Queue()


def answer(outputs, data, error):
    thread = type(threading.current_thread()).__name__
    answers.put((data, [output.tolist() for output in outputs], error[:60], thread))


listed, strided = [0.0], np.zeros(4, np.float32)
for number in range(4):
    listed[0], strided[:] = float(number), number
    session.run_async(None, {"x": listed}, answer, number)
    session.run_async(None, {"x": strided[::2]}, answer, 10 + number)
session.run_async(None, {"x": np.ones((2, 2), np.float32)}, answer, 20)
print(*sorted(answers.get(timeout=60) for _ in range(9)), sep="\n")
for feed in ({}, {"x": object()}):
    try:
        session.run_async(None, feed, answer, None)
    except Exception as error:
        print(type(error).__name__, str(error)[:60])

options.intra_op_num_threads = 1
try:
    ort.InferenceSession("relu.onnx", options).run_async(None, {"x": [1.0]}, answer, None)
except Exception as error:
    print(type(error).__name__, "at least one thread" in str(error))


def after_the_main_thread():
    threading.main_thread().join()
    session.run_async(None, {"x": [5.0]}, answer, "late")
    print(answers.get(timeout=60))
    threading.Event().wait(0.3)  # The callback returns before the process ends.


threading.Thread(target=after_the_main_thread).start()
