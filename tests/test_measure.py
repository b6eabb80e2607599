import itertools
import json
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest
from onnx import TensorProto

import ortcfg
from ortcfg.measure.difference import difference
from ortcfg.measure.generate import run_generated
from ortcfg.measure.metrics import METRICS, Workload
from ortcfg.measure.workload import drive
from tests import models
from tests.models import FLOAT, X, node, tensor
from tests.processes import command, environ

# Each measurement keeps the CPUs busy, so these run one after another.
pytestmark = pytest.mark.xdist_group("measuring")

QUICK = {"rounds": 1, "duration": 0.01}


def workers(parent):
    found = []
    for child in parent.children():
        with suppress(psutil.Error):
            found += [child] * ("ortcfg.measure.worker" in child.cmdline())
    return found


def test_generated_inputs_suit_a_text_model():
    names = ["input_ids", "attention_mask", "token_type_ids", "position_ids"]
    inputs = [tensor(name, TensorProto.INT64, ["batch", "sequence"]) for name in names]
    inputs.append(tensor("lengths", TensorProto.INT64, ["batch"]))
    lookup = [node("Gather", ["table", "input_ids"], ["y"])]
    model = models.model(
        lookup, inputs, [tensor("y", FLOAT, None)], {"table": np.ones((5, 2), "f")}
    )
    made = run_generated(ortcfg.Session(model.SerializeToString()), {"sequence": 3}, seed=0)
    assert made.feed.pop("input_ids").max() < 5
    assert [value.tolist() for value in made.feed.values()] == [
        [[1] * 3],
        [[0] * 3],
        [[0, 1, 2]],
        [3],
    ]
    assert made.assumed == {"batch": 1}


@pytest.mark.parametrize(
    "shape, expected",
    [(["N", "C", "H", "W"], (1, 3, 224, 224)), (["N", "H", "W", 3], (1, 224, 224, 3))],
)
def test_generated_images(shape, expected):
    assert (
        run_generated(ortcfg.Session(models.unary(shape=shape)), {}, 0).feed["x"].shape == expected
    )


def test_a_budget_too_short_for_one_sample_is_no_answer(dense):
    with pytest.raises(ortcfg.MeasurementError, match="budget"):
        ortcfg.tune(dense, budget=2, duration=60)


def test_none_is_no_budget_for_tune(dense):
    with pytest.raises(ortcfg.ArgumentError, match="budget cannot be None"):
        ortcfg.tune(dense, budget=None)


def test_when_generated_inputs_fail_it_says_how_to_supply_real_ones():
    reshape = [node("Reshape", ["x", "shape"], ["y"])]
    ports = [tensor("x", FLOAT, ["n"])], [tensor("y", FLOAT, None)]
    model = models.model(reshape, *ports, {"shape": np.array([7])}).SerializeToString()
    with pytest.raises(ortcfg.InputError, match="inputs=FILE.npz"):
        ortcfg.bench(model)


def test_paced_latency_counts_from_the_scheduled_start():
    timing = drive([lambda: time.sleep(0.02)], Workload(rate=1000), seconds=0.005)
    assert len(timing.latencies) == 5
    assert timing.latencies[-1] >= 5 * 0.02 - 4 / 1000


def test_concurrent_callers_overlap_and_sessions_take_turns():
    meeting, called = threading.Barrier(3, timeout=20), []
    assert len(drive([meeting.wait], Workload(concurrency=3), 0, fewest=6).latencies) == 6
    drive([lambda: called.append(0), lambda: called.append(1)], Workload(sessions=2), 0)
    assert called == [0, 1, 0, 1, 0]


@pytest.mark.parametrize(
    "value, expected",
    [([1.0, 2.0], 0), ([1.0, 2.2], 0.1), ([1.0, np.nan], 1), ([1.0], 1)],
)
def test_output_difference(value, expected):
    assert difference([np.array(value)], [np.array([1.0, 2.0])]) == pytest.approx(expected)


def test_bench_from_the_command_line(cli, dense, profiles):
    Path("feeds").mkdir()
    np.savez("feeds/a.npz", x=X), np.savez("feeds/b.npz", x=X[:1])
    folder = profiles(**{"<b>$x": "session: {intra_op_num_threads: 4, logid: '</pre><script>'}"})
    ran = cli(
        *f"bench model={dense} config_dir={folder} profiles=[low_cpu,<b>$x] inputs=feeds".split(),
        *"rounds=3 duration=0.01 output=r.json report=r.html format=json".split(),
    )
    comparisons = {comparison["metric"]: comparison for comparison in ran.json["comparisons"]}
    assert list(comparisons) == list(METRICS)
    threads = comparisons["threads"]
    assert (threads["profile"], threads["baseline"], threads["verdict"]) == (
        "<b>$x",
        "low_cpu",
        "worse",
    )
    assert [threads["ratio"], *threads["interval"]] == pytest.approx([4] * 3)
    assert [len(profile.samples) for profile in ortcfg.BenchResult.load("r.json").profiles] == [
        3,
        3,
    ]
    page = Path("r.html").read_text()
    assert page.count("<svg") == 3
    assert not any(text in page for text in ("<b>", "<script", " src=", "<link"))


