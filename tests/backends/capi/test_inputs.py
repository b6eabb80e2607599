"""The inputs of a measurement: generated from a signature, or read from .npz files."""

import io
import random
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto

import ortcfg
from ortcfg.measure.inputs import arrays
from ortcfg.measure.inputs.arrays import read_feeds
from ortcfg.measure.inputs.generate import run_generated
from ortcfg.model.source import Model
from tests import models
from tests.models import FLOAT, X, node, tensor

MODEL = Model.of(models.dense().SerializeToString())


def test_generated_inputs_suit_a_text_model():
    names = ["input_ids", "attention_mask", "token_type_ids", "position_ids"]
    inputs = [tensor(name, TensorProto.INT64, ["batch", "sequence"]) for name in names]
    inputs.append(tensor("lengths", TensorProto.INT64, ["batch"]))
    lookup = [node("Gather", ["table", "input_ids"], ["y"])]
    model = models.model(
        lookup, inputs, [tensor("y", FLOAT, None)], {"table": np.ones((5, 2), "f")}
    )
    made = run_generated(ortcfg.Session(model.SerializeToString()), {"sequence": 3}, seed=0)
    assert made.feed.pop("input_ids").max() < 5
    assert [value.tolist() for value in made.feed.values()] == [
        [[1] * 3],
        [[0] * 3],
        [[0, 1, 2]],
        [3],
    ]
    assert made.assumed == {"batch": 1}


@pytest.mark.parametrize(
    "shape, expected",
    [(["N", "C", "H", "W"], (1, 3, 224, 224)), (["N", "H", "W", 3], (1, 224, 224, 3))],
)
def test_generated_images(shape, expected):
    assert (
        run_generated(ortcfg.Session(models.unary(shape=shape)), {}, 0).feed["x"].shape == expected
    )


def session_with(*inputs):
    first = inputs[0]
    output = tensor("y", first.type.tensor_type.elem_type, None)
    model = models.model([node("Identity", [first.name], ["y"])], inputs, [output])
    return ortcfg.Session(model.SerializeToString())


@pytest.mark.parametrize("name", ["sr", "SR", "sample_rate", "samplingRate", "audio_sr"])
@pytest.mark.parametrize("element, shape", [(TensorProto.INT64, []), (FLOAT, [1])])
def test_a_sample_rate_is_16000(name, element, shape):
    made = run_generated(session_with(tensor(name, element, shape)), {}, 0)
    assert made.feed[name].item() == 16000
    assert made.notes[0].startswith(f"Made up the input {name}=16000")


def test_every_scalar_that_was_made_up_is_reported():
    session = session_with(
        tensor("audio", FLOAT, ["batch", "samples"]),
        tensor("steps", TensorProto.INT32, []),
        tensor("use_cache", TensorProto.BOOL, [1]),
        tensor("scales", FLOAT, [3]),
    )
    made = run_generated(session, {}, 0)
    assert [note.partition(";")[0].removeprefix("Made up the input ") for note in made.notes] == [
        f"steps={made.feed['steps']}",
        "use_cache=False",
        "scales=[1, 1, 1]",
    ]


@pytest.mark.parametrize("placeholder", ["?", "None", "-1", "*", None])
def test_axes_that_share_a_placeholder_are_sized_apart(placeholder):
    session = ortcfg.Session(models.unary(shape=[placeholder, 3, placeholder, placeholder]))
    made = run_generated(session, {"x_3": 320}, 0)
    assert made.feed["x"].shape == (1, 3, 224, 320)
    assert made.assumed == {"x_0": 1, "x_2": 224}


@pytest.mark.parametrize("shared", ["?", "side"])
def test_a_shared_name_sizes_every_axis_that_is_not_named_itself(shared):
    session = ortcfg.Session(models.unary(shape=[shared] * 3))
    made = run_generated(session, {shared: 4, "x_1": 7}, 0)
    assert (made.feed["x"].shape, made.assumed) == ((4, 7, 4), {})


def test_an_unknown_dimension_lists_the_known_ones():
    with pytest.raises(ortcfg.ArgumentError, match="are: batch, x_1"):
        run_generated(ortcfg.Session(models.unary(shape=["batch", "?"])), {"height": 2}, 0)


def npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def archive(members, compression=zipfile.ZIP_STORED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", compression) as zipped:
        for name, member in members.items():
            zipped.writestr(name, member)
    return content.getvalue()


def with_directory_field(offset, value):
    content = bytearray(archive({"x.npy": npy(X)}))
    struct.pack_into("<H", content, content.index(b"PK\1\2") + offset, value)
    return content


ODD_FILES = {
    "compression method": with_directory_field(10, 9),  # Deflate64
    "encrypted": with_directory_field(8, 1),
    "not an array": archive({"notes.txt": b"hello"}),
    "twice": archive({"x.npy": npy(X), "x": npy(X)}),
    "pickled": archive({"x.npy": npy(np.array([{}]))}),
    "not an .npz": npy(X),
    "damaged": archive({"x.npy": npy(X) + b"more"}),
}


@pytest.mark.parametrize("cause", ODD_FILES)
def test_an_odd_npz_file_is_refused_with_its_cause(cause):
    Path("in.npz").write_bytes(ODD_FILES[cause])
    with pytest.raises(ortcfg.FileError, match=f"in.npz.*{cause}.*numpy.savez"):
        read_feeds("in.npz", MODEL)


def test_an_npz_file_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(arrays, "MAX_NPZ_BYTES", 1000)
    np.savez_compressed("in.npz", x=np.zeros(1000))
    with pytest.raises(ortcfg.FileError, match="limit"):
        read_feeds("in.npz", MODEL)


def test_what_macos_adds_to_an_archive_is_skipped():
    Path("in.npz").write_bytes(archive({"x.npy": npy(X), "__MACOSX/._x.npy": b"junk"}))
    assert list(read_feeds("in.npz", MODEL)[0]) == ["x"]


def damaged(content, chance):
    content = bytearray(content)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(content))
        content[at : at + chance.choice([1, 1, 1, 4])] = chance.randbytes(chance.choice([1, 1, 0]))
    return bytes(content)


@pytest.mark.parametrize(
    "compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
)
def test_a_damaged_archive_gives_the_right_array_or_our_error(compression):
    chance, array, refused = random.Random(compression), X[:, :4], 0
    whole = archive({"x.npy": npy(array)}, compression)
    for _ in range(300):
        Path("in.npz").write_bytes(damaged(whole, chance))
        try:
            [feed] = read_feeds("in.npz", MODEL)
        except ortcfg.FileError:
            refused += 1
        else:
            assert all(np.array_equal(found, array) for found in feed.values())
    assert refused > 150


def test_a_damaged_array_in_a_sound_archive_raises_only_our_error():
    chance, refused = random.Random(0), 0
    for _ in range(500):
        Path("in.npz").write_bytes(archive({"x.npy": damaged(npy(X[0, :2]), chance)}))
        try:
            assert isinstance(read_feeds("in.npz", MODEL)[0]["x"], np.ndarray)
        except ortcfg.FileError:
            refused += 1
    assert refused > 250
