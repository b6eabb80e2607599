"""Sessions and outputs that a forked child inherits."""

import textwrap

import numpy as np
import pytest

from tests import models
from tests.loops import counter
from tests.processes import python

_HELPERS = """
import shutil, signal, traceback, warnings
warnings.simplefilter("ignore", DeprecationWarning)  # Python warns of a fork among threads.
ONE, THREE = ({"session.intra_op_num_threads": count} for count in (1, 3))
def in_child(action):
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0
        return
    signal.alarm(30)
    try:
        action()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
def y(session):
    return session.run(None, {"x": x})[0]
def keep_busy(action):
    def loop():
        while True: action()
    for _ in range(2): threading.Thread(target=loop, daemon=True).start()
"""


def forking(code):
    python(_HELPERS + textwrap.dedent(code))


@pytest.fixture
def two_models(tmp_path):
    """Folders a and b, each with a model that holds its weights and one that does not."""
    for seed, name in enumerate("ab"):
        models.save(models.dense(seed), tmp_path / name / "whole.onnx")
        models.save(models.dense(seed), tmp_path / name / "split.onnx", weights="weights.bin")


def test_a_child_gets_threads_of_its_own_at_first_use(dense):
    forking(f"""
        import asyncio
        session = ortcfg.Session({str(dense)!r}, THREE)
        run, expected = session.run, session.run(None, {{"x": x}}, timeout=600)[0]
        def use():
            session.get_inputs()
            assert threads() == 1
            assert (run(None, {{"x": x}})[0] == expected).all() and threads() == 3
        def use_here_and_below():
            in_child(use), use(), in_child(use)
        def use_from_a_task():
            assert (asyncio.run(session.arun(None, {{"x": x}}))[0] == expected).all()
        def close_first():
            session.close()
            assert "closed" in failure(y, session) and threads() == 1
        for action in (use_here_and_below, use_from_a_task, close_first):
            in_child(action)
        session.close()
        in_child(close_first)
    """)


def test_a_child_has_deadlines_of_its_own(tmp_path):
    (tmp_path / "m.onnx").write_bytes(counter())
    forking("""
        session = ortcfg.Session("m.onnx", THREE)
        def time_out():
            feed = {"steps": 10**12, "start": [0], "step": [1]}
            assert "RunTimeoutError" in failure(lambda: session.run(None, feed, timeout=0.1))
        time_out()
        in_child(time_out)
    """)


@pytest.mark.parametrize(
    "change",
    [
        "os.chdir('../b')",
        "[os.replace(f'../b/{name}', name) for name in os.listdir('../b')]",
        "os.replace('../b/weights.bin', 'weights.bin')",
        "os.rename('../a', '../old'); os.rename('../b', '../a')",
        "shutil.rmtree('../a'); shutil.rmtree(os.environ['ORTCFG_CACHE_DIR'])",
    ],
)
def test_a_child_gets_the_parents_model(two_models, change):
    forking(f"""
        os.chdir("a")
        sessions = [
            ortcfg.Session(model, THREE | cache)
            for model in ("whole.onnx", "split.onnx", open("whole.onnx", "rb").read())
            for cache in ({{}}, {{"cache.enabled": True}})
        ]
        if ortcfg.backends.capi.library.runtime().minor >= 22:
            folder = {{"session.model_external_initializers_file_folder_path": "."}}
            sessions.append(ortcfg.Session(open("split.onnx", "rb").read(), THREE | folder))
        expected = y(sessions[0])
        {change}
        def use():
            for session in sessions:
                np.testing.assert_allclose(y(session), expected, atol=1e-4)
        in_child(use)
    """)


