"""`bench`, `tune` and `trace` on a recording, and `bench` on a command."""

import os
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import ortcfg
from ortcfg.machine import huge_pages
from ortcfg.measure.rounds import Rounds
from ortcfg.measure.subjects.command.running import _look_and_get_pause, _TreeWatch
from ortcfg.measure.subjects.replay.schedule import Schedule
from ortcfg.measure.subjects.replay.sessions import opening_of, prepare
from ortcfg.measure.subjects.replay.subject import ReplaySubject
from ortcfg.measure.subjects.replay.timeline import LONGEST_PAUSE
from ortcfg.measure.subjects.subject import Candidate
from ortcfg.measure.tuning.judging import Goal
from ortcfg.measure.tuning.search import Search
from ortcfg.measure.tuning.space import Space
from ortcfg.model.source import Model
from ortcfg.profiles.rules import settings_for
from ortcfg.results.metrics import Sample
from ortcfg.settings.values import Settings
from tests import models
from tests.recordings import program, record

pytestmark = pytest.mark.xdist_group("measuring")

QUICK = ["rounds=1", "duration=0.02"]
THREADS, ARENA = "session.intra_op_num_threads", "session.enable_cpu_mem_arena"


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """A slow model that is called twice, and one given as bytes that is called often."""
    folder = tmp_path_factory.mktemp("mixed")
    models.save(models.slow(), folder / "slow[1].onnx")
    models.save(models.dense(), folder / "dense.onnx")
    code = """
        given = options(**{"session.disable_prepacking": "1"})
        given.enable_cpu_mem_arena = False
        given.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        given.optimized_model_filepath = "saved.onnx"
        slow = ort.InferenceSession("slow[1].onnx", given)
        often = session(open("dense.onnx", "rb").read())
        for turn in range(2):
            slow.run(None, {"x": np.ones((400, 256), np.float32)})
            for n in range(20):
                often.run(None, {"x": x[: 1 + n % 2]})
                time.sleep(0.002)
            time.sleep(0.3)
        """
    return record(code, folder=folder)


def space_of(recording, **arguments):
    return Space(ReplaySubject(Schedule(recording)), Settings(), Settings().changed(arguments))


def test_every_excerpt_has_every_model_and_weighs_it_as_recorded(mixed):
    schedule = Schedule(mixed.recording)
    for seed in range(20):
        [lane] = schedule.excerpt(0.005 * (1 + seed) ** 2, str(seed))
        seconds = Counter()
        for lanes, are_first in (([lane], False), (schedule.first_calls(), True)):
            weights = schedule.weights(lanes, are_first)
            for step in lanes[0].steps:
                seconds[step.kind] += step.recorded * weights[step.kind]
        assert {schedule.sessions[step.session].model for step in lane.steps} == {0, 1}
        assert seconds[0] == pytest.approx(schedule.kinds[0].calls.latencies.total, rel=1e-3)
        assert all(-1e-6 <= step.pause <= 2 * LONGEST_PAUSE + 1e-6 for step in lane.steps)
    assert max(step.pause for step in lane.steps) >= LONGEST_PAUSE - 1e-6


def test_the_baseline_has_the_programs_options_and_writes_none_of_its_files(mixed):
    schedule = Schedule(mixed.recording)
    [session] = [session for session in schedule.sessions if session.setup.path]
    options = prepare(opening_of(schedule, session, Settings()))().get_session_options()
    assert (options.intra_op_num_threads, options.enable_cpu_mem_arena) == (1, False)
    assert options.graph_optimization_level.name == "ORT_ENABLE_BASIC"
    assert options.get_session_config_entry("session.disable_prepacking") == "1"
    assert not Path("saved.onnx").exists()


def test_bench(cli, mixed):
    files = ["output=result.json", "report=page.html"]
    ran = cli("bench", f"recording={mixed.folder}", "+profile=fast_start", *QUICK, *files)
    assert ran.status == 0 and "of its time in the runtime" in ran.out
    assert "only with cache.models_from_bytes" in " ".join(ran.out.split())
    result = ortcfg.BenchResult.load("result.json")
    assert [profile.output_difference for profile in result.profiles] == [0, 0]
    metrics = result.profiles[0].metrics
    assert metrics["p50"] < metrics["mean"] < metrics["p99"]
    assert "Replay of" in Path("page.html").read_text("utf-8")


