"""Whatever a session accepts is replayed with the same values, or left out with a note."""

import json
import sys

import onnx
import onnxruntime
import pytest

import ortcfg
from ortcfg.recording.kept_calls import read_sample, sample_files
from tests import models
from tests.recordings import record

GRAPHS = {
    "float": "(float[] x) => (float[] y) { y = Identity(x) }",
    "text": "(string[] x) => (string[] y) { y = Identity(x) }",
    "sequence": "(seq(float[]) x) => (int64 y) { y = SequenceLength(x) }",
    "texts": "(seq(string[]) x) => (string[] y) <int64 n = {0}> { y = SequenceAt(x, n) }",
    "gather": "(int64[] x) => (int64[] y) { y = Gather(x, x) }",
    "optional": "(float[] x, optional(float[]) z) => (float[] y) { y = Identity(x) }",
}


@pytest.fixture(autouse=True)
def _models():
    for name, graph in GRAPHS.items():
        model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 17]> g {graph}')
        onnx.save(model, f"{name}.onnx")


def kept(recording):
    """The feed that was kept for each signature in turn, or None."""
    files = sample_files(recording)
    return [
        read_sample(recording.folder, files[each.key][0], each) if each.key in files else None
        for each in recording.processes[0].signatures
    ]


def test_each_form_of_input_gives_the_same_output_again():
    # Each has a shape of its own, and so a sample.
    calls = [
        ("float", "{'x': [x[0], x[1]]}"),
        ("float", "{'x': [(1, 2.5, '3')]}"),
        ("float", "{'x': []}"),
        ("float", "{'x': np.ma.masked_less(x[0], 0.5)}"),
        ("float", "{'x': np.arange(3, dtype='>f4')}"),
        ("float", "{'x': x.T[::2]}"),
        ("float", "{'x': ort.OrtValue.ortvalue_from_numpy(x[:1])}"),
        ("text", "{'x': np.array(['é'.encode(), b''], 'S3')}"),
        ("text", "{'x': np.array(['é'.encode(), 1, None], object)}"),
        ("text", "{'x': [['é', b'\\xff']]}"),
        ("text", "{'x': np.array(['名'])}"),
        ("sequence", "{'x': []}"),
        ("texts", "{'x': [np.array(['é'], object), np.array(['a', 'b'])]}"),
        ("optional", "{'x': x, 'z': None}"),
    ]
    lines = [f"show(session('{model}.onnx').run([b'y'], {feed}))" for model, feed in calls]
    done = record(
        "import json\ndef show(ys): print(json.dumps(ys[0].tolist()))\n" + "\n".join(lines)
    )
    assert (done.status, done.summary["notes"]) == (0, []), done.err
    outputs = map(json.loads, done.out.splitlines())
    for (model, given), feed, output in zip(calls, kept(done.recording), outputs, strict=True):
        [again] = onnxruntime.InferenceSession(f"{model}.onnx").run(None, feed)
        assert again.tolist() == output, given
    result = ortcfg.bench(recording="seen", profiles=["stock"], rounds=1, duration=0.01)
    assert result.profiles[0].failure is None


def test_bytes_mean_text_to_our_own_session():
    done = record(
        "import ortcfg; ortcfg.Session('text.onnx').run(None, {'x': ['é'.encode(), 'a']})"
    )
    assert [feed["x"].tolist() for feed in kept(done.recording)] == [["é", "a"]]


def test_what_only_the_programs_code_can_read_is_left_out_with_a_note():
    done = record(
        """
        class Tensor:
            def __array__(self, dtype=None, copy=None):
                return x[0]
        s = session("float.onnx")
        s.run(None, {"x": [Tensor()]})
        s.run(None, {"x": x})
        """
    )
    [note] = done.summary["notes"]
    assert "1 of the calls of float.onnx were left out" in note
    assert [feed is None for feed in kept(done.recording)] == [True, False]


def test_an_asynchronous_call_keeps_its_inputs_as_they_were():
    done = record(
        """
        s = ort.InferenceSession("gather.onnx", options(2))
        for values in ([9, 9], [1, 0]):  # The first call fails, so it must leave no sample.
            finished, given = threading.Event(), np.array(values, np.int64)
            feed = {"x": given}
            s.run_async(None, feed, lambda *_: finished.set(), None)
            feed["x"] = np.zeros(5, np.int64)
            finished.wait()
        """
    )
    assert [feed["x"].tolist() for feed in kept(done.recording)] == [[1, 0]]
    assert (done.summary["models"][0]["calls"], done.summary["models"][0]["failed_calls"]) == (2, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_a_signal_handlers_error_passes_through_each_step_of_the_recorder():
    done = record(
        """
        import signal
        def expire(*_):
            raise TimeoutError
        signal.signal(signal.SIGUSR1, expire)
        def interrupt_at(step):
            def trace(frame, event, argument):
                nonlocal step
                if f"ortcfg{os.sep}recording" not in frame.f_code.co_filename:
                    return None
                if event == "return" and (step := step - 1) == 0:
                    sent.append(1)
                    signal.raise_signal(signal.SIGUSR1)
                return trace
            sys.settrace(trace)
        s, sent, caught = session("float.onnx"), [], 0
        for step in range(1, 80):
            interrupt_at(step)
            try:
                s.run(None, {"x": np.ones(step, np.float32)})
            except TimeoutError:
                caught += 1
            sys.settrace(None)
        s.run(None, {"x": x})
        print(len(sent), caught)
        """
    )
    sent, caught = map(int, done.out.split())
    assert 20 < sent == caught and "without being recorded" not in done.err
    [process] = done.recording.processes
    last = process.signatures[next(process.calls())[-1]["signature"]]
    assert last.inputs[0].shape == [2, 64]


def test_an_input_that_its_output_overwrites_is_kept_as_it_was(tmp_path):
    (tmp_path / "neg.onnx").write_bytes(models.unary("Neg", shape=[3]))
    recording = record("""
        opened, value = session("neg.onnx"), ort.OrtValue.ortvalue_from_numpy(np.ones(3, "f"))
        binding = opened.io_binding()
        binding.bind_ortvalue_input("x", value), binding.bind_ortvalue_output("y", value)
        opened.run_with_iobinding(binding)
    """).recording
    [[name]] = sample_files(recording).values()
    [signature] = recording.processes[0].signatures
    assert read_sample(recording.folder, name, signature)["x"].tolist() == [1, 1, 1]
