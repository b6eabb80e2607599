import itertools
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest

import ortcfg
from ortcfg.measure.subjects.model.sessions import checked_outputs
from ortcfg.measure.subjects.model.workload import drive
from ortcfg.measure.workers.processes import OutOfTime, in_fresh_process, process_tree
from ortcfg.profiles.chosen import RUN_VARIABLE
from ortcfg.results.metrics import MODEL_METRICS, Workload
from tests import models
from tests.models import FLOAT, X, node, tensor
from tests.processes import command, environ

# Each measurement keeps the CPUs busy, so these run one after another.
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("measuring")]

QUICK = {"rounds": 1, "duration": 0.01}


def workers(parent):
    found = []
    for child in parent.children():
        with suppress(psutil.Error):
            if "ortcfg.measure.workers.main" in child.cmdline():
                found.append(child)
    return found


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


def test_bench_from_the_command_line(cli, dense, profiles):
    Path("feeds").mkdir()
    np.savez("feeds/a.npz", x=X), np.savez("feeds/b.npz", x=X[:1])
    folder = profiles(**{"<b>$x": "session: {intra_op_num_threads: 4, logid: '</pre><script>'}"})
    ran = cli(
        *f"bench model={dense} config_dir={folder} profiles=[low_cpu,<b>$x] inputs=feeds".split(),
        *"rounds=3 duration=0.01 output=r.json report=r.html format=json".split(),
    )
    comparisons = {comparison["metric"]: comparison for comparison in ran.json["comparisons"]}
    assert list(comparisons) == MODEL_METRICS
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
    assert page.index("Against low_cpu, &lt;b&gt;$x has") < page.index("<table")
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


def test_different_outputs_are_reported_and_make_the_status_1(cli):
    Path("m.onnx").write_bytes(
        models.model(
            [node("Add", ["x", "x"], ["y"])], [tensor("x", FLOAT, [4])], [tensor("y", FLOAT, [4])]
        ).SerializeToString()
    )
    np.savez("tiny.npz", x=np.full(4, 1e-40, "f"))
    words = "bench model=m.onnx inputs=tiny.npz +profile=low_cpu rounds=1 duration=0.01".split()
    ran = cli(*words, "session.set_denormal_as_zero=true", "output=r.json")
    reason = "low_cpu's outputs differ from the baseline's by 1, OUTSIDE the tolerance"
    assert ran.status == 1 and reason in ran.err and "p50 latency" in ran.out
    assert ortcfg.BenchResult.load("r.json").profiles[1].output_difference == 1
    assert cli(*words)[::2] == (0, "")


def test_a_profile_that_fails_makes_the_status_1(cli, dense):
    words = f"bench model={dense} profiles=[stock,cuda] rounds=1 duration=0.01 format=json"
    ran = cli(*words.split())
    assert ran.status == 1 and ran.err.startswith("cuda failed: ")
    assert "p50" in ran.json["profiles"][0]["metrics"]


def test_a_signal_while_a_process_starts_does_not_leave_it_running(monkeypatch):
    started = []

    class Interrupted(subprocess.Popen):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            started.append(self)
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(subprocess, "Popen", Interrupted)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), process_tree(["sleep", "60"]):
            pass
        assert started[0].returncode == -signal.SIGKILL
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, previous)
        started[0].kill()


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


def test_tune_writes_a_profile_that_loads_and_checks(cli, tmp_path, monkeypatch):
    # Memory hardly varies between samples, so a few rounds are enough.
    monkeypatch.setattr("ortcfg.measure.tuning.search._SCREENING_ROUNDS", 1)
    monkeypatch.setattr("ortcfg.measure.tuning.confirming.CONFIRMING_ROUNDS", 4)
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
    result = ortcfg.tune(
        dense, "low_cpu", objective="memory", budget=600, space=space, only=["session.logid"]
    )
    assert result.decided and not result.improved
    assert result.summary.startswith("Keep the baseline")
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
        assert result.to_dict()["shapes"] == {"batch": batch}
        assert [p.settings.get("session.logid") for p in result.profiles] == [None, "a"]


def test_measurements_on_one_host_take_turns(dense):
    order = []

    def measure(job):
        ortcfg.bench(dense, progress=lambda *_: order.append(job), **QUICK | {"rounds": 2})

    jobs = [threading.Thread(target=measure, args=(job,)) for job in range(2)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, jobs))
    assert [len(list(samples)) for _, samples in itertools.groupby(order)] == [4, 4]


