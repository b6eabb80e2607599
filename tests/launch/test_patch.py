"""`ortcfg.patch`: what it reaches, and that it leaves no trace."""

import copy
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest
from onnxruntime import InferenceSession

import ortcfg
from ortcfg.backends.official import opening
from tests.models import X, dense_result
from tests.processes import python


def profile_of(session):
    try:
        return ortcfg.describe(session)["profile"]
    except ortcfg.ArgumentError:
        return None


class Picklable(InferenceSession):
    """As insightface's sessions are."""

    def __getstate__(self):
        return self._model_path

    def __setstate__(self, path):
        self.__init__(path)


def test_it_reaches_imported_names_and_subclasses(dense):
    with ortcfg.patch("low_cpu"):
        sessions = [InferenceSession(dense), onnxruntime.InferenceSession(dense), Picklable(dense)]
        sessions.append(pickle.loads(pickle.dumps(sessions[-1])))
    assert [type(session) for session in sessions] == [InferenceSession] * 2 + [Picklable] * 2
    assert all(session.get_session_options().intra_op_num_threads == 1 for session in sessions)
    assert profile_of(InferenceSession(dense)) is None


def test_patches_nest_and_end_in_any_order(dense):
    outer, inner = ortcfg.patch("low_cpu"), ortcfg.patch("latency")
    assert profile_of(InferenceSession(dense)) == "latency"
    with ortcfg.patch("throughput"):
        assert profile_of(InferenceSession(dense)) == "throughput"
    outer.undo(), outer.undo()
    assert profile_of(InferenceSession(dense)) == "latency"
    assert "undone" in repr(outer) and "in force" in repr(inner)
    inner.undo()
    assert profile_of(InferenceSession(dense)) is None


def test_code_that_names_a_profile_keeps_it(dense):
    with ortcfg.patch("low_cpu"):
        for open_ in (ortcfg.Session, ortcfg.InferenceSession):
            assert profile_of(open_(dense)) == "low_cpu"
            named = ortcfg.describe(open_(dense, profile="stock"))
            assert (named["profile"], named["settings"]) == ("stock", {})


def test_a_session_keeps_the_profile_of_its_first_open(dense):
    before = InferenceSession(dense)
    with ortcfg.patch("low_cpu"):
        during = InferenceSession(dense)
        before.set_providers(["CPUExecutionProvider"])
    twin = copy.copy(during)
    with ortcfg.patch("latency"):
        during.set_providers(["CPUExecutionProvider"])
    twin.set_providers(["CPUExecutionProvider"])
    assert [profile_of(s) for s in (before, during, twin)] == [None, "low_cpu", "low_cpu"]
    assert twin.get_session_options().intra_op_num_threads == 1


def test_undo_puts_everything_back(dense):
    python(f"""
        import onnxruntime as ort
        from onnxruntime.capi import _pybind_state as native
        owners = ort, native, *ort.InferenceSession.__mro__[:2], ort.SessionOptions
        before, finders = [dict(vars(owner)) for owner in owners], list(sys.meta_path)
        ortcfg.InferenceSession({str(dense)!r}, ort.SessionOptions(), profile="low_memory")
        assert [dict(vars(owner)) for owner in owners] == before
        with ortcfg.patch("low_memory"):
            ort.InferenceSession({str(dense)!r})
        assert [dict(vars(owner)) for owner in owners] == before and sys.meta_path == finders
    """)


def test_before_the_import_and_without_the_other_runtime(dense):
    ortcfg.load_profile("fast_start")
    python(
        f"""
        import ctypes, importlib.util
        getenv = ctypes.CDLL(None).getenv
        getenv.restype = ctypes.c_char_p
        finders = list(sys.meta_path)
        ortcfg.patch("fast_start").undo()
        assert sys.meta_path == finders
        ortcfg.patch("fast_start")
        assert importlib.util.find_spec("onnxruntime") and "onnxruntime" not in sys.modules
        # This stops before the runtime could reach a network, if the switch is ever lost.
        assert getenv(b"ORT_DISABLE_TELEMETRY") == b"1"
        from onnxruntime import InferenceSession
        assert ortcfg.describe(InferenceSession({str(dense)!r}))["cache"] == "built"
        assert not {{"hydra", "ortcfg.backends.capi", "_cffi_backend"}} & sys.modules.keys()
        """,
        env={"ORT_DISABLE_TELEMETRY": None},
    )


def test_a_wrong_profile_is_an_error_at_once(dense):
    with pytest.raises(ortcfg.ProfileError):
        ortcfg.patch({"sesion.logid": "a"})
    assert profile_of(InferenceSession(dense)) is None