def test_handlers_are_measured_and_failures_do_not_stop_the_rest(dense):
    ortcfg.registry.register("mine", lambda options: setattr(options, "intra_op_num_threads", 3))
    result = ortcfg.bench(dense, ["low_cpu", "cuda", "mine"], inputs={"x": X}, **QUICK)
    _, cuda, mine = result.profiles
    assert "onnxruntime-gpu" in cuda.failure
    assert (mine.metrics["threads"], mine.output_difference) == (3, 0)


@pytest.mark.parametrize(
    "signal_, words",
    [(signal.SIGABRT, "crashed"), (signal.SIGKILL, "out of memory"), (signal.SIGSTOP, "hung")],
)
def test_a_candidate_that_dies_or_hangs_is_reported_as_such(dense, signal_, words):
    def strike():
        while not (found := workers(psutil.Process())):
            time.sleep(0.002)
        found[0].send_signal(signal_)

    def progress(share, name):
        if name == "latency":
            threading.Thread(target=strike).start()

    result = ortcfg.bench(
        dense, ["stock", "latency", "low_cpu"], progress=progress, timeout=5, **QUICK
    )
    assert words in result.profiles[1].failure
    assert {comparison.profile for comparison in result.comparisons} == {"low_cpu"}
    assert workers(psutil.Process()) == []


def test_different_outputs_are_reported():
    profiles = ["low_cpu", {"session.set_denormal_as_zero": True}]
    tiny = {"x": np.full(4, 1e-40, "f")}
    ports = [tensor("x", FLOAT, [4])], [tensor("y", FLOAT, [4])]
    model = models.model([node("Add", ["x", "x"], ["y"])], *ports).SerializeToString()
    result = ortcfg.bench(model, profiles, inputs=tiny, **QUICK)
    assert "OUTSIDE the tolerance" in repr(result)


def test_ctrl_c_keeps_what_was_measured_and_leaves_no_worker(dense):
    words = f"bench model={dense} rounds=999 duration=0.01 output=r.json".split()
    # A shell makes its background jobs ignore the signal, and children inherit that.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    bench = [sys.executable, "-m", "ortcfg", *words]
    with subprocess.Popen(bench, env=environ(), preexec_fn=heed) as started:
        seen = set()
        while len(seen) < 5 and started.poll() is None:
            seen.update(workers(psutil.Process(started.pid)))
            time.sleep(0.01)
        started.send_signal(signal.SIGINT)
    assert started.returncode == 130
    assert not any(worker.is_running() for worker in seen)
    result = ortcfg.BenchResult.load("r.json")
    assert result.interrupted and all(profile.samples for profile in result.profiles)


def test_tune_writes_a_profile_that_loads_and_checks(cli, tmp_path):
    model = models.save(models.dense(), tmp_path / "m.onnx")
    ran = cli(
        *f"tune model={model} +profile=low_cpu objective=retained_memory budget=600".split(),
        "shapes.batch=150000",  # the arena keeps its 38 MB output
        "only=[session.enable_cpu_mem_arena]",
        "output=conf/profile/api.yaml",
        "format=json",
    )
    settings = {"session.intra_op_num_threads": 1, "session.enable_cpu_mem_arena": False}
    assert (ran.json["improved"], ran.json["settings"]) == (True, settings)
    assert dict(ortcfg.load_profile("api", config_dir="conf")) == settings
    assert cli("check", "config_dir=conf", f"model={model}", "strict=true").status == 0
    models.save(models.dense(seed=1), model)
    assert "tuned.model_sha256" in cli("check", "config_dir=conf", f"model={model}").err


def test_keeping_the_baseline_is_an_answer(dense):
    space = {"session": {"logid": ["a"]}}
    result = ortcfg.tune(dense, "low_cpu", objective="memory", space=space, only=["session.logid"])
    assert not result.improved and result.summary.startswith("Keep the baseline")
    assert result.profile == ortcfg.load_profile("low_cpu")
    assert [trial.name for trial in result.trials.profiles] == ["low_cpu", "session.logid=a"]


def test_submitit_jobs_keep_their_own_results(dense):
    done = command(
        *f"bench -m model={dense} shapes.batch=1,2 session.logid=a rounds=1 duration=0.01".split(),
        *"hydra/launcher=submitit_local hydra.sweep.dir=sweep format=json".split(),
    )
    assert done.returncode == 0, done.stderr
    assert len(json.loads(done.stdout)["jobs"]) == 2
    for job, batch in enumerate((1, 2)):
        result = ortcfg.BenchResult.load(f"sweep/{job}/result.json")
        assert result.shapes == {"batch": batch}
        assert [p.settings.get("session.logid") for p in result.profiles] == [None, "a"]


def test_measurements_on_one_host_take_turns(dense):
    order = []

    def measure(job):
        ortcfg.bench(dense, progress=lambda *_: order.append(job), **QUICK | {"rounds": 2})

    jobs = [threading.Thread(target=measure, args=(job,)) for job in range(2)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, jobs))
    assert [len(list(samples)) for _, samples in itertools.groupby(order)] == [4, 4]


@pytest.mark.parametrize("text", ["", "[]", '{"format_version": 1}', '{"format_version": 99}'])
def test_what_is_no_result_is_an_error(text):
    Path("r.json").write_text(text)
    with pytest.raises(ortcfg.FileError, match="r.json"):
        ortcfg.BenchResult.load("r.json")
