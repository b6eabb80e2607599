"""Our code inside a program takes nothing of the program's, and holds up none of its threads."""

import os
import subprocess
import sys
import threading

import onnxruntime
import pytest

import ortcfg
from ortcfg.backends.official import private
from tests.processes import environ, python, script

# Each open runs in a child of its own, whose signal handler raises at one line of our code.
_INTERRUPTED = """
import random, shutil, signal
import onnxruntime
package, cache = os.path.dirname(ortcfg.__file__), os.environ["ORTCFG_CACHE_DIR"]
ortcfg.patch("low_memory")

def open_model(interrupt_at=None):
    places = {}
    def trace(frame, event, argument):
        if not frame.f_code.co_filename.startswith(package):
            return None
        place = frame.f_code.co_filename, frame.f_lineno
        if event == "line" and place not in places:
            places[place] = None
            if place == interrupt_at:
                signal.raise_signal(signal.SIGALRM)
        return trace
    if sys.argv[1] == "cold":
        shutil.rmtree(cache, ignore_errors=True)
    sys.settrace(trace)
    try:
        onnxruntime.InferenceSession("dense.onnx")
    finally:
        sys.settrace(None)
    return list(places)

def handler(number, frame):
    raise TimeoutError

signal.signal(signal.SIGALRM, handler)
open_model(), open_model()
for place in random.Random(0).sample(open_model(), int(sys.argv[2])):
    if not os.fork():
        try:
            if place in open_model(place):
                print(place, flush=True)
        except TimeoutError:
            pass
        os._exit(0)
    assert os.wait()[1] == 0, place
"""


@pytest.mark.parametrize("start, lines", [("cold", 80), ("warm", 120)])
def test_what_a_signal_handler_raises_at_any_line_reaches_the_program(dense, start, lines):
    assert python(_INTERRUPTED, start, lines) == ""


def test_loads_in_two_threads_overlap(dense, monkeypatch):
    both_inside, real = threading.Barrier(2, timeout=60), private.open_with
    monkeypatch.setattr(private, "open_with", lambda *all: (both_inside.wait(), real(*all)))
    with ortcfg.patch("low_memory", strict=True):
        other = threading.Thread(target=onnxruntime.InferenceSession, args=[dense])
        other.start()
        onnxruntime.InferenceSession(dense)
        other.join()
    assert not both_inside.broken


def test_a_seed_that_was_set_before_the_patch_holds():
    code = """
        import onnx, onnxruntime
        header = '<ir_version: 9, opset_import: ["": 17]> g (float[3] x) => (float[3] y) '
        body = "{a = Identity(x) c = Relu(a) r = RandomUniformLike(c) y = Add(c, r)}"
        onnx.save(onnx.parser.parse_model(header + body), "random.onnx")
        onnxruntime.set_seed(7)
        def drawn():
            session = onnxruntime.InferenceSession("random.onnx")
            return session.run(None, {"x": [0, 0, 0]})[0].tolist()
        alone = drawn()
        with ortcfg.patch("fast_start"):
            assert drawn() == drawn() == alone
    """
    python(code)


@pytest.mark.parametrize("stream", ["/dev/full", "a pipe without a reader"])
def test_a_standard_error_that_cannot_be_written_does_not_end_the_program(dense, stream):
    code = """
        import onnxruntime, signal
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        onnxruntime.InferenceSession("dense.onnx")
    """
    if stream == "/dev/full":
        descriptor = os.open(stream, os.O_WRONLY)
    else:
        reader, descriptor = os.pipe()
        os.close(reader)
    launcher = (
        sys.executable,
        "-m",
        "ortcfg",
        "run",
        "verbose=true",
        "free_dimensions.absent=1",
        "--",
    )
    status = subprocess.call([*launcher, *script(code)], stderr=descriptor, env=environ())
    os.close(descriptor)
    assert status == 0
