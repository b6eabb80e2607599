"""Files of inputs, for every verb that takes `inputs=`."""

from pathlib import Path

import numpy as np
import pytest

import ortcfg
from tests import models
from tests.models import FLOAT, X, node, tensor

pytestmark = pytest.mark.xdist_group("measuring")

VERBS = ["", "bench profiles=[stock] rounds=1 duration=0.01", "trace duration=0.01", "tune only=[]"]
WRONG = [X.astype(float), X[:, :3]]  # ortcfg refuses the first, and the runtime the second.


def test_an_unnamed_array_is_the_one_input(cli, dense):
    Path("in").mkdir()
    np.save("in/a.npy", np.asfortranarray(X))
    np.savez("in/b.npz", 2 * X)
    np.savez("in/c.npz", x=3 * X)
    assert cli(f"model={dense}", "inputs=in", "output=out.npz").status == 0
    for run, found in enumerate(np.load("out.npz").values(), start=1):
        np.testing.assert_allclose(found, models.dense_result(run * X), atol=1e-4)
    assert run == 3


def test_a_measurement_takes_an_unnamed_array(dense):
    np.save("in.npy", X)
    result = ortcfg.bench(dense, ["stock"], inputs="in.npy", rounds=1, duration=0.01)
    assert result.to_dict()["shapes"] == {"batch": 2} and result.profiles[0].output_difference == 0


def test_an_unnamed_array_is_not_guessed_at(cli, dense):
    ports = [tensor("a", FLOAT, None), tensor("b", FLOAT, None)], [tensor("y", FLOAT, None)]
    models.save(models.model([node("Add", ["a", "b"], ["y"])], *ports), Path("add.onnx"))
    np.save("one.npy", X), np.savez("two.npz", X, X)
    assert "inputs are: a, b." in cli("model=add.onnx", "inputs=one.npy").err
    assert "'two.npz' holds an array with no name" in cli(f"model={dense}", "inputs=two.npz").err


def test_an_odd_npy_file_is_refused_with_its_cause(cli, dense):
    np.save("pickled.npy", [{}])
    Path("text.npy").write_text("1 2 3")
    with open("several.npy", "wb") as file:
        np.save(file, X), np.save(file, X)
    causes = {"pickled": "pickled objects", "text": "not an array", "several": "more than one"}
    for name, cause in causes.items():
        ran = cli(f"model={dense}", f"inputs={name}.npy")
        assert ran.status == 1 and f"'{name}.npy'" in ran.err and cause in ran.err


@pytest.mark.parametrize("verb, bad", list(zip(VERBS, WRONG * 2, strict=True)))
def test_an_error_in_a_folder_names_the_file(cli, dense, verb, bad):
    Path("in").mkdir()
    np.savez("in/good.npz", x=X), np.savez("in/bad.npz", x=bad)
    ran = cli(*verb.split(), f"model={dense}", "inputs=in")
    assert ran.status == 1 and "bad.npz" in ran.err and "good.npz" not in ran.err


def test_a_file_that_only_a_later_round_reaches_is_named(dense):
    Path("in").mkdir()
    np.savez("in/a.npz", x=X), np.savez("in/b.npz", x=X[:, :3])
    paced = {"workload": {"rate": 100}, "duration": 0.01}  # A round then takes one input.
    [profile] = ortcfg.bench(dense, ["stock"], inputs="in", rounds=2, **paced).profiles
    assert len(profile.samples) == 1 and "b.npz" in profile.failure
