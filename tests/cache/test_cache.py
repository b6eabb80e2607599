import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

import ortcfg
from ortcfg.backends import mappings
from ortcfg.backends.capi.library import runtime
from ortcfg.cache import digests
from ortcfg.machine import processor
from ortcfg.model.source import Model
from tests import models
from tests.models import X, dense_result
from tests.processes import environ, needs_runtime, python, run, script


def root():
    return Path(os.environ["ORTCFG_CACHE_DIR"], "ortcfg-cache")


def entries():
    return sorted(root().glob("models/*"))


def drafts():
    return list(root().glob("drafts/*"))


def assert_right(model, seed=0, **settings):
    session = ortcfg.Session(model, {"cache.enabled": True, **settings})
    [y] = session.run(None, {"x": X})
    np.testing.assert_allclose(y, dense_result(seed=seed), rtol=1e-4, atol=1e-5)
    return session


def checking(model):
    return f"""
        from tests.models import dense_result
        [y] = ortcfg.Session({str(model)!r}, "fast_start").run(None, {{"x": x}})
        assert np.allclose(y, dense_result(), atol=1e-4)
    """


def test_a_cached_session_is_the_same_session_with_mapped_weights(tmp_path):
    built = models.dense()
    built.graph.input.append(models.tensor("b", models.FLOAT, [64]))
    built.doc_string, built.producer_name = "Described.", "maker"
    path = models.save(built, tmp_path / "m.onnx")
    plain = ortcfg.Session(path)
    for cached in (assert_right(path), assert_right(path)):
        for getter in "get_inputs get_outputs get_overridable_initializers get_modelmeta".split():
            assert getattr(cached, getter)() == getattr(plain, getter)()
        feed = {"x": X, "b": np.ones(64, np.float32)}
        np.testing.assert_array_equal(cached.run(None, feed), plain.run(None, feed))
    [entry] = entries()
    assert runtime().minor < 21 or str(entry) in Path("/proc/self/maps").read_text()
    assert root().stat().st_mode & 0o777 == 0o700


def test_a_warm_load_reads_neither_the_model_nor_the_entry_for_its_key(dense, monkeypatch):
    assert_right(dense)
    monkeypatch.setattr(digests, "_hash", None)
    monkeypatch.setattr(Model, "weight_file_names", None)
    assert_right(dense)


