"""The measure of how far outputs are apart, and when outputs are not comparable."""

import numpy as np
import pytest

from ortcfg.measure.outputs.comparer import OutputComparer, are_trivial, leaves_numbers_alone
from ortcfg.measure.outputs.difference import difference
from ortcfg.settings.values import Settings

LOWEST = float(np.finfo(np.float32).min)
MASKS = [-1e3, -1e4, -65504, -1e9, -2e9, LOWEST, -np.inf]


def errors_of(outputs):
    return {name: difference.error for name, difference in outputs.differences.items()}


@pytest.mark.parametrize(
    "value, reference, expected",
    [
        ([1, 2], [1, 2], 0),
        ([1, 2.2], [1, 2], 0.1),
        ([1, np.nan], [1, 2], 1),
        ([1], [1, 2], 1),
        ([1, np.nan], [1, np.nan], 0),
        ([np.nan, 1], [1, np.nan], 1),
        ([1e-9, 0], [0, 0], 1),
        ([1.2, 2, -1e9], [1, 2, -1e9], 0.1),
        ([1.2, 2, 1e9, 1e9], [1, 2, 1e9, 1e9], 0.1),
        ([1, 2, -1.1e9], [1, 2, -1e9], 0.1),
        ([1, 2, 0], [1, 2, -1e9], 1),
        ([0.5, -1e9], [0, -1e9], 1),
        ([1.7e308, 1], [-1.7e308, 1], 1),
        # Probabilities, a box with its score, and a ReLU's outputs have gaps, and no masks.
        ([1, 2e-9], [1, 1e-9], 1e-9),
        ([2000, 0.7], [2000, 0.9], 1e-4),
        ([1, 5e4], [0, 5e4], 2e-5),
    ],
)
def test_output_difference(value, reference, expected):
    found = difference([np.array(value, float)], [np.array(reference, float)])
    assert found == pytest.approx(expected)


def test_the_error_in_an_ordinary_output_is_relative_to_its_largest_value():
    random = np.random.default_rng(0)
    for _ in range(300):
        normal = random.standard_normal(random.integers(20, 200))
        shapes = [normal, np.maximum(normal, 0), np.exp(5 * normal) / np.exp(5 * normal).sum()]
        kind = random.integers(3)
        reference = shapes[kind] * (1 if kind == 2 else 10.0 ** random.integers(-12, 12))
        value, error = reference.copy(), 10 ** random.uniform(-7, -1)
        value[random.integers(len(value))] += error * np.abs(reference).max()
        assert difference(value, reference) == pytest.approx(error)


def test_masks_of_any_number_and_size_do_not_change_the_difference():
    random = np.random.default_rng(0)
    for _ in range(300):
        reference = random.uniform(-20, 20, random.integers(1, 50))
        value = reference * (1 + random.normal(0, 10 ** random.uniform(-7, -1), len(reference)))
        count = random.choice([1, 10, 5000])
        masks = random.choice(random.choice(MASKS, random.integers(1, 4)), count)
        masks += random.uniform(-20, 20, count)  # A mask is often added to a score.
        order = random.permutation(len(reference) + count)
        masked = [np.append(each, masks)[order] for each in (value, reference)]
        assert difference(*masked) == difference(value, reference) > 0


def test_outputs_are_compared_whichever_profile_runs_first():
    one, two = [np.ones(1)], [np.full(1, 2.0)]
    outputs = OutputComparer("stock", {0: one}, 1e-4)
    outputs.add("other", {0: one, 1: two})
    assert errors_of(outputs) == {"other": 0}
    outputs.add("stock", {0: one, 1: one})
    assert errors_of(outputs) == {"other": 1, "stock": 0}


@pytest.mark.parametrize("lengths_vary", [False, True])
def test_random_outputs_must_still_look_like_the_baselines(lengths_vary):
    noise = np.random.default_rng(0).random
    outputs = OutputComparer("stock", {0: [noise(4)]}, 1e-4)
    outputs.add_repeats(0, [[noise(5 if lengths_vary else 4)]])
    given = {
        "fine": noise(4),
        "longer": noise(6),
        "nan": noise(4) * np.nan,
        "infinite": noise(4) * np.inf,
        "matrix": noise((2, 2)),
        "half": noise(4).astype(np.float16),
    }
    for name, array in given.items():
        outputs.add(name, {0: [array]})
    allowed = {"fine", "longer"} if lengths_vary else {"fine"}
    assert errors_of(outputs) == dict.fromkeys(given.keys() - allowed, 1)
    assert outputs.why_not_comparable == "its outputs vary from run to run"


@pytest.mark.parametrize(
    "outputs, expected",
    [
        ([[0.0, 0.0]], True),
        ([[0.3, 0.3]], True),
        ([[0.0, 1.0, 0.0]], True),
        ([[np.nan, np.nan]], True),
        ([[0.2, 0.7], []], True),
        ([[0.2, 0.7], [0.0, 0.0]], True),
        ([[7]], True),
        ([["cat", "cat"]], True),
        ([[0.013]], False),
        ([[0], [0.2, 0.8]], False),
        ([[17, 4, 93]], False),
    ],
)
def test_trivial_outputs(outputs, expected):
    assert are_trivial([np.array(each) for each in outputs]) == expected


def test_trivial_outputs_of_made_up_inputs_prove_only_a_difference():
    zeros, ones = {0: [np.zeros(3)]}, {0: [np.ones(3)]}
    assert OutputComparer("stock", zeros, 1e-4).why_not_comparable is None
    outputs = OutputComparer("stock", zeros, 1e-4, is_made_up=True)
    outputs.add("same", zeros), outputs.add("other", ones)
    assert "trivial" in outputs.why_not_comparable and errors_of(outputs) == {"other": 1}


@pytest.mark.parametrize(
    "change, expected",
    [
        ({"session.intra_op_num_threads": 1, "session.enable_cpu_mem_arena": False}, True),
        ({"session.graph_optimization_level": "basic"}, True),
        ({"session.graph_optimization_level": "extended"}, False),
        ({"session.graph_optimization_level": None}, False),
        ({"session.disable_prepacking": True}, False),
        ({"unchecked.vendor.mode": "1"}, False),
    ],
)
def test_settings_that_leave_the_numbers_alone(change, expected):
    before = Settings().changed({"session.graph_optimization_level": "basic"})
    assert leaves_numbers_alone(before, before.changed(change)) == expected
