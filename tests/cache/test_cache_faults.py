"""The cache under faults: never a wrong model, and never worse than no cache."""

import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

import ortcfg
from ortcfg.backends.capi.library import runtime
from ortcfg.cache import building, digests
from ortcfg.errors import OrtError
from ortcfg.session.opening import NativeBackEnd
from ortcfg.support.dependencies import state_of
from ortcfg.support.file_changes import keeps_true_change_time, later_writes_will_show
from ortcfg.support.kernel_files import Mount
from tests import models
from tests.cache.test_cache import assert_right, checking, drafts, entries, root
from tests.models import X, dense_result
from tests.processes import environ, needs_runtime, python, script

# Two workers open look-alike models through one cache. Each open runs in a child of its own, and
# meets one fault at a drawn line of the cache's code, or between the runtime's loads.
_WORKER = """
import logging, random, shutil, signal, traceback
from pathlib import Path
from tests.models import dense_result
logging.disable()
draw, cache = random.Random(sys.argv[1]), Path(os.environ["ORTCFG_CACHE_DIR"])
open_session = getattr(ortcfg, sys.argv[2])
profile = ortcfg.Profile({"session.intra_op_num_threads": 1, "cache.enabled": True})
open_session("0.onnx", profile=profile)
import psutil  # Each child would import it anew.

def files(pattern="*"):
    return sorted(path for path in cache.rglob(pattern) if path.is_file())

def rewrite(path, change):
    # A new file takes the name: writing into one that a session has mapped is beyond any guard.
    content = change(bytearray(path.read_bytes()))
    spare = Path(f"spare-{os.getpid()}")
    spare.write_bytes(content)
    spare.replace(path)

def flip(content):
    content[draw.randrange(len(content))] ^= 1 << draw.randrange(8)
    return content

def finished_files():
    return [path for path in files() if "drafts" not in path.parts]

def swap():
    name = draw.choice(["model.onnx", "weights.bin", "manifest"])
    first, second = draw.sample([path for path in finished_files() if path.name == name], 2)
    rewrite(first, lambda _: second.read_bytes())

FAULTS = [
    lambda: os.kill(os.getpid(), signal.SIGKILL),
    lambda: shutil.rmtree(cache, ignore_errors=True),
    lambda: shutil.rmtree(draw.choice(files()).parent),
    lambda: draw.choice(files()).unlink(),
    lambda: rewrite(draw.choice(finished_files()), flip),
    lambda: rewrite(draw.choice(finished_files()), lambda content: content[: len(content) // 2]),
    swap,
]

def open_with_a_fault(seed, fault, at):
    seen = set()
    def trace(frame, event, argument):
        place = frame.f_code.co_filename, frame.f_lineno
        if "/cache/" not in place[0] and not place[0].endswith(("applying.py", "verifying.py")):
            return None
        if event == "line" and place not in seen:
            seen.add(place)
            if len(seen) == at:
                try: fault()
                except (OSError, IndexError, ValueError): pass  # There was nothing to harm.
        return trace
    sys.settrace(trace)
    session = open_session(f"{seed}.onnx", profile=profile)
    sys.settrace(None)
    assert np.allclose(session.run(None, {"x": x})[0], dense_result(seed=seed), atol=1e-4)
    assert session.get_modelmeta().graph_name == f"model {seed}"

steps = list(range(1, 220))
draw.shuffle(steps)
for at in steps:
    seed, fault, child_seed = draw.randrange(3), draw.choice(FAULTS), draw.random()
    if draw.random() < 0.4:
        shutil.rmtree(cache / "ortcfg-cache/models", ignore_errors=True)
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status == 0 or (status == -9 and fault is FAULTS[0]), (at, status)
        continue
    try:
        draw.seed(child_seed)
        open_with_a_fault(seed, fault, at)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
"""


@pytest.mark.slow
def test_damage_deletion_and_death_at_every_step(tmp_path):
    for seed in range(3):
        built = models.dense(seed)
        built.graph.name = f"model {seed}"
        models.save(built, tmp_path / f"{seed}.onnx", f"{seed}.bin" if seed else None)
    workers = [
        subprocess.Popen([*script(_WORKER), str(n), name], env=environ(), stderr=subprocess.PIPE)
        for n, name in enumerate(["Session", "InferenceSession"])
    ]
    for worker in workers:
        said = worker.communicate(timeout=600)[1].decode()
        assert worker.returncode == 0, said[-3000:]
    for seed in range(3):
        assert_right(f"{seed}.onnx", seed)