def test_many_threads_open_at_once_with_one_options_object(dense):
    with ortcfg.patch("low_memory"), ThreadPoolExecutor(6) as pool:
        options = onnxruntime.SessionOptions()
        sessions = list(pool.map(lambda _: InferenceSession(dense, options), range(24)))
    assert {ortcfg.describe(session)["cache"] for session in sessions} <= {"hit", "built"}
    for session in sessions:
        np.testing.assert_allclose(session.run(None, {"x": X})[0], dense_result(), atol=1e-4)


@pytest.mark.parametrize("profile", ["default", "low_memory", "cuda", {"env.log_id": "skipped"}])
def test_del_frees_the_session_at_once(dense, profile):
    gc.disable()
    try:
        with ortcfg.patch(profile):
            session = InferenceSession(dense)
        references = weakref.ref(session), weakref.ref(session._sess)
        del session
        assert [reference() for reference in references] == [None, None]
    finally:
        gc.enable()


def test_our_own_failure_leaves_a_working_session_unless_strict(dense, monkeypatch, caplog, capfd):
    monkeypatch.setattr(opening, "open_session", lambda *_: 1 / 0)  # No real input causes this.
    with ortcfg.patch("low_cpu"):
        session = InferenceSession(dense)
    np.testing.assert_allclose(session.run(None, {"x": X})[0], dense_result(), atol=1e-4)
    assert "without the profile: division by zero" in caplog.text
    assert list(ortcfg.describe(session)["skipped"]) == ["session.intra_op_num_threads"]
    with ortcfg.patch("low_cpu", strict=True), pytest.raises(ZeroDivisionError):
        InferenceSession(dense)
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("content", [None, b"", b"version https://git-lfs.github.com/spec/v1\n"])
def test_a_bad_model_raises_the_official_error(tmp_path, content, strict, caplog):
    path = tmp_path / "bad.onnx"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(Exception) as alone:
        InferenceSession(path)
    with ortcfg.patch("fast_start", strict=strict), pytest.raises(alone.type) as patched:
        InferenceSession(path)
    assert str(patched.value) == str(alone.value) and not caplog.records
    assert ("git lfs pull" in "".join(getattr(patched.value, "__notes__", ()))) == bool(content)


@pytest.mark.parametrize("profile", ["default", "low_memory", "many_models"])
def test_a_forked_child_uses_an_inherited_session_and_exits(dense, profile):
    python(
        f"""
        import signal, onnxruntime
        ortcfg.patch({profile!r})
        kept, dropped = (onnxruntime.InferenceSession({str(dense)!r}) for _ in range(2))
        large = {{"x": np.ones((4000, 64), "f")}}
        [expected] = kept.run(None, large)
        time.sleep(0.5)  # The hang needs workers that are asleep.
        if child := os.fork():
            assert os.waitpid(child, 0)[1] == 0
        else:
            signal.alarm(60)
            assert np.array_equal(kept.run(None, large)[0], expected)
            dropped.set_providers(["CPUExecutionProvider"])
            del dropped
        """,
        env={"ORT_INTRA_OP_NUM_THREADS": 3},
    )


class Filtering(InferenceSession):
    """It pickles all of its attributes but those that the official class cannot."""

    def __getstate__(self):
        return {name: value for name, value in vars(self).items() if "ortcfg" in name}


class Unhashable(onnxruntime.SessionOptions):
    def __eq__(self, other):
        return True


def test_subclasses_with_their_own_pickling_or_equality(dense):
    earlier = onnxruntime.SessionOptions()
    with ortcfg.patch("low_memory"):
        assert ortcfg.describe(InferenceSession(dense, Unhashable()))["cache"] == "built"
        assert profile_of(pickle.loads(pickle.dumps(Filtering(dense, earlier)))) == "low_memory"


class Delegating(InferenceSession):
    def __getattr__(self, name):
        return getattr(self._sess, name)


def test_a_subclass_that_delegates_unknown_attributes(dense):
    with ortcfg.patch("low_cpu", strict=True):
        assert profile_of(Delegating(dense)) == "low_cpu"


def test_a_default_that_was_registered_by_hand_counts_as_naming_a_profile(dense):
    with ortcfg.patch("low_cpu"):
        ortcfg.register_profiles()
        assert profile_of(ortcfg.Session(dense)) == "low_cpu"
        ortcfg.registry.register_default(lambda options: None)
        assert ortcfg.describe(ortcfg.Session(dense))["settings"] == {}


def test_a_session_that_is_too_late_for_the_shared_pool_gets_one_that_does_not_spin(dense):
    ortcfg.environment()
    with ortcfg.patch("many_models"):
        described = ortcfg.describe(ortcfg.Session(dense))
    assert list(described["skipped"]) == [
        "env.thread_pool.intra_op_num_threads",
        "env.thread_pool.allow_spinning",
    ]
    assert described["settings"]["session.intra_op.allow_spinning"] is False