@pytest.mark.parametrize("model, file", [("whole.onnx",) * 2, ("split.onnx", "weights.bin")])
def test_a_file_that_was_overwritten_is_an_error_unless_it_is_cached(two_models, model, file):
    forking(f"""
        plain = ortcfg.Session("a/{model}", THREE)
        cached = ortcfg.Session("a/{model}", THREE | {{"cache.enabled": True}})
        expected, before = y(cached), os.stat("a/{file}")
        shutil.copyfile("b/{file}", "a/{file}")
        os.utime("a/{file}", ns=(before.st_atime_ns, before.st_mtime_ns))
        def use():
            assert "{file}' has changed" in failure(y, plain)
            # The oldest runtimes cannot save every model that has external weights.
            if ortcfg.describe(cached)["cache"] == "built" or "{model}" == "whole.onnx":
                assert (y(cached) == expected).all()
        in_child(use)
    """)


def test_past_the_limits_a_child_gets_the_model_or_an_error(two_models):
    forking("""
        from ortcfg.session import held_files, reopening
        def descriptors(): return len(os.listdir("/proc/self/fd"))
        ortcfg.Session("a/split.onnx", THREE).close()
        before = descriptors()
        with ortcfg.Session("a/split.onnx", THREE) as closed:
            assert descriptors() > before
        assert descriptors() == before
        held_files.MOST_HELD_OPEN = reopening.LARGEST_SEARCHED = 0
        whole, split = (ortcfg.Session(f"a/{name}.onnx", THREE) for name in ("whole", "split"))
        def use():
            y(whole)
            assert "external weights" in failure(y, split)
        in_child(use)
        os.replace("b/whole.onnx", "a/whole.onnx")
        in_child(lambda: failure(y, whole))
    """)


def test_a_child_does_not_save_the_model_again(dense):
    forking(f"""
        saving = {{"session.optimized_model_filepath": "saved.onnx"}}
        session = ortcfg.Session({str(dense)!r}, THREE | saving)
        os.remove("saved.onnx")
        in_child(lambda: y(session))
        assert not os.path.exists("saved.onnx")
    """)


@pytest.mark.parametrize("settings", [{}, {"env.arena.extend_strategy": "same_as_requested"}])
def test_nothing_hangs_on_an_arena_that_was_busy(dense, settings):
    np.save("expected.npy", models.dense_result())
    forking(f"""
        def opened(): return ortcfg.Session({str(dense)!r}, ONE | {settings})
        busy, idle, expected = opened(), opened(), np.load("expected.npy")
        kept = [y(busy), y(idle)]
        keep_busy(lambda: y(busy))
        def use():
            kept.clear()
            for session in (idle, busy, opened()):
                assert np.allclose(y(session), expected, atol=1e-4)
                session.close()
        for _ in range(80):
            in_child(use)
    """)


def test_a_session_that_was_closed_during_its_run_still_counts_as_busy(dense, tmp_path):
    (tmp_path / "loop.onnx").write_bytes(counter())
    forking(f"""
        shared = ONE | {{"env.arena.extend_strategy": "same_as_requested"}}
        busy, idle = (ortcfg.Session(model, shared) for model in ("loop.onnx", {str(dense)!r}))
        inherited, feed = idle._native, {{"steps": 10**12, "start": [0], "step": [1]}}
        def use(is_new):
            y(idle)
            assert (idle._native is not inherited) == is_new
        in_child(lambda: use(is_new=False))
        threading.Thread(target=busy.run, args=(None, feed), daemon=True).start()
        while not busy._native.runner.is_running(): time.sleep(0.001)
        busy.close()
        del busy
        for _ in range(20):
            in_child(lambda: use(is_new=True))
    """)


def test_a_child_can_drop_a_session_that_only_a_lost_thread_held(dense):
    forking(f"""
        local, opened = threading.local(), threading.Event()
        def hold():
            local.session = ortcfg.Session({str(dense)!r}, THREE)
            local.output = y(local.session)
            opened.set()
            time.sleep(600)
        threading.Thread(target=hold, daemon=True).start()
        opened.wait()
        time.sleep(0.3)  # The hang needs workers that are asleep.
        in_child(lambda: None)
    """)