def test_every_byte_of_a_manifest_is_checked(dense):
    expected = assert_right(dense).get_outputs()
    manifest = entries()[0] / "manifest"
    whole, draw = manifest.read_bytes(), random.Random(0)
    for at in draw.sample(range(len(whole)), 25):
        manifest.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        session = assert_right(dense)
        assert (session.get_outputs(), ortcfg.describe(session)["cache"]) == (expected, "built")


@pytest.mark.parametrize("in_memory", [False, True])
def test_weights_edited_through_a_mapping_are_seen(tmp_path, in_memory, request):
    folder = tmp_path
    if in_memory:
        folder = Path("/dev/shm", f"ortcfg-test-{os.getpid()}")
        request.addfinalizer(lambda: shutil.rmtree(folder))
    path = models.save(models.dense(), folder / "m.onnx", weights="w.bin")
    weights = np.memmap(folder / "w.bin", np.float32, "r+")
    for factor in (2, 4, 8):
        weights *= 2
        [y] = ortcfg.Session(path, "fast_start").run(None, {"x": X})
        np.testing.assert_allclose(y, dense_result() * factor, rtol=1e-4, atol=1e-4)
    assert not (in_memory and later_writes_will_show({str(path): state_of(path)}))


@pytest.mark.parametrize(
    "kind, options, device, inode, changed, expected",
    [
        ("ext4", [], 1, 5, 123, True),
        ("ext4", [], 1, 5, 10**9, False),
        ("squashfs", [], 1, 5, 123, False),
        ("fuse.squashfuse", [], 1, 5, 123, False),
        ("nfs4", [], 1, 5, 123, False),
        ("overlay", ["upperdir=/up"], 1, 5, 123, True),
        ("overlay", [], 1, 5, 123, False),
        ("overlay", ["upperdir=/up"], 2, 5, 123, False),
        ("overlay", ["upperdir=/up"], 1, 2**62 + 5, 123, False),
    ],
)
def test_which_file_systems_vouch_for_a_file(kind, options, device, inode, changed, expected):
    mount = Mount(*[""] * len(Mount._fields))._replace(kind=kind, device="0:1", options=options)
    assert keeps_true_change_time(mount, (os.makedev(0, device), inode, 0, 0, changed)) == expected


def test_a_model_that_is_swapped_and_swapped_back_during_its_build(dense, monkeypatch):
    original, real = dense.read_bytes(), NativeBackEnd.start_trial

    def swapping(self, plan, facts):
        dense.write_bytes(models.dense(1).SerializeToString())
        try:
            return real(self, plan, facts)
        finally:
            dense.write_bytes(original)

    with monkeypatch.context() as during:
        during.setattr(NativeBackEnd, "start_trial", swapping)
        assert "changed" in ortcfg.describe(assert_right(dense))["skipped"]["cache.enabled"]
    assert ortcfg.describe(assert_right(dense))["cache"] == "built"


def test_a_model_that_is_cut_short_while_it_is_read_kills_nothing(dense):
    python(f"""
        from ortcfg.model.source import Model
        with Model.of({str(dense)!r}).content() as content:
            os.truncate({str(dense)!r}, 0)
            assert content[9000:9004] == b"" and not any(content.ends_of(b"absent"))
    """)


def test_a_paused_builder_holds_up_nobody(dense, tmp_path, monkeypatch):
    pausing = """
        import signal
        from ortcfg.cache.entries import Entries
        def publish(*arguments, real=Entries.publish):
            os.kill(os.getpid(), signal.SIGSTOP)
            real(*arguments)
        Entries.publish = publish
    """
    with subprocess.Popen(script(pausing + checking(dense)), env=environ()) as paused:
        try:
            assert os.WIFSTOPPED(os.waitpid(paused.pid, os.WUNTRACED)[1]) and drafts()
            monkeypatch.setattr(building, "_BASE_PATIENCE", 10**6)
            other = models.save(models.dense(1), tmp_path / "other.onnx")
            for session in (assert_right(other, 1), assert_right(dense)):
                assert ortcfg.describe(session)["cache"] == "built"
        finally:
            paused.send_signal(signal.SIGCONT)
    assert (paused.returncode, len(entries()), drafts()) == (0, 2, [])


@pytest.fixture
def trial_loads(monkeypatch):
    plans, real = [], NativeBackEnd.start_trial
    monkeypatch.setattr(
        NativeBackEnd,
        "start_trial",
        lambda self, plan, facts: plans.append(plan) or real(self, plan, facts),
    )
    return plans


