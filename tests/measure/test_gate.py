"""The gates of a user's CI: `check recording=`, and `fail_on=` of `bench` and `record`."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from ortcfg.measure.outputs.difference import full_difference
from ortcfg.recording.kept_calls import read_outputs, sample_files
from tests import models
from tests.c_programs import compile_program, needs_preload
from tests.models import X
from tests.processes import command
from tests.recordings import program, record

pytestmark = pytest.mark.xdist_group("measuring")

CALLS = "s = session()\nfor rows in (1, 2): s.run(None, {'x': x[:rows]})"
CHECK = "check", "+profile=low_cpu", "recording=seen"


def kept_outputs(recording):
    names = [name for own in sample_files(recording).values() for name in own]
    return [read_outputs(recording.folder, name) for name in names]


@pytest.mark.parametrize(
    "call",
    [
        "session().run(['y'], {'x': x})",
        "session().run_with_ort_values(None, {'x': ort.OrtValue.ortvalue_from_numpy(x)})",
        "import ortcfg; ortcfg.Session('dense.onnx').run(None, {'x': x})",
    ],
)
def test_a_recording_keeps_the_outputs(dense, call):
    done = record(call)
    [outputs] = kept_outputs(done.recording)
    np.testing.assert_allclose(outputs["y"], models.dense_result(), atol=1e-4)
    assert done.summary["cpu_seconds"] > 0.01
    assert sys.platform != "linux" or 10 < done.summary["peak_memory"] < 1000
    assert not list(record(call, "overwrite=true", "keep_inputs=false").folder.glob("inputs/*"))


@needs_preload
def test_a_program_in_another_language_keeps_them_too(cli, dense):
    built = compile_program('show(open_path("dense.onnx", start()));')
    assert "at most" in command("record", "output=seen", "--", built).stderr
    assert "gives the same answers in 1 call, against the recorded outputs." in cli(*CHECK).out
    models.save(models.dense(seed=1), dense)
    assert cli(*CHECK).status == 1


def test_a_recording_works_elsewhere_and_catches_a_changed_model(cli, tmp_path, monkeypatch):
    models.save(models.dense(), tmp_path / "here/dense.onnx", weights="dense.data")
    record(CALLS, folder=tmp_path / "here")
    shutil.move("here", "there")
    monkeypatch.chdir("there")
    assert "model_dir=" in cli(*CHECK).err
    ran = cli(*CHECK, "model_dir=.", "tolerance=1e-4")
    assert ran.status == 0 and "same answers in 2 calls, against the recorded outputs" in ran.out
    assert cli("bench", "recording=seen", "model_dir=.", "rounds=1", "duration=0.01").status == 0

    Path("dense.data").unlink()
    models.save(models.dense(seed=1), Path("dense.onnx"), weights="dense.data")
    ran = cli(*CHECK, "model_dir=.", "format=json")
    [answer] = ran.json["answers"]
    assert (ran.status, answer["status"], answer["output"]) == (1, "different", "y")
    assert answer["lowest_cosine"] < 0.9 and answer["equal_argmaxes"] < 1
    assert "Changed since the recording: the model's files and the profile" in ran.err
    assert cli(*CHECK, "model_dir=.", "tolerance=1").status == 0


def test_a_profile_under_which_the_calls_fail_is_an_error(cli, dense):
    record(CALLS)
    ran = cli(*CHECK, "free_dimensions.batch=2")
    assert ran.status == 1 and "dense.onnx failed" in ran.err and "invalid dimensions" in ran.err
    record(CALLS, "overwrite=true", "keep_inputs=false")
    assert cli(*CHECK, "free_dimensions.batch=2").status == 1


def test_without_recorded_outputs_it_compares_with_stock(cli, dense):
    for path in record(CALLS).folder.glob("inputs/*.outputs.npz"):
        path.unlink()
    assert "against stock, since no outputs were kept" in cli(*CHECK).out
    models.save(models.dense(seed=1), Path("next.onnx"))
    assert cli(*CHECK, "models.m.match=dense.onnx", "models.m.replace=next.onnx").status == 1
    models.save(models.dense(seed=1), dense)
    assert "not comparable: it has changed" in cli(*CHECK).out


@pytest.mark.parametrize(
    "code, words, reason",
    [
        ("session('noise.onnx').run(None, {'x': x})", [], "its outputs vary from run to run"),
        (CALLS, ["keep_inputs=false"], "none of its inputs were kept"),
        ("session()", [], "it has no call to replay"),
        (
            "given, b = options(), ort.OrtValue.ortvalue_from_numpy(x[0])\n"
            "given.add_initializer('b', b)\n"
            "ort.InferenceSession('dense.onnx', given).run(None, {'x': x})",
            [],
            "the program's add_initializer cannot be replayed",
        ),
    ],
)
def test_what_is_not_comparable_never_passes(cli, dense, code, words, reason):
    Path("noise.onnx").write_bytes(models.unary("RandomNormalLike"))
    record(code, *words)
    ran = cli(*CHECK)
    assert ran.status == 0 and f"is not comparable: {reason}" in ran.out
    ran = cli(*CHECK, "tolerance=1")
    assert ran.status == 1 and "nothing could be compared" in ran.err


@pytest.mark.parametrize(
    "match, replacement", [("dense.onnx", "gone.onnx"), ("other.onnx", "dense.onnx")]
)
def test_a_replacement_that_is_skipped_is_an_error(cli, dense, match, replacement):
    record(CALLS)
    assert cli(*CHECK, f"models.m.match={match}", f"models.m.replace={replacement}").status == 1


def test_bench_compares_another_model_on_the_recorded_inputs(cli, dense):
    record(CALLS)
    models.save(models.dense(seed=1), Path("next.onnx"))
    Path("next.yaml").write_text("models.m: {match: dense.onnx, replace: next.onnx}")
    words = "bench", "recording=seen", "profiles=[stock,./next.yaml]", "rounds=1", "duration=0.01"
    ran = cli(*words)
    assert ran.status == 1 and "lowest cosine similarity" in ran.err and "argmaxes equal" in ran.err
    Path("next.onnx").unlink()
    assert "cannot apply models.m.replace" in cli(*words).err


def test_inputs_takes_a_recording(cli, dense):
    Path("wide.onnx").write_bytes(models.dense(width=8).SerializeToString())
    record(CALLS + "\nsession('wide.onnx').run(None, {'x': x[:, :8]})")
    models.save(models.dense(seed=1), Path("next.onnx"))
    for inputs in ("seen", "seen/inputs"):
        outputs = cli("model=next.onnx", f"inputs={inputs}", "format=json").json["outputs"]
        assert sorted(each["shape"] for each in outputs.values()) == [[1, 64], [2, 64]]


def test_bench_fails_on_too_few_rounds_and_on_a_misspelt_metric(cli, dense):
    words = "bench", f"model={dense}", "duration=0.01", "rounds=1", "output=r.json"
    assert "Did you mean 'cpu'" in cli(*words, "fail_on=[cpus]").err
    assert "The metrics here are" in cli(*words, "fail_on=[wall]").err
    assert not Path("r.json").exists()
    ran = cli(*words, "fail_on=[cpu]")
    assert ran.status == 1 and "no verdict" in ran.err and "CPU per request" in ran.out
    assert Path("r.json").exists()


def test_record_fails_on_a_finding_and_keeps_the_commands_own_failure(dense):
    def status(code, codes):
        words = "record", "output=seen", "overwrite=true", f"fail_on=[{codes}]"
        done = command(*words, "--", *program(code))
        return done.returncode, done.stderr.splitlines()[-1]

    assert "Did you mean 'no_sessions'" in status("open('ran', 'w')", "no_session")[1]
    assert not Path("ran").exists()
    assert status("pass", "no_sessions") == (1, "fail_on: found no_sessions.")
    assert status("pass", "unused_rule")[0] == 1  # What was not seen does not pass.
    assert status(CALLS, "no_sessions,unused_rule")[0] == 0
    assert status("sys.exit(7)", "no_sessions")[0] == 7


def test_cosines_and_argmaxes():
    scores = np.array([[1, 0], [0.6, 0.8]], "f")
    found = full_difference([scores[:, ::-1]], [scores])
    assert (found.lowest_cosine, found.equal_argmaxes) == (0, 0)
    assert full_difference([scores * 2], [scores])[1:4] == (pytest.approx(1), 2, 2)
    assert full_difference([X[None, None] + 1], [X[None, None]]).equal_argmaxes is None
    assert full_difference([np.arange(4)], [np.arange(4)]).lowest_cosine is None
    assert not full_difference([-scores], [scores]).exceeds(1)
    assert full_difference([scores[:1]], [scores]).exceeds(1)