def test_whole_passes_call_everything_equally_often():
    for workload in (Workload(), Workload(rate=1000)):
        called = []
        drive([partial(called.append, n) for n in range(7)], workload, 0.01, whole_passes=True)
        assert len({called.count(n) for n in range(7)}) == 1


def test_a_sample_takes_only_the_inputs_that_fit_in_its_duration(dense):
    feeds = [{"x": X + n} for n in range(300)]
    paced = {"workload": {"rate": 20}, "duration": 0.25, "rounds": 2}
    result = ortcfg.bench(dense, ["low_cpu"], inputs=feeds, **paced)
    assert all(len(sample.latencies) <= 6 for sample in result.profiles[0].samples)
    assert re.match(r"Each round used [123] of the 300 inputs, and [246] were", result.notes[0])
    assert result.profiles[0].output_difference == 0


def test_an_unset_output_is_a_failure(dense):
    class Capturing(ortcfg.Session):
        def run(self, *arguments):
            return [None]

    with pytest.raises(ortcfg.MeasurementError, match="output 'y' unset"):
        checked_outputs([Capturing(dense)], [{"x": X}])


@pytest.mark.parametrize("changed", ["m.onnx", "weights"])
def test_samples_of_a_replaced_model_are_not_pooled(tmp_path, changed):
    models.save(models.dense(seed=1), tmp_path / "new" / "m.onnx", "weights")
    model = models.save(models.dense(), tmp_path / "m.onnx", "weights")
    names = []

    def progress(share, name):
        names.append(name)
        if len(names) == 2:
            os.replace(tmp_path / "new" / changed, tmp_path / changed)

    [profile] = ortcfg.bench(model, ["stock"], rounds=3, duration=0.01, progress=progress).profiles
    assert len(profile.samples) == 1
    assert f"{changed}' changed during the measurement" in profile.failure


def test_tune_refuses_a_model_that_was_replaced(dense):
    with pytest.raises(ortcfg.MeasurementError, match="changed during"):
        ortcfg.tune(dense, progress=lambda *_: models.save(models.dense(seed=1), dense))


def before_each_sample(monkeypatch, action):
    for verb in ("bench", "tune"):
        monkeypatch.setattr(
            f"ortcfg.cli.verbs.{verb}.progress_bar", lambda **_: nullcontext(action)
        )


def test_results_survive_an_output_that_cannot_be_written(cli, dense, monkeypatch):
    before_each_sample(monkeypatch, lambda *_: Path("r.json").write_text("theirs"))
    ran = cli(*f"bench model={dense} profiles=[stock] rounds=1 duration=0.01 output=r.json".split())
    assert ran.status == 1 and "p50" in ran.out
    assert Path("r.json").read_text() == "theirs"
    [spare] = Path().glob("r-*.json")
    assert spare.name in ran.err and ortcfg.BenchResult.load(spare).profiles[0].samples


def test_an_undecided_search_writes_no_profile(cli, dense, monkeypatch):
    def spend_the_budget(share, name):
        if name not in ("preparing", "stock"):
            raise OutOfTime

    before_each_sample(monkeypatch, spend_the_budget)
    ran = cli(*f"tune model={dense} output=p.yaml samples=r.json format=json".split())
    assert (ran.status, ran.json["improved"], ran.json["decided"]) == (1, False, False)
    suggested = re.fullmatch(r"Undecided: .* untried\. budget=(\d+) should .*", ran.json["summary"])
    assert int(suggested[1]) > 60
    assert not Path("p.yaml").exists() and Path("r.json").exists()


def test_a_finished_search_with_no_gain_writes_the_baseline(cli, dense):
    ran = cli(*f"tune model={dense} +profile=low_cpu only=[] output=conf/profile/p.yaml".split())
    assert ran.status == 0 and ran.out.startswith("Keep the baseline")
    assert ortcfg.load_profile("p", config_dir="conf") == ortcfg.load_profile("low_cpu")


def test_several_processes_add_up_and_share_cached_weights(tmp_path):
    model = models.save(models.dense(width=2500), tmp_path / "m.onnx")  # 24 MiB of weights
    shared = {"session.intra_op_num_threads": 1, "cache.enabled": True, "env.workers": 4}
    result = ortcfg.bench(model, ["low_cpu", shared], workload={"processes": 3}, **QUICK)
    plain, cached = (profile.metrics for profile in result.profiles)
    assert plain["threads"] == 3
    assert plain["retained_memory"] < plain["pss"] < 3 * plain["retained_memory"]
    assert cached["pss"] < plain["pss"] - 24
    assert "Add env.workers=3" in result.notes[-1]