def test_tune_runs_each_change_on_the_real_inputs(tmp_path):
    nodes = [models.node("Mul", ["x", "x"], ["y"])]
    ports = [models.tensor("x", models.FLOAT, ["n"])], [models.tensor("y", models.FLOAT, ["n"])]
    models.save(models.model(nodes, *ports), tmp_path / "square.onnx")
    record("session('square.onnx').run(None, {'x': np.ones(3, np.float32)})")
    space = {"free_dimensions.n": [4], "providers": [["cuda", "cpu"]]}
    result = ortcfg.tune(recording="seen", space=space, only=list(space), duration=0.01)
    assert result.decided and not result.improved and not result.profile
    skipped, refused = sorted(profile.failure for profile in result.trials.profiles[1:])
    assert "cannot apply here" in skipped and "invalid dimensions" in refused
    assert "of its time in the runtime" in result.summary


def test_a_model_that_draws_random_numbers_leaves_the_others_compared(dense, tmp_path):
    noise = models.node("RandomNormalLike", ["x"], ["y"], seed=1.0)
    ports = [models.tensor("x", models.FLOAT, None)], [models.tensor("y", models.FLOAT, None)]
    models.save(models.model([noise], *ports), tmp_path / "noise.onnx")
    record("for name in ('noise.onnx', 'dense.onnx'): session(name).run(None, {'x': x})")
    result = ortcfg.bench(recording="seen", profiles=["stock"], rounds=1, duration=0.01)
    assert result.profiles[0].output_difference == 0
    assert result.notes[-1] == "noise.onnx is not comparable: its outputs vary from run to run."


def test_trace(cli, mixed):
    words = [f"recording={mixed.folder}", "duration=0.05", "report=page.html", "format=json"]
    data = cli("trace", *words).json
    assert [Path(model["model"]).name for model in data["models"]] == ["slow[1].onnx", "(bytes)"]
    assert data["operators"][0]["type"] == "MatMul"
    assert sum(row["share"] for row in data["operators"]) == pytest.approx(1)
    assert Path("page.html").read_text("utf-8").count("A typical call") == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_processes_and_threads_with_inputs_that_were_not_kept(tmp_path):
    models.save(models.slow(), tmp_path / "slow.onnx")
    done = record(
        """
        import multiprocessing, ortcfg
        context = multiprocessing.get_context("fork")
        together = context.Barrier(4, timeout=60)
        def call(s):
            for _ in range(3):
                together.wait()
                s.run(None, {"x": np.ones((400, 256), np.float32)})
        def serve(s):
            other = threading.Thread(target=call, args=[s])
            other.start(), call(s), other.join()
        worker = context.Process(target=serve, args=[session("slow.onnx")])
        worker.start()
        serve(ortcfg.Session("slow.onnx", "low_cpu"))
        worker.join()
        """,
        "keep_inputs=false",
    )
    lanes = Schedule(done.recording).excerpt(60, "")
    assert Counter(lane.process for lane in lanes) == {0: 2, 1: 2}
    result = ortcfg.bench(recording="seen", profiles=["stock"], rounds=1, duration=0.02)
    assert result.to_dict()["workload"]["processes"] == 2 and result.profiles[0].samples
    for note in ("made up", "came through fork", "keeps the profile"):
        assert note in " ".join(result.notes)


def test_a_changed_model_is_refused_and_a_touched_one_is_not(tmp_path):
    model = models.save(models.dense(), tmp_path / "dense.onnx", weights="dense.data")
    done = record("session().run(None, {'x': x})")
    os.utime(model, (1, 1))
    assert Schedule(done.recording).changed_files == [[]]
    for path in (tmp_path / "dense.data", model):
        whole = path.read_bytes()
        path.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
        for measure in (ortcfg.bench, ortcfg.tune):
            with pytest.raises(ortcfg.FileError, match=f"{path.name}' has changed"):
                measure(recording="seen")
        path.write_bytes(whole)


