"""Each cause of a slow or large program is named, and is gone after its remedy or without it."""

import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from ortcfg.machine.cpus import cpus_here
from ortcfg.machine.processor import is_x86
from ortcfg.recording.findings.listing import CODES
from ortcfg.recording.layout import CALL
from ortcfg.recording.summary import Summary
from tests import models
from tests.c_programs import compile_program, needs_preload
from tests.processes import ROOT, command, run, script
from tests.recordings import Recorded, record

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")]
needs_two_cores = pytest.mark.skipif(cpus_here().share().number < 2, reason="needs two cores")

RANDOM = np.random.default_rng(0)
LONG_CALL = "s.run(None, {'x': np.ones((1500, 256), 'f')})"


def save(text, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 17]> g {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in weights.items())
    onnx.save(model, "m.onnx")


def findings(code, *words, **options):
    return record(code, "overwrite=true", *words, **options).findings


def after_remedy(finding, **options):
    words = shlex.split(finding["remedy"])
    words = words[2:] if words[:2] == ["ortcfg", "run"] else ["--", *words]
    done = command("record", "output=cured", *words, **options)
    assert done.returncode == 0, done.stderr
    return Recorded(0, done.stdout, done.stderr, Path("cured"))


def test_the_manual_has_every_code():
    page = (ROOT / "docs/recording.md").read_text("utf-8")
    assert [code for code in CODES if f"| `{code}` |" not in page] == []


def test_where_nothing_is_found_it_says_what_was_looked_for(dense):
    done = record("session().run(None, {'x': x})")
    assert done.findings == {} and "record looked for" in done.err and "ortcfg tune" in done.err


@needs_two_cores
def test_other_thread_pools():
    Path("m.onnx").write_bytes(models.unary("Tanh"))
    code = """
        s, index = ort.InferenceSession("m.onnx"), np.ones((4000, 384), "f")
        time.sleep(0.3)
        while time.process_time() < 2 and (calls := locals().get("calls", 0) + 1) < 100:
            index @ s.run(None, {"x": index[0]})[0]
            time.sleep(0.02)
        """
    blas = {"env": {"OPENBLAS_NUM_THREADS": "2"}}
    found = findings(code, **blas)
    assert "other_thread_pools" in found and "idle_spinning" not in found
    assert after_remedy(found["other_thread_pools"], **blas).findings == {}


def test_a_busy_thread_of_the_programs_own_is_no_pool(dense):
    code = """
        def work():
            while time.process_time() < 1.5: pass
        s, worker = session(), threading.Thread(target=work)
        worker.start()
        while worker.is_alive():
            s.run(None, {"x": x})
            time.sleep(0.02)
        """
    assert findings(code) == {}


ATTENTION = """(float[n, w] x) => (float[n, w] y) {
    keys = Transpose(x) scores = MatMul(x, keys)
    weights = Softmax(scores) y = MatMul(weights, x) }"""
LENGTHS = "s = session('m.onnx')\nfor n in {}: s.run(None, {{'x': np.ones((n, 8), 'f')}})"


def test_retained_memory():
    save(ATTENTION)
    found = findings(LENGTHS.format([64] * 5 + [6000] + [64] * 20))
    assert found["retained_memory"]["cost"]["amount"] > 100
    cured = after_remedy(found["retained_memory"])
    assert "retained_memory" not in cured.findings
    assert cured.recording.processes[0].snapshots[-1].resident < 130 * 2**20
    assert "retained_memory" not in findings(LENGTHS.format([6000] * 3))


@needs_preload
def test_retained_memory_in_another_language():
    save(ATTENTION)
    built = compile_program("""
        OrtSession *session = open_path("m.onnx", start());
        static float large[6000 * 8];
        OrtMemoryInfo *memory;
        OrtValue *input, *output = NULL;
        check(ort.CreateCpuMemoryInfo(0, 0, &memory));
        check(ort.CreateTensorWithDataAsOrtValue(
            memory, large, sizeof large, (int64_t[]){6000, 8}, 2, 1, &input));
        compute(session, NULL), compute(session, NULL);
        check(ort.Run(session, NULL, INPUTS, (const OrtValue **)&input, 1, OUTPUTS, 1, &output));
        compute(session, NULL);
        """)
    assert "retained_memory:" in command("record", "output=seen", "--", built).stderr