def test_one_process_that_dies_ends_the_others(dense):
    def strike():
        while len(found := workers(psutil.Process())) < 2:
            time.sleep(0.002)
        found[-1].send_signal(signal.SIGABRT)

    def progress(share, name):
        threading.Thread(target=strike).start()

    result = ortcfg.bench(dense, ["stock"], workload={"processes": 2}, progress=progress, **QUICK)
    assert "crashed with SIGABRT" in result.profiles[0].failure
    assert workers(psutil.Process()) == []


def test_several_models_serve_each_request(cli, dense):
    Path("b.onnx").write_bytes(models.unary(shape=["n", "width"]))
    np.savez("a.npz", x=X)
    words = f"bench model=[{dense},b.onnx] profiles=[stock] rounds=1 duration=0.01".split()
    ran = cli(
        *words, "inputs=[a.npz,null]", "shapes.n=5", "session.intra_op_num_threads=3", "format=json"
    )
    assert ran.json["shapes"] == {"batch": 2, "n": 5, "width": 32}
    assert ran.json["profiles"][0]["metrics"]["threads"] == 1 + 2 * 2
    assert "inputs is a list of 2" in cli(*words, "inputs=a.npz").err
    assert "also uses" in cli(*words, "output=b.onnx", "overwrite=true").err


def variables_of(worker):
    return list(os.environ)


def test_the_profile_of_an_enclosing_run_does_not_reach_a_worker(monkeypatch):
    monkeypatch.setenv(RUN_VARIABLE, "{}")
    variables = in_fresh_process(variables_of, timeout=60)
    assert "PATH" in variables and RUN_VARIABLE not in variables


def test_a_rule_for_one_of_the_models_is_measured(dense):
    Path("b.onnx").write_bytes(models.dense(seed=1).SerializeToString())
    rule = {"match": "b.onnx", "session.intra_op_num_threads": 3, "cache.enabled": True}
    profile = {"session.intra_op_num_threads": 1, "models": {"b": rule}}
    result = ortcfg.bench([dense, "b.onnx"], [profile], **QUICK)
    assert result.profiles[0].metrics["threads"] == 3
    result.save("r.json")
    assert ortcfg.BenchResult.load("r.json").profiles[0].settings["models.b.cache.enabled"]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.02)
    pytest.fail("It did not happen within a minute.")


def test_an_exception_ends_a_whole_process_tree():
    command = ["sh", "-c", "sleep 600 & echo $!; wait"]
    with pytest.raises(SystemExit), process_tree(command, stdout=subprocess.PIPE) as shell:
        grandchild = psutil.Process(int(shell.stdout.readline()))
        raise SystemExit
    wait_until(lambda: has_ended(grandchild))


def test_an_exception_during_a_sample_leaves_no_worker_or_folder(dense, tmp_path, monkeypatch):
    def leave(*arguments):
        raise SystemExit

    def strike():
        wait_until(lambda: len(workers(psutil.Process())) == 2)
        signal.raise_signal(signal.SIGUSR1)

    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=tmp_path))
    previous = signal.signal(signal.SIGUSR1, leave)
    try:
        threading.Thread(target=strike).start()
        with pytest.raises(SystemExit):
            ortcfg.bench(dense, workload={"processes": 2}, duration=60)
    finally:
        signal.signal(signal.SIGUSR1, previous)
    wait_until(lambda: workers(psutil.Process()) == [])
    assert os.listdir(tempfile.tempdir) == []


def test_workers_clean_up_after_a_parent_that_was_killed(dense, tmp_path):
    scratch = Path(tempfile.mkdtemp(dir=tmp_path))
    bench = [sys.executable, "-m", "ortcfg", "bench", f"model={dense}", "duration=60"]
    with psutil.Popen(bench, env=environ({"TMPDIR": scratch})) as parent:
        try:
            wait_until(lambda: list(scratch.glob("*/warm-0")))
            [worker] = workers(parent)
        finally:
            parent.kill()
    wait_until(lambda: has_ended(worker))
    assert list(scratch.iterdir()) == []