@pytest.mark.parametrize("replaced", ["m.onnx", "w.bin"])
def test_a_replacement_of_the_same_size_and_time_is_noticed(tmp_path, replaced):
    weights = "w.bin" if replaced == "w.bin" else None
    models.save(models.dense(1), tmp_path / "new/m.onnx", weights)
    path = models.save(models.dense(0), tmp_path / "m.onnx", weights)
    assert_right(path)
    before = os.stat(replaced)
    shutil.copyfile(f"new/{replaced}", replaced)
    os.utime(replaced, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert os.stat(replaced).st_size == before.st_size
    assert_right(path, seed=1)


def test_what_shapes_the_graph_gets_its_own_entry(dense, monkeypatch):
    assert_right(dense)
    assert_right(dense, session={"intra_op_num_threads": 1})
    assert_right(dense.read_bytes(), **{"cache.models_from_bytes": True})
    assert len(entries()) == 1
    assert_right(dense, session={"graph_optimization_level": "basic"})
    assert assert_right(dense, free_dimensions={"batch": 2}).get_inputs()[0].shape == [2, 64]
    monkeypatch.setattr(processor, "features", lambda: ["another"])
    assert_right(dense)
    monkeypatch.setattr(runtime(), "version", runtime().version + "1")
    assert_right(dense)
    assert len(entries()) == 5


def test_eight_cold_processes_leave_one_entry(dense):
    started = [
        subprocess.Popen(script(checking(dense)), env=environ(), stderr=subprocess.PIPE)
        for _ in range(8)
    ]
    assert [(p.communicate(timeout=120)[1], p.returncode) for p in started] == [(b"", 0)] * 8
    assert len(entries()) == 1
    assert not drafts()


def test_a_kill_during_writing(dense):
    dying = """
        from ortcfg.cache.entries import Entries
        Entries.publish = lambda *arguments: os.kill(os.getpid(), 9)
    """
    assert run(*script(dying + checking(dense))).returncode == -9
    assert entries() == [] and drafts()
    assert_right(dense)
    assert len(entries()) == 1 and not drafts()


@pytest.mark.parametrize("name", ["model.onnx", "weights.bin", "manifest"])
@pytest.mark.parametrize("harm", ["truncate", "remove", "zero"])
def test_a_damaged_entry_is_rebuilt(dense, name, harm, caplog):
    assert_right(dense).close()
    file = entries()[0] / name
    size = file.stat().st_size
    if harm == "remove":
        file.unlink()
    else:
        file.write_bytes(file.read_bytes()[: size // 2] if harm == "truncate" else bytes(size))
    assert_right(dense)
    assert file.stat().st_size == size and not caplog.records


def test_a_full_disk(dense):
    full = """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
    """
    done = run(*script(full + checking(dense)))
    assert done.returncode == 0 and "without the cache" in done.stderr
    assert entries() == []


def test_a_folder_that_cannot_be_written(dense, caplog):
    assert_right(dense, **{"cache.dir": "/proc/self/none"})
    assert "without the cache" in caplog.text


def test_a_folder_that_others_can_write_is_not_trusted(dense, caplog):
    assert_right(dense)
    root().chmod(0o777)
    assert_right(dense)
    assert "another user can write" in caplog.text


def test_eviction_keeps_the_bound_and_breaks_no_session(tmp_path):
    paths = [models.save(models.dense(seed), tmp_path / f"{seed}.onnx") for seed in range(4)]
    first = assert_right(paths[0])
    [oldest] = entries()
    bound = int(2.5 * sum(file.stat().st_size for file in oldest.iterdir()))
    for seed in (1, 2, 3):
        assert_right(paths[seed], seed, **{"cache.max_size": bound})
    assert len(entries()) == 2 and not oldest.exists()
    np.testing.assert_allclose(first.run(None, {"x": X})[0], dense_result(), atol=1e-4)


def test_listing_and_clearing_touch_only_our_files(dense, cli):
    assert_right(dense)
    others = [root().parent / "notes.txt", root() / "models" / "notes.txt"]
    for other in others:
        other.write_text("mine")
    assert [entry["model"] for entry in cli("cache", "format=json").json["entries"]] == [str(dense)]
    assert str(dense) in cli("cache").out
    assert "Removed 1 model(s)" in cli("cache", "clear").out
    assert cli("cache", "format=json").json["entries"] == []
    assert all(other.exists() for other in others)


def test_a_warm_start_imports_nothing_heavy(dense):
    python(checking(dense))
    python(f"""
        ortcfg.Session({str(dense)!r}, "fast_start")
        assert not {{"hydra", "yaml", "filelock", "logging", "shutil"}} & sys.modules.keys()
    """)


@pytest.mark.parametrize("name", ["Session", "InferenceSession"])
def test_a_model_that_is_given_as_bytes_reaches_the_disk_only_on_request(dense, name):
    content, open_session = dense.read_bytes(), getattr(ortcfg, name)
    weights = models.dense().graph.initializer[0].raw_data[:64]
    assert ortcfg.describe(open_session(content, profile="low_memory"))["cache"] == "skipped"
    assert not [
        file for file in root().rglob("*") if file.is_file() and weights in file.read_bytes()
    ]
    open_session(content, profile={"cache": {"enabled": True, "models_from_bytes": True}})
    [entry] = entries()
    assert entry.stat().st_mode & 0o077 == 0


@pytest.mark.skipif(runtime().minor < 21, reason="it cannot save small external weights")
def test_no_entry_is_more_readable_than_its_source(request):
    folder = Path(tempfile.mkdtemp(dir="/tmp"))  # Others may enter all the folders above it.
    request.addfinalizer(lambda: shutil.rmtree(folder))
    path = models.save(models.dense(), folder / "m.onnx", weights="w.bin")
    open_modes = {folder: 0o755, path: 0o644, folder / "w.bin": 0o644}
    for private in [folder, None, path, None, folder / "w.bin"]:
        for file, mode in open_modes.items():
            file.chmod(mode & 0o700 if file == private else mode)
        assert_right(path)
        [entry] = entries()
        assert entry.stat().st_mode & 0o777 == (0o700 if private else 0o755), private


@needs_runtime(21)
def test_only_large_weights_take_a_mapping_each(tmp_path):
    weights = {f"w{n}": np.full(2000, n, "f") for n in range(40)}
    ports = [[models.tensor(name, models.FLOAT, [2000])] for name in "xy"]
    built = models.model([models.node("Sum", ["x", *weights], ["y"])], *ports, weights)
    session = ortcfg.Session(models.save(built, tmp_path / "m.onnx"), "fast_start")
    assert ortcfg.describe(session)["cache"] == "built"
    assert str(root()) not in Path("/proc/self/maps").read_text()


@needs_runtime(21)
def test_the_cache_leaves_half_of_the_mappings_to_the_program(dense, monkeypatch):
    assert_right(dense)
    in_use = len(Path("/proc/self/maps").read_text().splitlines())
    monkeypatch.setattr(mappings, "read_words", lambda path: [str(in_use)])
    assert "vm.max_map_count" in ortcfg.describe(assert_right(dense))["skipped"]["cache.enabled"]
