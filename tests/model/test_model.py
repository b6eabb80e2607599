"""Reading facts from a model's bytes, and the two models that ortcfg writes itself."""

import io
import random

import numpy as np
import onnx
import pytest
from onnx import helper

import ortcfg
from ortcfg.model import content, tiny
from ortcfg.model.randomness import unseeded_operators
from ortcfg.model.source import Model
from tests import models
from tests.models import FLOAT, node, tensor


@pytest.mark.parametrize("model", [tiny.relu(), *map(tiny.empty_sequence, ["float", "string"])])
def test_the_tiny_models_are_valid(model):
    onnx.checker.check_model(onnx.load_from_string(model), full_check=True)


def test_a_search_finds_each_match_once_across_chunks(monkeypatch):
    monkeypatch.setattr(content, "_CHUNK", 7)
    draw = random.Random(0)
    for _ in range(300):
        data, needle = (bytes(draw.choices(b"ab", k=draw.randint(1, n))) for n in (40, 9))
        expected = [at + len(needle) for at in range(len(data)) if data.startswith(needle, at)]
        assert list(content.Content(io.BytesIO(data)).ends_of(needle)) == expected


def test_damaged_bytes_never_raise(tmp_path):
    whole = models.save(models.dense(width=2), tmp_path / "m.onnx", "w.bin").read_bytes()
    whole += with_random_branch().SerializeToString()
    draw, outcomes = random.Random(0), set()
    for _ in range(1500):
        damaged = bytearray(whole[: draw.randint(len(whole) // 2, 2 * len(whole))])
        for _ in range(draw.randint(0, 3)):
            damaged[draw.randrange(len(damaged))] = draw.randrange(256)
        model = Model(bytes(damaged))
        outcomes.add((bool(model.dimension_names()), bool(unseeded_operators(model))))
        assert all("\0" not in name for name in model.weight_file_names())
    assert {(True, True), (False, False)} <= outcomes


def with_random_branch(**seed):
    def branch(op, **attributes):
        nodes = [node(op, ["x"], [op], **attributes)]
        return helper.make_graph(nodes, op, [], [tensor(op, FLOAT, [4])])

    branches = {"then_branch": branch("RandomNormalLike", **seed), "else_branch": branch("Neg")}
    ports = [tensor("x", FLOAT, [4])], [tensor("y", FLOAT, [4])]
    return models.model([node("If", ["c"], ["y"], **branches)], *ports, {"c": np.array(True)})


def test_reproducible_warns_of_random_operators_without_a_seed(caplog):
    named_so = models.dense()
    named_so.graph.node[0].name = "RandomNormal"
    for model in (with_random_branch(seed=1.0), named_so):
        ortcfg.Session(model.SerializeToString(), "reproducible")
    ortcfg.Session(with_random_branch().SerializeToString(), "default")
    assert not caplog.records
    ortcfg.Session(with_random_branch().SerializeToString(), "reproducible")
    assert "without a seed (RandomNormalLike)" in caplog.text


def test_a_random_operator_in_a_function():
    model = models.dense()
    body = [node("Bernoulli", ["a"], ["b"])]
    model.functions.append(helper.make_function("mine", "Coin", ["a"], ["b"], body, []))
    assert unseeded_operators(Model(model.SerializeToString())) == ["Bernoulli"]
