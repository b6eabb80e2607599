"""`models.NAME.replace` gives a program another model, in each back end and with the cache."""

import hashlib
import json
from pathlib import Path

import numpy as np
import onnx
import pytest

import ortcfg
from tests import models
from tests.c_programs import compile_program, needs_known_runtime, needs_preload, under
from tests.models import X


@pytest.fixture
def profile(dense):
    models.save(models.dense(seed=1), Path("shipped/next.onnx"))
    Path("shipped/app.yaml").write_text("models.m: {match: {opened_by: tests}, replace: next.onnx}")
    return ["shipped/app.yaml"]


def opened(*profile, model="dense.onnx", cls=ortcfg.InferenceSession):
    names = [*profile, "./m.yaml"]
    Path("m.yaml").write_text("models.m.match: {opened_by: null, sha256: '" + sha256(model) + "'}")
    return cls(model, profile=names)


def sha256(model):
    return hashlib.sha256(
        model if isinstance(model, bytes) else Path(model).read_bytes()
    ).hexdigest()


@pytest.mark.parametrize("cls", [ortcfg.Session, ortcfg.InferenceSession])
@pytest.mark.parametrize("is_bytes", [False, True])
@pytest.mark.parametrize("cache", [[], ["fast_start"]])
def test_the_program_gets_the_replacement_and_sees_its_own_path(
    dense, profile, cls, is_bytes, cache
):
    for seed in (1, 2):  # The second must not get the plan or the entry of the first.
        models.save(models.dense(seed), Path("shipped/next.onnx"))
        session = opened(*cache, *profile, model=dense.read_bytes() if is_bytes else dense, cls=cls)
        [y] = session.run(None, {"x": X})
        np.testing.assert_allclose(y, models.dense_result(seed=seed), atol=1e-4)
    described = ortcfg.describe(session)
    assert described["model"] == ("(bytes)" if is_bytes else str(dense))
    assert described["replaced_by"] == str(Path("shipped/next.onnx").absolute())
    assert described["cache"] == ("built" if cache else "off")
    assert is_bytes or cls is ortcfg.Session or session._model_path == str(dense)


@needs_preload
@needs_known_runtime
@pytest.mark.parametrize("opening", ["open_path", "open_bytes"])
@pytest.mark.parametrize("cache", ["false", "true"])
def test_in_another_language(dense, profile, opening, cache):
    built = compile_program(f'show({opening}("dense.onnx", start()));')
    words = f"+profile={profile[0]}", "models.m.match.opened_by=program", f"cache.enabled={cache}"
    for _cold_then_warm in range(2):
        done = under("run", *words, "log=log.jsonl", "--", built)
        expected = models.dense_result(models.SEVENTHS, seed=1)[0].sum()
        assert float(done.stdout) == pytest.approx(expected, abs=0.02), done.stderr
    assert json.loads(Path("log.jsonl").read_text().splitlines()[1])["replaced_by"].endswith(
        "next.onnx"
    )


def renamed(model):
    model.graph.output[0].name = model.graph.node[-1].output[0] = "z"


def with_fixed_batch(model):
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 2


def of_other_type(model):
    model.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.DOUBLE


@pytest.mark.parametrize(
    "change, reason",
    [
        (renamed, "its output is z"),
        (with_fixed_batch, r"float\[2,64\]"),
        (of_other_type, "double"),
        (lambda model: model.ClearField("metadata_props"), "lacks the model's metadata owner"),
        (lambda model: model.Clear(), "must be in the .onnx format"),
    ],
)
def test_a_replacement_that_the_program_could_notice_cannot_apply(profile, caplog, change, reason):
    other = models.dense(seed=1)
    change(other)
    onnx.save(other, "shipped/next.onnx")
    with pytest.raises(ortcfg.ProfileError, match=reason):
        opened(*profile, cls=ortcfg.Session)

    session = opened(*profile)
    np.testing.assert_allclose(session.run(None, {"x": X})[0], models.dense_result(), atol=1e-4)
    assert list(ortcfg.describe(session)["skipped"]) == ["models.m.replace"]
    assert "Skipped models.m.replace" in caplog.text


def test_a_rule_can_match_the_external_weights():
    def matches(seed):
        Path("m.data").unlink(missing_ok=True)
        models.save(models.dense(seed), Path("m.onnx"), weights="m.data")
        rules.setdefault(
            "m", {"match": {"weights_sha256": sha256("m.data")[:12]}, "profile": "low_cpu"}
        )
        return ortcfg.describe(ortcfg.Session("m.onnx", {"models": rules}))["rules"]

    rules = {}
    assert [matches(0), matches(1), matches(0)] == [["m"], [], ["m"]]