def test_blocks_event_loop():
    models.save(models.slow(), Path("m.onnx"))
    code = """
        import asyncio
        s, feed = session("m.onnx"), {{"x": np.ones((8000, 256), "f")}}
        async def serve():
            for _ in range(3): {}
        asyncio.run(serve())
        """
    found = findings(code.format("s.run(None, feed)"))["blocks_event_loop"]
    assert "3 calls" in found["message"] and "asyncio.to_thread" in found["remedy"]
    cured = code.format("await asyncio.to_thread(s.run, None, feed)")
    assert "blocks_event_loop" not in findings(cured)


@pytest.mark.parametrize(
    "length, tokens, is_found", [("n", 16, True), ("n", 200, False), (256, 16, False)]
)
def test_padded_inputs(length, tokens, is_found):
    save(
        f"""(int64[1, {length}] ids, int64[1, {length}] attention_mask) => (float[1, 1024] y) {{
            rows = Gather(w, ids) hidden = MatMul(rows, w) mask = Cast<to = 1>(attention_mask)
            y = Einsum<equation = "bn,bnd->bd">(mask, hidden) }}""",
        w=RANDOM.random((1024, 1024), np.float32),
    )
    code = f"""
        s, mask = session("m.onnx"), (np.arange(256) < {tokens}).astype(np.int64)[None]
        while time.process_time() < 0.8: s.run(None, {{"ids": mask, "attention_mask": mask}})
        """
    assert ("padded_inputs" in findings(code)) == is_found


@needs_two_cores
def test_parallel_mode(dense):
    code = """
        given = options()
        given.execution_mode, given.inter_op_num_threads = ort.ExecutionMode.ORT_PARALLEL, 2
        s = ort.InferenceSession("dense.onnx", given)
        for _ in range(50):
            s.run(None, {"x": x})
            time.sleep(0.02)
        """
    assert after_remedy(findings(code)["parallel_mode"]).findings == {}


CONVOLUTIONS = """(float[1, 32, 96, 96] x) => (float[1, 32, 96, 96] y) {
    a = Conv<pads = [1, 1, 1, 1]>(x, w) b = Relu(a) y = Conv<pads = [1, 1, 1, 1]>(b, w) }"""
IMAGES = """
given = options()
given.graph_optimization_level = ort.GraphOptimizationLevel.{}
s = ort.InferenceSession("m.onnx", given)
while time.process_time() < 0.8: s.run(None, {{"x": np.ones((1, 32, 96, 96), "f")}})
"""


def test_optimization_off_goes_through_tune():
    save(CONVOLUTIONS, w=RANDOM.random((32, 32, 3, 3), np.float32))
    found = findings(IMAGES.format("ORT_DISABLE_ALL"))["optimization_off"]
    assert "change the numbers" in found["message"] and found["remedy"].startswith("ortcfg tune ")
    assert "optimization_off" not in findings(IMAGES.format("ORT_ENABLE_ALL"))
    assert "optimization_off" not in findings(IMAGES.format("ORT_ENABLE_ALL"), "+profile=debug")
    Path("m.onnx").write_bytes(models.unary("Tanh"))
    assert "optimization_off" not in findings(IMAGES.format("ORT_DISABLE_ALL"))


def test_slow_operators():
    from onnxruntime.quantization import QuantType, quantize_dynamic

    save(CONVOLUTIONS, w=RANDOM.random((32, 32, 3, 3), np.float32))
    quantize_dynamic(shutil.copy("m.onnx", "float.onnx"), "m.onnx", weight_type=QuantType.QUInt8)
    code = IMAGES.format("ORT_ENABLE_ALL")
    assert "2 ConvInteger" in findings(code)["slow_operators"]["message"]
    model = onnx.load("float.onnx")
    model.metadata_props.extend(onnx.load("m.onnx").metadata_props)
    onnx.save(model, "float.onnx")
    rule = "models.m.match=m.onnx", "models.m.replace=float.onnx"
    assert "slow_operators" not in findings(code, *rule)