def test_a_model_that_cannot_be_cached_is_tried_once_a_day(trial_loads, monkeypatch, cli):
    model = Path(onnx.__path__[0], "backend/test/data/light/light_squeezenet.onnx")

    def is_tried():
        trial_loads.clear()
        assert ortcfg.describe(ortcfg.Session(model, "fast_start"))["skipped"]["cache.enabled"]
        return bool(trial_loads)

    assert is_tried() and not is_tried()
    cli("cache", "clear")
    assert is_tried() and not is_tried()
    tomorrow = time.time() + building._RETRY_AFTER
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert is_tried()


@needs_runtime(21)
def test_a_plainer_form_is_tried_before_giving_up(dense, monkeypatch):
    real = NativeBackEnd.start_trial

    def without_prepacking(self, plan, facts):
        if plan.settings.get("session.save_external_prepacked_constant_initializers"):
            raise OrtError(1, "cannot save these")
        return real(self, plan, facts)

    monkeypatch.setattr(NativeBackEnd, "start_trial", without_prepacking)
    assert [ortcfg.describe(assert_right(dense))["cache"] for _ in range(2)] == ["built", "hit"]


def test_a_full_disk_is_not_held_against_the_model(dense):
    python(f"""
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        assert ortcfg.describe(ortcfg.Session({str(dense)!r}, "fast_start"))["cache"] == "skipped"
    """)
    assert ortcfg.describe(assert_right(dense))["cache"] == "built"


@pytest.mark.skipif(runtime().minor < 21, reason="it cannot save small external weights")
def test_many_weight_files_need_one_record(tmp_path, monkeypatch):
    if not later_writes_will_show({str(tmp_path): state_of(tmp_path)}):
        pytest.skip("files here are hashed at every load")
    weights = {f"w{n}": np.full(300, n, "f") for n in range(60)}
    ports = [[models.tensor(name, models.FLOAT, [300])] for name in "xy"]
    built = models.model([models.node("Sum", ["x", *weights], ["y"])], *ports, weights)
    onnx.save(built, "m.onnx", save_as_external_data=True, all_tensors_to_one_file=False)
    ortcfg.Session("m.onnx", {"cache.enabled": True})
    assert len(list(root().glob("records/*/*"))) < 10
    with monkeypatch.context() as warm:
        warm.setattr(digests, "_hash", None)
        assert ortcfg.describe(ortcfg.Session("m.onnx", {"cache.enabled": True}))["cache"] == "hit"
    np.zeros(300, "f").tofile("w59")
    [y] = ortcfg.Session("m.onnx", {"cache.enabled": True}).run(None, {"x": np.zeros(300, "f")})
    assert y[0] == sum(range(59))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_a_copy_that_root_filled_serves_another_user():
    python("""
        import logging, shutil, tempfile, psutil, resource
        from pathlib import Path
        from tests.models import dense, dense_result, save
        os.umask(0o002)
        profile = ortcfg.load_profile("fast_start")
        with tempfile.TemporaryDirectory(dir="/tmp") as image:
            os.chmod(image, 0o755)
            model = save(dense(), Path(image, "model.onnx"))
            other = save(dense(1), Path(image, "other.onnx"))
            ortcfg.Session(model, profile)
            shutil.copytree(os.environ["ORTCFG_CACHE_DIR"], image + "/cache")
            for top_folder in ("/cache", "/cache/ortcfg-cache"):
                os.chmod(image + top_folder, 0o755)
            os.environ["ORTCFG_CACHE_DIR"] = image + "/cache"
            def as_another_user(model, seed, state):
                if not (child := os.fork()):
                    os.setuid(65534)
                    session = ortcfg.Session(model, profile)
                    [y] = session.run(None, {"x": x})
                    right = np.allclose(y, dense_result(seed=seed), atol=1e-4)
                    os._exit(0 if right and ortcfg.describe(session)["cache"] == state else 1)
                assert os.waitpid(child, 0)[1] == 0, (model, state)
            as_another_user(model, 0, "hit")
            as_another_user(other, 1, "skipped")
            os.chown(image + "/cache/ortcfg-cache", 12345, -1)
            as_another_user(model, 0, "skipped")
            os.chown(image + "/cache/ortcfg-cache", 0, -1)
            with open(next(Path(image).rglob("weights.bin")), "r+b") as weights:
                weights.write(b"damage")
            as_another_user(model, 0, "skipped")
    """)


def test_a_source_whose_weights_file_has_the_name_of_ours(tmp_path):
    built = models.dense()
    large, small = list(built.graph.initializer)
    built.graph.ClearField("initializer")
    built.graph.initializer.extend([small, large])  # The small one now lies inside either file.
    path = models.save(built, tmp_path / "m.onnx", weights="weights.bin")
    assert_right(path), assert_right(path)
