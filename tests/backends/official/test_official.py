import numpy as np
import onnxruntime
import pytest

import ortcfg
from ortcfg.backends.capi.library import Runtime, runtime
from ortcfg.backends.official.export import OfficialSession
from ortcfg.profiles.resolved import Resolved
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route, Toggle, entry_name
from ortcfg.settings.values import route_of
from tests import samples
from tests.models import X
from tests.native_options import config_entry, open_options


def test_kwargs_give_the_outputs_of_our_session(dense):
    session = onnxruntime.InferenceSession(dense, **ortcfg.onnxruntime_kwargs("reproducible"))
    expected = ortcfg.Session(dense, "reproducible").run(None, {"x": X})
    np.testing.assert_array_equal(session.run(None, {"x": X}), expected)
    assert session.get_session_options().use_deterministic_compute


def test_a_name_a_profile_or_a_handler():
    ortcfg.registry.register("mine", lambda options: setattr(options, "intra_op_num_threads", 1))
    for profile in ("low_cpu", ortcfg.load_profile("low_cpu"), "mine"):
        options = ortcfg.onnxruntime_options(profile)
        assert isinstance(options, onnxruntime.SessionOptions)
        assert options.intra_op_num_threads == 1


def test_a_wish_for_huge_pages_is_no_loss():
    profile = {"env.huge_pages": True, "session.intra_op_num_threads": 3}
    assert ortcfg.onnxruntime_options(profile).intra_op_num_threads == 3


def test_auto_is_counted_here(monkeypatch):
    monkeypatch.setenv("ORT_INTRA_OP_NUM_THREADS", "5")
    assert ortcfg.onnxruntime_options("default").intra_op_num_threads == 5


@pytest.mark.parametrize(
    "profile, lost",
    [
        ("low_memory", ["run.memory.enable_memory_arena_shrinkage", "cache.enabled"]),
        ("many_models", ["env.thread_pool.intra_op_num_threads", "env.thread_pool.allow_spinning"]),
        ("cuda", ["providers"]),
    ],
)
def test_what_cannot_carry_over_is_named(profile, lost):
    with pytest.raises(ortcfg.ProfileError) as raised:
        ortcfg.onnxruntime_options(profile)
    assert [problem.key for problem in raised.value.problems] == lost
    assert ortcfg.onnxruntime_options(profile, allow_loss=True)


def test_a_missing_provider_is_an_error_here_too(caplog):
    with pytest.raises(ortcfg.ProfileError, match="onnxruntime-gpu"):
        ortcfg.onnxruntime_kwargs("cuda", allow_loss=True)
    optional = ortcfg.onnxruntime_kwargs({"providers": [{"cuda": {"optional": True}}]})
    assert optional["providers"] == ["CPUExecutionProvider"] and "cuda" in caplog.text


def test_the_model_cannot_be_overwritten_here_either(dense):
    with pytest.raises(ortcfg.ProfileError, match="exists"):
        ortcfg.onnxruntime_options({"session.optimized_model_filepath": dense})


@pytest.fixture
def native_calls(monkeypatch):
    """The C API has no getters for typed options, so watch the real calls go by."""
    calls, real = [], Runtime.call

    def call(self, name, *arguments):
        calls.append((name, *arguments[1:]))
        return real(self, name, *arguments)

    monkeypatch.setattr(Runtime, "call", call)
    return calls


def with_absolute_paths(profile):
    return Resolved(None, profile._settings).with_absolute_paths().settings


TESTED_APART = ("custom_ops_libraries", "env.huge_pages")


@pytest.mark.parametrize("key", [k for k in samples.KEYS if k not in TESTED_APART])
def test_the_whole_catalogue_through_both_back_ends(key, native_calls, dense):
    setting, route = CATALOGUE[key], route_of(key)
    companions = {
        "session.intra_op_thread_affinities": {"session.intra_op_num_threads": 2},
        "session.disable_cpu_ep_fallback": {"providers": [{"cuda": {"optional": True}}]},
        "session.profile_file_prefix": {"session.enable_profiling": True},
    }
    written = False if key == "session.use_per_session_threads" else samples.values(key)[0]
    profile = ortcfg.Profile({key: written} | companions.get(key, {}))
    value = with_absolute_paths(profile)[key]
    if not OfficialSession().maps(key):
        with pytest.raises(ortcfg.ProfileError, match="cannot carry"):
            ortcfg.onnxruntime_kwargs(profile)
    elif setting.needs(value) > runtime().minor:
        for back_end in (ortcfg.onnxruntime_kwargs, lambda p: open_options(p._settings)):
            with pytest.raises(ortcfg.ProfileError, match=f"needs ONNX Runtime 1.{setting.since}"):
                back_end(profile)
    else:
        kwargs, native = ortcfg.onnxruntime_kwargs(profile), open_options(profile._settings)
        official = kwargs["sess_options"]
        if route is Route.ENTRY:
            name, expected = entry_name(key), setting.kind.text(value)
            assert official.get_session_config_entry(name) == config_entry(native, name) == expected
        elif route is Route.TYPED:
            expected = setting.kind.native(value)
            assert type(expected)(getattr(official, setting.attribute)) == expected
            if isinstance(setting.setter, Toggle):
                assert setting.setter.on in [call[0] for call in native_calls]
            else:
                assert (setting.setter, expected) in native_calls
        else:
            theirs, ours = (
                onnxruntime.InferenceSession(dense, **kwargs),
                ortcfg.Session(dense, profile),
            )
            assert theirs.get_inputs()[0].shape == ours.get_inputs()[0].shape
            assert theirs.get_providers() == ours.get_providers()


@pytest.mark.parametrize("key", [key for key in samples.KEYS if key.startswith("run.")])
def test_run_options_reach_the_native_back_end(key, native_calls):
    profile, setting = ortcfg.Profile({key: samples.values(key)[0]}), CATALOGUE[key]
    if setting.since <= runtime().minor:
        open_options(profile._settings)
        entry = (
            "AddRunConfigEntry",
            entry_name(key),
            setting.kind.text(with_absolute_paths(profile)[key]),
        )
        assert ((setting.setter, profile[key]) if setting.setter else entry) in native_calls
    else:
        pytest.skip("too new for this runtime")