def test_profiler_on(dense):
    code = """
        given = options()
        given.enable_profiling = True
        s = ort.InferenceSession("dense.onnx", given)
        for _ in range({}): s.run(None, {{"x": x}})
        """
    assert findings(code.format(3)) == {}
    assert after_remedy(findings(code.format(3000))["profiler_on"]).findings == {}


@needs_two_cores
def test_too_few_threads():
    models.save(models.slow(), Path("m.onnx"))

    def codes(done, load):
        """As if the calls had kept this many cores busy, however busy the machine was."""
        recording = done.recording
        calls = np.fromfile(recording.processes[0].calls_file, CALL)
        calls["cpu"] = load * calls["seconds"]
        calls.tofile(recording.processes[0].calls_file)
        return {finding.code: finding._asdict() for finding in Summary.of(recording).findings}

    code = f"s = session('m.onnx')\nfor _ in range(8): {LONG_CALL}"
    found = codes(record(code), load=1)["too_few_threads"]
    assert "too_few_threads" not in codes(after_remedy(found), load=1)
    assert "too_few_threads" not in codes(record(code, "overwrite=true"), load=2)
    assert "too_few_threads" not in findings(code, "+profile=low_cpu")


def test_never_called_comes_by_its_cost(dense):
    models.save(models.dense(width=2400), Path("large.onnx"))
    opening = "s = session('large.onnx')\nfor _ in range(4): session().run(None, {'x': x})\n"
    found = findings(opening)
    shares = [finding["cost"]["share"] for finding in found.values()]
    assert {"never_called", "reopened"} <= found.keys() and shares == sorted(shares, reverse=True)
    assert "never_called" not in findings(opening + "s.run(None, {'x': np.ones((1, 2400), 'f')})")


@pytest.mark.parametrize("in_turn", [True, False])
def test_a_process_for_each_request(dense, in_turn):
    code = f"""
        import subprocess
        if sys.argv[1:]:
            s = session()
            s.run(None, {{"x": x}})
            open(f"ready{{sys.argv[1]}}", "w")
            while not {in_turn} and not all(os.path.exists(f"ready{{n}}") for n in range(4)):
                time.sleep(0.01)
        else:
            start = subprocess.run if {in_turn} else subprocess.Popen
            workers = [start([sys.executable, "app.py", str(n)]) for n in range(4)]
            {in_turn} or [worker.wait() for worker in workers]
        """
    assert ("in 4 processes in turn" in str(findings(code).get("reopened"))) == in_turn


@pytest.mark.skipif(
    not (is_x86() and shutil.which("valgrind")), reason="needs valgrind's CPU, without VNNI"
)
@pytest.mark.parametrize("largest_weight, is_found", [(127, True), (63, False)])
def test_int8_saturation(largest_weight, is_found):
    w = RANDOM.integers(-largest_weight, largest_weight + 1, (256, 256), np.int8)
    save("(uint8[n, 256] x) => (int32[n, 256] y) { y = MatMulInteger(x, w) }", w=w)
    record("session('m.onnx').run(None, {'x': np.random.randint(0, 256, (8, 256), np.uint8)})")
    code = """
        from ortcfg.machine import processor
        from ortcfg.recording.reader import read_recording
        from ortcfg.recording.summary import Summary
        processor.can_saturate = lambda: True  # The kernel tells of the real CPU.
        print(*(finding.remedy for finding in Summary.of(read_recording("seen")).findings))
        """
    done = run("valgrind", "--tool=none", "-q", *script(code), timeout=600)
    assert done.returncode == 0, done.stderr
    assert ("session.x64quantprecision=true" in done.stdout) == is_found