def test_the_search_starts_from_the_remedies_and_the_shipped_profiles(tmp_path):
    models.save(models.dense(), tmp_path / "dense.onnx")
    done = record("ort.InferenceSession('dense.onnx', options(99)).run(None, {'x': x})")
    starts, others = space_of(done.recording).changes("mean", [])
    assert starts[0] == {THREADS: "auto"}
    assert {THREADS: 1} in starts and {"cache.enabled": True} in starts
    assert any("env.huge_pages" in start for start in starts)
    assert {"session.execution_mode": "parallel"} in others and {THREADS: 1} not in others
    assert space_of(done.recording).changes("startup", [])[0][0] == {"cache.enabled": True}
    assert space_of(done.recording, only=(ARENA,)).changes("mean", []) == ([], [{ARENA: False}])


def test_a_change_without_effect_is_not_tried(mixed):
    starts, others = space_of(mixed.recording).changes("mean", [])
    assert {ARENA: True} in others
    assert {THREADS: "auto"} not in [*starts, *others]  # It would leave the program's 1 as it is.
    assert not any("cache.models_from_bytes" in change for change in [*starts, *others])


needs_huge_pages = pytest.mark.skipif(
    bool(huge_pages.why_unavailable()) or not huge_pages.glibc_has_tunable(),
    reason="needs huge pages",
)


@needs_huge_pages
def test_huge_pages_are_tried_and_take_effect_in_a_replay(mixed):
    change = {"env.huge_pages": True}
    assert change in space_of(mixed.recording).changes("mean", [])[1]
    result = ortcfg.bench(recording=mixed.folder, profiles=[change], rounds=1, duration=0.01)
    assert result.profiles[0].samples and "skips" not in " ".join(result.notes)


@pytest.mark.parametrize("costs_without", [(0.15, 0.25), (0.15, 1.5)])
def test_a_rule_is_written_only_where_a_model_needs_its_own(mixed, costs_without):
    """The two models' costs are simulated, because real ones would make this a timing test."""
    schedule, pattern = Schedule(mixed.recording), "session.enable_mem_pattern"

    class Simulated:
        def __init__(self):
            self.differences = {}

        def can_vouch_for(self, settings):
            return True

        def sample(self, candidate, round_, seconds_left):
            total = 0
            for use, model, cost in zip(schedule.uses, schedule.models, costs_without, strict=True):
                settings, _ = settings_for(candidate.settings, model, use.setup.callers)
                total += 1 if settings.effective(pattern) else cost
            return Sample(round_, {"mean": total}, [])

    rounds = Rounds(Simulated(), lambda: 0, 1000, seed=0)
    space = space_of(mixed.recording)
    search = Search(rounds, Candidate("stock", Settings()), Goal("mean", {}, 0), space)
    search.run([{pattern: False}])
    rules = search.winner.settings.under("models")
    assert search.improved and search.winner.settings[pattern] is False
    if costs_without[1] < 1:
        assert rules == {}
    else:
        assert sorted(key.partition(".")[2] for key in rules) == ["match.sha256", pattern]
        ortcfg.Profile(search.winner.settings).save("conf/profile/app.yaml")


def test_a_rule_matches_only_its_own_model(mixed):
    schedule = Schedule(mixed.recording)
    space = space_of(mixed.recording)
    for rule in space.refinements({"session.enable_mem_pattern": False}):
        settings = space.with_matches(Settings().changed(rule))
        matched = [
            settings_for(settings, Model(m.source), ["__main__"])[1] for m in schedule.models
        ]
        assert sorted(map(len, matched)) == [0, 1]
    assert rule


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("bench recording=SEEN model=a.onnx", "no effect with recording="),
        ("tune recording=SEEN workload.rate=2", "no effect with recording="),
        ("tune recording=SEEN confirm=command", "needs the command"),
        ("tune model=a.onnx -- python", "no effect with a command"),
        ("bench model_dir=. -- python", "no effect without recording="),
        ("tune recording=SEEN fix_shapes=true", "cannot go with fix_shapes"),
        ("tune recording=SEEN limits.throughput=2", "limits.mean"),
        ("tune recording=SEEN output=SEEN/recording.json overwrite=true", "part of the recording"),
        ("trace recording=SEEN shapes.n=2", "no effect with recording="),
        ("bench duration=1 -- python", "no effect with a command"),
        ("bench", "recording=DIR"),
    ],
)
def test_arguments_that_do_not_go_together(cli, mixed, words, message):
    ran = cli(*(word.replace("SEEN", mixed.folder.as_posix()) for word in words.split()))
    assert ran.status == 1 and message in ran.err


