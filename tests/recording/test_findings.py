"""Each finding appears where it should, and its remedy makes it go away."""

import os
import shlex
import sys
from pathlib import Path

import pytest

from ortcfg.machine.cpus import cpus_here
from ortcfg.recording.summary import Summary
from tests import models
from tests.processes import command
from tests.recordings import Recorded, record


def after_remedy(finding):
    """Record the program again, with the settings of a remedy."""
    words = shlex.split(finding["remedy"])
    assert words[:2] == ["ortcfg", "run"]
    done = command("record", "output=cured", *words[2:])
    assert done.returncode == 0, done.stderr
    return Recorded(0, done.stdout, done.stderr, Path("cured"))


def test_too_many_threads(dense):
    threads = cpus_here().share().number + 1
    done = record(f"ort.InferenceSession('dense.onnx', options({threads})).run(None, {{'x': x}})")
    assert f"on {threads} threads" in done.findings["too_many_threads"]["message"]
    assert after_remedy(done.findings["too_many_threads"]).findings == {}


@pytest.mark.skipif(cpus_here().share().number < 2, reason="needs two cores")
def test_idle_spinning(tmp_path):
    models.save(models.slow(depth=1), tmp_path / "wide.onnx")
    done = record(
        """
        s = ort.InferenceSession("wide.onnx", options(2))
        for _ in range(25):
            s.run(None, {"x": np.ones((64, 256), np.float32)})
            time.sleep(0.03)
        """
    )
    assert list(done.findings) == ["idle_spinning"]
    assert after_remedy(done.findings["idle_spinning"]).findings == {}


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_workers_that_each_take_all_cores_and_a_copy_of_the_weights(tmp_path):
    models.save(models.dense(width=1600), tmp_path / "large.onnx", weights="large.data")
    done = record(
        f"""
        import multiprocessing
        context = multiprocessing.get_context("fork")
        together = context.Barrier(2, timeout=60)
        def serve():
            s = ort.InferenceSession("large.onnx", options({max(cpus_here().share().number, 2)}))
            for _ in range(2):
                s.run(None, {{"x": np.ones((1, 1600), np.float32)}})
                together.wait()
        workers = [context.Process(target=serve) for _ in range(2)]
        for worker in workers: worker.start()
        for worker in workers: worker.join()
        """
    )
    assert "in each of 2 processes" in done.findings["too_many_threads"]["message"]
    assert "2 sessions in 2 processes" in done.findings["duplicated_weights"]["message"]
    assert after_remedy({"remedy": Summary.of(done.recording).all_remedies}).findings == {}


def test_reopening_is_found_and_a_pool_of_sessions_is_not(dense, tmp_path):
    models.save(models.dense(seed=1), tmp_path / "pooled.onnx")
    done = record(
        """
        pool = [session("pooled.onnx") for _ in range(4)]
        for s in pool:
            s.run(None, {"x": x})
            session().run(None, {"x": x})
        """
    )
    [finding] = done.summary["findings"]
    assert finding["code"] == "reopened" and "opened dense.onnx 4 times" in finding["message"]


def test_a_slow_load_counts_only_if_the_cache_would_help(dense):
    recording = record("session()").recording
    [process] = recording.processes

    def codes(seconds, cpu, **setup):
        process.sessions[0] = process.sessions[0]._replace(seconds=seconds, cpu=cpu)
        process.setups[0] = process.setups[0]._replace(**setup)
        return [finding.code for finding in Summary.of(recording).findings]

    assert codes(2, 2) == ["slow_load"]
    assert "cache.enabled=true" in Summary.of(recording).findings[0].remedy
    assert codes(2, 0.01) == []
    assert codes(2, 2, providers=["CUDAExecutionProvider"]) == []


def test_providers_and_keys_that_the_runtime_ignores(dense):
    done = record(
        """
        given = options(**{
            "session.intra_op.allow_spining": "0",
            "session.disable_prepacking": "true",
            "memory.enable_memory_arena_shrinkage": "cpu:0",
            "session.force_spinning_stop": "1",
            "ep.someprovider.its_own_key": "1",
        })
        ort.InferenceSession("dense.onnx", given, ["CUDAExecutionProvder", "CPUExecutionProvider"])
        """
    )
    codes = [finding["code"] for finding in done.summary["findings"]]
    assert codes == ["provider_missing", *["unknown_key"] * 3]
    provider, misspelt, misread, misplaced = (f["remedy"] for f in done.summary["findings"])
    assert "Did you mean 'CUDAExecutionProvider'" in provider
    assert "Did you mean 'session.intra_op.allow_spinning'" in misspelt
    assert "('session.disable_prepacking', '1')" in misread
    assert "add_run_config_entry" in misplaced


RULES = """
cache.enabled: true
run.memory.enable_memory_arena_shrinkage: "cpu:0"
models:
  mine: {match: {opened_by: __main__}, profile: low_cpu}
  stray: {match: "*_det_*.onnx", profile: low_cpu}
"""
NO_ARENA = """
given = options()
given.enable_cpu_mem_arena = False
ort.InferenceSession("dense.onnx", given).run(None, {"x": x})
"""


def test_with_a_profile_it_shows_what_took_effect_and_check_foresees_it(cli, dense, profiles):
    words = ["--config-dir", profiles(app=RULES), "+profile=app"]
    done = record(NO_ARENA, *words, "session.logid='a b'")
    assert "profile app; rules mine; cache built; skipped run.memory" in done.err
    assert list(done.findings) == ["unused_rule"] and "stray" in done.err
    assert done.recording.manifest.profile_words == [
        *("--config-dir", "conf", "+profile=app", "session.logid='a b'")
    ]

    checked = cli("check", *words, "recording=seen", "format=json")
    found = {problem["key"]: problem["severity"] for problem in checked.json["problems"]}
    assert checked.status == 0
    assert found == {"models.stray": "warning"}
    assert cli("check", *words, "recording=seen", "strict=true").status == 1
    assert cli("check", "+profile=low_cpu", "recording=seen", "strict=true").status == 0
    wrong = cli("check", "+profile=stock", "free_dimensions.bach=2", "recording=seen")
    assert wrong.status == 1 and "for dense.onnx" in wrong.err
    assert "+profile=NAME" in cli("check", "recording=seen").err
    os.remove(dense)
    assert "is gone" in cli("check", *words, "recording=seen").err
