"""`record` of a program that calls the C library."""

import hashlib
import json
import random
from pathlib import Path

import numpy as np
import pytest

import ortcfg
from ortcfg.backends.capi.library import runtime
from ortcfg.recording.checking import recorded_models
from ortcfg.recording.kept_calls import read_sample, sample_files
from ortcfg.recording.summary import Summary
from tests import models
from tests.c_programs import compile_program, needs_preload, under
from tests.recordings import Recorded, size_of

pytestmark = needs_preload


def record(code, *words):
    done = under("record", "output=seen", *words, "--", compile_program(code))
    assert done.returncode == 0, done.stdout + done.stderr
    return Recorded(done.returncode, done.stdout, done.stderr, Path("seen"))


def unseal(done):
    """Leave the recording as it is when `record` has been killed."""
    manifest = done.folder / "recording.json"
    unsealed = dict.fromkeys(["journals", "model_files", "hashes", "c_setups"])
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | unsealed))


def test_sessions_calls_inputs_and_findings(dense, cli):
    Path('d"é\udcff.onnx').write_bytes(models.dense(1).SerializeToString())
    done = record(r"""
        OrtSessionOptions *options = start();
        check(ort.SetIntraOpNumThreads(options, 1));
        check(ort.AddSessionConfigEntry(options, "session.intra_op.alow_spinning", "0"));
        OrtSession *session = open_path("d\"é\xff.onnx", options);
        for (int call = 0; call < 10; call++) compute(session, NULL);
        compute(open_bytes("dense.onnx", options), NULL);""")
    by_bytes, by_path = sorted(done.summary["models"], key=lambda model: model["calls"])
    assert by_path["model"].endswith('/d"é\udcff.onnx') and by_path["opened_by"] == "program"
    assert (by_path["api"], by_path["runtime"]) == ("c", runtime().version)
    assert by_path["shapes"] == [{"inputs": {"x": [2, 64]}, "calls": 10}]
    assert by_path["own_settings"]["session.intra_op_num_threads"] == 1
    assert by_bytes["sha256"] == hashlib.sha256(dense.read_bytes()).hexdigest()
    assert "allow_spinning" in done.findings["unknown_key"]["remedy"]

    files = sample_files(done.recording)
    assert sorted(map(len, files.values())) == [1, 2]
    for signature in done.recording.processes[0].signatures:
        inputs = read_sample(done.folder, files[signature.key][0], signature)
        np.testing.assert_allclose(inputs["x"], models.SEVENTHS, rtol=1e-6)
    assert len(recorded_models(done.recording)) == 2


@pytest.mark.xdist_group("measuring")
def test_a_replay_says_when_its_runtime_is_another(dense, cli, monkeypatch):
    record('OrtSession *session = open_path("dense.onnx", start()); show(session);')
    assert cli("trace", "recording=seen", "duration=0.01").status == 0
    words = "bench", "recording=seen", "+profile=low_cpu", "rounds=1", "duration=0.01"
    monkeypatch.setattr(runtime(), "version", "1.99.0")
    ran = cli(*words, "format=json")
    assert ran.status == 0 and any("replay uses 1.99.0" in note for note in ran.json["notes"])


def test_weights_that_are_replaced_before_the_end_are_noticed(tmp_path):
    models.save(models.dense(), tmp_path / "m.onnx", weights="w.bin")
    done = record('show(open_path("m.onnx", start())); system("cp w.bin new; mv new w.bin");')
    with pytest.raises(ortcfg.FileError, match="w.bin' has changed"):
        recorded_models(done.recording)


def test_with_a_profile_a_fork_and_a_failure(dense):
    code = """
        OrtSession *session = open_path("dense.onnx", start());
        const OrtValue *input = new_input(1);
        OrtValue *output = NULL;
        ort.Run(session, NULL, OUTPUTS, &input, 1, OUTPUTS, 1, &output);
        if (fork()) wait(NULL);
        compute(session, NULL);"""
    done = record(code, "+profile=low_cpu")
    [model] = done.summary["models"]
    found = [model[name] for name in "profile sessions processes calls failed_calls".split()]
    assert found == ["low_cpu", 1, 2, 3, 1] and len(sample_files(done.recording)) == 1


def test_max_size_holds_and_every_call_is_counted(dense):
    code = """
        OrtSessionOptions *options = start();
        check(ort.SetIntraOpNumThreads(options, 1));
        OrtSession *session = open_path("dense.onnx", options);
        for (int call = 0; call < 20000; call++) compute(session, NULL);"""
    done = record(code, "max_size=1MiB", "keep_inputs=false")
    assert done.summary["models"][0]["calls"] == 20000 and "only counted" in done.err
    assert size_of(done.folder) <= 2**20 and not sample_files(done.recording)


def test_a_recording_opens_even_if_record_was_killed(dense):
    done = record('show(open_bytes("dense.onnx", start()));')
    unseal(done)
    [(setup, model, _)] = recorded_models(done.recording)
    assert setup.api == "c" and model.source == dense.read_bytes()


def test_no_damage_to_a_setup_gives_another_error_than_ours(dense):
    done = record("""
        OrtSessionOptions *options = start();
        check(ort.AddSessionConfigEntry(options, "a", "1"));
        check(ort.AddFreeDimensionOverrideByName(options, "batch", 2));
        show(open_bytes("dense.onnx", options));""")
    unseal(done)
    [journal] = done.folder.glob("processes/*.jsonl")
    first, setup, *others = journal.read_text().splitlines()
    draw, refused = random.Random(0), 0
    names = (
        "AddSessionConfigEntry AddFreeDimensionOverrideByName EnableProfiling SetIntraOpNumThreads"
    )
    words = [*names.split(), "RegisterCustomOpsLibrary_V2", "1", "", "../x", "\0"]
    for _ in range(200):
        event = json.loads(setup)
        lists = [draw.choices(words, k=draw.randrange(4))]
        field = draw.choice(["calls", "calls", "callers", "provider_libraries", "name", "path"])
        event["c_setup"][field] = draw.choice(words) if field in ("name", "path") else lists
        journal.write_text("\n".join([first, json.dumps(event), *others, ""]))
        try:
            Summary.of(done.recording).to_dict()
        except ortcfg.FileError:
            refused += 1
    assert 0 < refused < 200
