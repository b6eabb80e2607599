"""What `record` sees of a program, and that the program does not suffer from it."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto

from ortcfg.recording.environment import plain_environment
from ortcfg.recording.kept_calls import read_sample, sample_files
from tests import models
from tests.processes import command, environ
from tests.recordings import Recorded, program, record, size_of

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork or signals")


def samples_of(recording):
    """Each kept feed, with the signature of its first call."""
    files, found = sample_files(recording), []
    for signature in (s for process in recording.processes for s in process.signatures):
        for name in files.pop(signature.key, ()):
            found.append((signature, read_sample(recording.folder, name, signature)))
    return found


def test_a_well_configured_program_passes_through_with_no_finding(dense):
    done = record(
        """
        given = options(**{"session.disable_prepacking": "1"})
        given.enable_cpu_mem_arena = False
        s = ort.InferenceSession("dense.onnx", given, ["CPUExecutionProvider"])
        modules = set(sys.modules)
        for rows in (1, 2, 2):
            s.run(None, {"x": x[:rows]})
            time.sleep(0.02)
        try:
            s.run(None, {"x": x[:, :3]})
        except Exception as error:
            threads = s.get_session_options().intra_op_num_threads
            print(type(error).__name__, sys.stdin.read(), threads)
        # A child that is forked during another thread's import would hang.
        assert set(sys.modules) == modules
        sys.exit(7)
        """,
        input="typed",
    )
    assert (done.status, done.out) == (7, "InvalidArgument typed 1\n")
    assert done.findings == {} and "record looked for" in done.err
    [model] = done.summary["models"]
    assert (model["model"], model["opened_by"]) == (str(dense), "__main__")
    assert (model["sessions"], model["calls"], model["failed_calls"]) == (1, 4, 1)
    assert model["shapes"][0] == {"inputs": {"x": [2, 64]}, "calls": 2}
    assert 0 < model["share"] < done.summary["runtime_share"] < 1
    [setup] = done.recording.setups
    assert setup.described is None
    assert setup.options.attributes == {"intra_op_num_threads": 1, "enable_cpu_mem_arena": False}
    assert setup.options.entries == {"session.disable_prepacking": "1"}
    kept = [feed["x"].tolist() for _, feed in samples_of(done.recording)]
    assert kept == [models.X[:1].tolist(), models.X.tolist()]
    if sys.platform != "win32":
        assert not any(p.stat().st_mode & 0o077 for p in [done.folder, *done.folder.rglob("*")])


def test_every_kind_of_call(dense):
    done = record(
        """
        s = ort.InferenceSession(path_or_bytes="dense.onnx", sess_options=options(2))
        def rows(n): return np.full((n, 64), n, np.float32)
        value = ort.OrtValue.ortvalue_from_numpy
        s.run(output_names=["y"], input_feed={"x": rows(1).tolist()}, run_options=ort.RunOptions())
        s.run_with_ort_values(None, {"x": value(rows(2))})
        binding, five = s.io_binding(), rows(5)
        for bind in (
            lambda: binding.bind_cpu_input("x", rows(3)),
            lambda: binding.bind_ortvalue_input("x", four),
            lambda: binding.bind_input("x", "cpu", 0, np.float32, five.shape, five.ctypes.data),
        ):
            four = value(rows(4))
            bind()
            binding.bind_output("y")
            s.run_with_iobinding(binding)
        finished, feed = threading.Event(), {"x": rows(6)}
        s.run_async(None, feed, lambda *_: finished.set(), None)
        finished.wait()
        s.set_providers(["CPUExecutionProvider"])
        s.run(None, {"x": rows(7)})

        import asyncio, ortcfg
        with ortcfg.Session("dense.onnx", "low_cpu") as own:
            own.run(None, {"x": rows(8)})
            if hasattr(own, "arun"):
                asyncio.run(own.arun(None, {"x": rows(9)}, timeout=60))
            else:
                own.run(None, {"x": rows(9)})
        with ortcfg.patch("fast_start"):
            session().run(None, {"x": rows(10)})
        ortcfg.InferenceSession("dense.onnx", options()).run(None, {"x": rows(11)})
        """
    )
    [model] = done.summary["models"]
    assert (model["sessions"], model["calls"]) == (5, 11)
    samples = samples_of(done.recording)
    for rows, (_, feed) in enumerate(samples, 1):
        assert feed["x"].dtype == np.float32 and feed["x"].tolist() == [[rows] * 64] * rows
    assert len(samples) == 11
    assert (samples[0][0].outputs, samples[0][0].run_options) == (["y"], {})
    assert [setup.names_profile for setup in done.recording.setups[-3:]] == [True, True, False]
    assert done.recording.setups[-1].why_not_cached is None  # Options are seen after a patch too.


def test_text_sequences_and_a_model_given_as_bytes():
    text = models.unary(element=TensorProto.STRING)
    Path("text.onnx").write_bytes(text)
    sequence = models.helper.make_tensor_sequence_value_info("x", models.FLOAT, None)
    length = models.tensor("y", TensorProto.INT64, [])
    counting = models.model([models.node("SequenceLength", ["x"], ["y"])], [sequence], [length])
    models.save(counting, Path("sequence.onnx"))
    done = record(
        """
        session(open("text.onnx", "rb").read()).run(None, {"x": np.array(["é", "bc"], object)})
        session("sequence.onnx").run(None, {"x": [x, x[:1]]})
        """
    )
    [(_, words), (_, arrays)] = samples_of(done.recording)
    assert words["x"].tolist() == ["é", "bc"]
    assert [array.shape for array in arrays["x"]] == [(2, 64), (1, 64)]
    assert [path.read_bytes() for path in (done.folder / "models").iterdir()] == [text]


def test_keep_inputs_false_keeps_no_value(dense):
    done = record("session().run(None, {'x': x})", "keep_inputs=false")
    assert done.summary["models"][0]["shapes"] == [{"inputs": {"x": [2, 64]}, "calls": 1}]
    assert not list(done.folder.rglob("*.npz"))


@posix_only
def test_threads_forks_and_killed_workers(dense):
    done = record(
        """
        import multiprocessing, signal
        def work(s):
            for _ in range(50):
                s.run(None, {"x": x})
        def die(s=None):
            work(s or session())
            os.kill(os.getpid(), signal.SIGKILL)
        if __name__ == "__main__":
            s = session()
            callers = [threading.Thread(target=work, args=[s]) for _ in range(4)]
            callers.append(multiprocessing.get_context("fork").Process(target=die, args=[s]))
            callers.append(multiprocessing.get_context("spawn").Process(target=die))
            for caller in callers: caller.start()
            for caller in callers: caller.join()
        """
    )
    [model] = done.summary["models"]
    assert (model["calls"], model["sessions"], model["processes"]) == (300, 2, 3)
    assert sorted(process.listed_calls for process in done.recording.processes) == [50, 50, 200]


def test_max_size_holds_and_every_call_is_counted(dense):
    done = record(
        """
        import tracemalloc
        s = session()
        def work(first):
            for n in range(first, first + 3000):
                s.run(None, {"x": np.ones((1 + n % 400, 64), np.float32)})
        work(0)
        tracemalloc.start()
        work(3000)
        print(tracemalloc.get_traced_memory()[0])
        """,
        "max_size=1MiB",
    )
    assert size_of(done.folder) <= 2**20
    assert int(done.out) < 30_000
    assert done.summary["models"][0]["calls"] == 6000
    assert "only counted" in done.err


def test_the_samples_are_few_and_cover_the_sizes(dense):
    done = record(
        """
        s = session()
        for rows in range(1, 2200):
            s.run(None, {"x": np.ones((rows, 64), np.float32)})
        """
    )
    sizes = [len(feed["x"]) for _, feed in samples_of(done.recording)]
    # An input of up to 64 rows is small, and is kept for each shape.
    assert len([size for size in sizes if size > 64]) < 32
    assert all(any(n / 1.2 <= size <= n for size in sizes) for n in range(1, 2200))
    assert len(done.recording.processes[0].signatures) < 2100


@posix_only
def test_a_full_disk_stops_the_recording_and_not_the_program(dense):
    done = record(
        """
        import resource
        s = session()
        s.run(None, {"x": x})
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
        print(sum(len(s.run(None, {"x": x})) for _ in range(500)))
        """
    )
    assert (done.status, done.out) == (0, "500\n")
    assert done.err.count("goes on without being recorded") == 1
    assert 0 < done.summary["models"][0]["calls"] < 500 and "recorded in part" in done.err


def test_a_removed_recording_costs_only_the_summary(dense):
    done = record(
        "import shutil; shutil.rmtree('seen'); session().run(None, {'x': x}); sys.exit(3)"
    )
    assert done.status == 3 and "goes on without being recorded" in done.err
    assert "no_sessions" not in done.err


@posix_only
@pytest.mark.parametrize(
    ("send", "number"),
    [("killpg", signal.SIGINT), ("kill", signal.SIGINT), ("kill", signal.SIGTERM)],
)
def test_a_server_gets_a_signal_once_and_is_summed_up(dense, send, number):
    server = program(
        f"""
        import signal
        got = []
        signal.signal({int(number)}, lambda *_: got.append(1))
        session().run(None, {{"x": x}})
        print("ready", flush=True)
        while not got: time.sleep(0.01)
        time.sleep(0.4)
        sys.exit(40 + len(got))
        """
    )
    with subprocess.Popen(
        [sys.executable, "-m", "ortcfg", "record", "output=seen", "--", *server],
        env=environ(),
        stdout=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == b"ready\n"
        getattr(os, send)(process.pid, number)
    assert process.returncode == 41
    assert Recorded(0, "", "", Path("seen")).summary["models"][0]["calls"] == 1


def test_a_process_without_the_runtime_imports_nothing_of_ortcfg():
    code = (
        "import sys; print([name for name in sys.modules if name.startswith(('ortcfg', 'numpy'))])"
    )
    done = command("record", "output=seen", "--", sys.executable, "-c", code)
    assert (done.returncode, done.stdout) == (0, "[]\n")
    assert "no_sessions" in done.stderr


def test_the_folder_is_never_one_with_other_files(cli):
    words = ["--", sys.executable, "-S", "-c", "pass"]
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("mine")
    assert "holds other files" in cli("record", "output=mine", "overwrite=true", *words).err
    assert "is a file" in cli("record", "output=mine/notes.txt", *words).err
    assert cli("record", "output=seen", *words).status == 0
    assert "overwrite=true" in cli("record", "output=seen", *words).err
    shutil.copy("mine/notes.txt", "seen")
    assert cli("record", "output=seen", "overwrite=true", *words).status == 0
    assert Path("seen/notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("output=seen", 1, "after --"),
        ("-- python", 1, "output=DIR"),
        ("output=seen format=json -- python", 1, "summary.json"),
        ("output=seen max_size=1KiB -- python", 1, "max_size"),
        ("output=seen +profile=nope -- python", 1, "nope"),
        ("output=seen report=seen/summary.json -- python", 1, "part of the recording"),
        ("output=seen -- no-such-program", 127, "Cannot run"),
    ],
)
def test_mistakes_leave_nothing_behind(cli, words, status, message):
    ran = cli("record", *words.split())
    assert ran.status == status and message in ran.err
    assert not Path("seen").exists()


def test_the_page_keeps_text_as_text(tmp_path):
    models.save(models.dense(), tmp_path / "a&b$.onnx")
    record(
        """
        s = ort.InferenceSession("a&b$.onnx", options(**{"<script>": "1"}))
        s.run(None, {"x": x})
        """,
        "report=page.html",
    )
    page = Path("page.html").read_text("utf-8")
    assert "Timeline of the calls" in page and page.count("<svg") == 2
    assert "&lt;script&gt;" in page and "<script>" not in page and "a&b" not in page


def test_measuring_drops_what_record_has_added():
    code = "import json, os; print(json.dumps(dict(os.environ)))"
    variables = {"PYTHONPATH": "mine", "ORTCFG_PROFILE": "low_cpu"}
    done = command("record", "output=seen", "--", sys.executable, "-c", code, env=variables)
    plain = plain_environment(json.loads(done.stdout))
    assert plain["PYTHONPATH"] == "mine"
    assert not {"_ORTCFG_RECORD", "_ORTCFG_RUN", "ORTCFG_PROFILE"} & plain.keys()
