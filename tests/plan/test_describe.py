import json
import logging

import onnxruntime
import pytest

import ortcfg

THREADS = "session.intra_op_num_threads"
each_class = pytest.mark.parametrize("name", ["Session", "InferenceSession"])


@each_class
def test_what_is_in_effect(dense, name, monkeypatch):
    monkeypatch.setenv("ORT_INTRA_OP_NUM_THREADS", "3")
    profile = ortcfg.load_profile("fast_start", ["session.logid=a"])
    cold, warm = (getattr(ortcfg, name)(dense, profile=profile) for _ in range(2))
    described = json.loads(json.dumps(ortcfg.describe(warm)))
    assert described.pop("load_ms") > 0
    sources = described.pop("sources")
    assert described == {
        "model": str(dense),
        "replaced_by": None,
        "profile": "fast_start",
        "rules": [],
        "settings": dict(profile) | {THREADS: 3},
        "skipped": {},
        "providers": ["CPUExecutionProvider"],
        "cache": "hit",
    }
    assert sources == {key: profile.source(key) for key in profile}
    assert ortcfg.describe(cold)["cache"] == "built"
    assert repr(warm) == f"<ortcfg.{name} of {dense}, profile fast_start, cache hit>"


@each_class
def test_a_cache_that_is_off_or_skipped(dense, name):
    def described(settings):
        return ortcfg.describe(getattr(ortcfg, name)(dense.read_bytes(), profile=settings))

    assert (described({})["cache"], described({})["model"]) == ("off", "(bytes)")
    skipped = described({"cache": {"enabled": True, "models_from_bytes": True, "max_size": 1}})
    assert skipped["cache"] == "skipped" and "max_size" in skipped["skipped"]["cache.enabled"]


@each_class
def test_one_info_line(dense, name, caplog):
    caplog.set_level(logging.INFO, "ortcfg")
    getattr(ortcfg, name)(dense, profile="fast_start")
    [record] = caplog.records
    assert record.levelname == "INFO"
    assert all(
        word in record.message for word in (str(dense), "fast_start", "cache built", THREADS)
    )


def test_the_two_back_ends_share_an_entry(dense):
    ortcfg.Session(dense, "fast_start")
    assert ortcfg.describe(ortcfg.InferenceSession(dense, profile="fast_start"))["cache"] == "hit"


def test_a_session_that_is_not_ours(dense):
    with pytest.raises(ortcfg.ArgumentError, match="did not open"):
        ortcfg.describe(onnxruntime.InferenceSession(dense))


def test_refusals_point_to_inference_session(dense):
    for attempt in (
        lambda: ortcfg.Session(dense, providers=["CPUExecutionProvider"]),
        lambda: ortcfg.Session(dense, sess_options=onnxruntime.SessionOptions()),
        lambda: ortcfg.Session(dense, onnxruntime.SessionOptions()),
        lambda: ortcfg.onnxruntime_kwargs("fast_start"),
        lambda: ortcfg.onnxruntime_options("low_memory"),
    ):
        with pytest.raises(ortcfg.OrtcfgError, match="ortcfg.InferenceSession"):
            attempt()