def test_bench_of_a_command_covers_its_whole_tree(cli, dense, monkeypatch):
    look = _TreeWatch.look

    def look_and_release(watch):
        """The child holds its memory until it has been looked at, however busy the machine is."""
        is_holding = Path("holding").exists()
        look(watch)
        if is_holding:
            Path("holding").unlink()

    monkeypatch.setattr(_TreeWatch, "look", look_and_release)
    Path("child.py").write_text(
        "import os, time\n"
        "held = b'x' * 200 * 2**20\n"
        "open('holding', 'w').close()\n"
        "time.sleep(0.1)\n"
        "while os.path.exists('holding'): time.sleep(0.01)\n"
        "print('noise')\n"
    )
    command = program(
        """
        import subprocess
        with open("threads.txt", "a") as file:
            s = ort.InferenceSession("dense.onnx")
            print(s.get_session_options().intra_op_num_threads, file=file)
        subprocess.run([sys.executable, "-S", "child.py"])
        """
    )
    ran = cli(
        "bench", "+profile=low_cpu", "rounds=1", "report=a.html", "format=json", "--", *command
    )
    assert sorted(Path("threads.txt").read_text().split()) == ["0", "0", "1", "1"]
    for metrics in (profile["metrics"] for profile in ran.json["profiles"]):
        assert metrics["wall"] > 0.1 and metrics["total_cpu"] > 0
        assert sys.platform != "linux" or metrics["peak_pss"] > 200
    assert "was not seen" not in str(ran.json["notes"])


def test_a_look_that_had_to_wait_does_not_put_off_the_next():
    class Waiting:
        def look(self):
            time.sleep(0.1)

    assert _look_and_get_pause(Waiting()) < 1


def test_bench_of_a_command_that_fails_hangs_or_has_no_session(cli):
    def bench(code, *words):
        return cli("bench", "rounds=1", *words, "--", sys.executable, "-S", "-c", code)

    failing = bench("raise SystemExit('no luck')")
    assert failing.status == 1 and "exited with status 1: no luck" in failing.out
    assert "did not end" in bench("import time; time.sleep(60)", "timeout=0.1").out
    assert "default was not seen to reach any session" in bench("pass").out
    assert "cannot run 'no-such-program'" in cli("bench", "--", "no-such-program").out


def test_a_session_that_names_its_profile_is_replayed_with_it(dense):
    code = f"import ortcfg; ortcfg.Session('dense.onnx', {{{THREADS!r}: 3}}).run(None, {{'x': x}})"
    schedule = Schedule(record(code).recording)
    session = prepare(opening_of(schedule, schedule.sessions[0], Settings()))()
    assert ortcfg.describe(session)["sources"][THREADS] == "recording"


@pytest.mark.parametrize("varies", [False, True])
def test_a_profile_that_changes_what_a_command_prints_is_no_harmless_one(cli, dense, varies):
    code = f"""
        threads = ort.InferenceSession("dense.onnx").get_session_options().intra_op_num_threads
        print("secret", threads, time.time() if {varies} else "")
        """
    ran = cli("bench", "+profile=low_cpu", "rounds=1", "output=r.json", "--", *program(code))
    assert ran.status == (not varies)
    assert ("'secret 1 ' in place of 'secret 0 '" in ran.out) == (not varies)
    assert ("standard output varies" in ran.out) == varies
    assert "secret" not in Path("r.json").read_text()


@pytest.mark.parametrize("is_recorded", [False, True])
def test_our_own_copies_of_the_inputs_are_not_the_profiles_memory(is_recorded):
    Path("m.onnx").write_bytes(models.unary("ReduceMax", shape=None))

    def peak(count):
        sizes = [2**20 + n for n in range(count)]
        subject = {"model": "m.onnx", "inputs": [{"x": np.ones(size, "f")} for size in sizes]}
        if is_recorded:
            code = f"s = session('m.onnx')\nfor n in {sizes}: s.run(None, {{'x': np.ones(n, 'f')}})"
            subject = {"recording": record(code, "overwrite=true", "max_size=4GiB").folder}
        result = ortcfg.bench(**subject, profiles=["stock"], rounds=1, duration=0.3)
        return result.profiles[0].metrics["peak_memory"]

    assert peak(24) < peak(1) + 24  # Each input has 4 MiB.
