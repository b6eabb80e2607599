"""What people write, and what it comes to."""

import pickle
import random

import pytest

import ortcfg
from ortcfg.settings.catalogue import CATALOGUE
from tests import samples

SPINNING = "session.intra_op.allow_spinning"
LEVEL = "session.graph_optimization_level"


@pytest.fixture
def load(profiles):
    return lambda text: ortcfg.load_profile("p", config_dir=profiles(p=text))


@pytest.mark.parametrize("written", ["true", '"true"', "True", "on", "1", '"1"'])
def test_spellings_of_true(load, written):
    assert load(f"{SPINNING}: {written}")[SPINNING] is True
    assert ortcfg.load_profile("stock", [f"{SPINNING}={written}"])[SPINNING] is True


@pytest.mark.parametrize("written", ["all", "ALL", "ORT_ENABLE_ALL", "99"])
def test_spellings_of_a_level(load, written):
    assert load(f"{LEVEL}: {written}")[LEVEL] == "all"


@pytest.mark.parametrize(
    "key, written, value",
    [
        ("session.intra_op_num_threads", '"4"', 4),
        ("session.intra_op_num_threads", "010", 10),
        ("session.intra_op_num_threads", "1e3", 1000),
        ("session.logid", "1.10", "1.10"),
        ("cache.max_size", "2GB", 2 * 10**9),
        ("cache.max_size", "1.5 GiB", 3 * 2**29),
        ("session.intra_op_thread_affinities", "", None),
    ],
)
def test_values_mean_what_they_look_like(load, key, written, value):
    assert load(f"{key}: {written}").get(key) == value


@pytest.mark.parametrize(
    "text, words",
    [
        ("session.intra_op.allow_spining: false", SPINNING),
        ("sesion: {intra_op_num_threads: 1}", "'session.intra_op_num_threads'"),
        (f"{SPINNING}: 7", "true or false"),
        *((f"session.intra_op_num_threads: {n}", "0 to 1024") for n in (-3, 2.5, "true", 100000)),
        ("memory.enable_memory_arena_shrinkage: cpu:0", "belongs under run"),
        ("session.memory.enable_memory_arena_shrinkage: cpu:0", "belongs under run"),
        (
            "session.enable_cpu_mem_arena: false\nrun.memory.enable_memory_arena_shrinkage: cpu:0",
            "no arena to shrink",
        ),
        ("session: {intra_op_num_threads: 3, intra_op_thread_affinities: '1'}", "Set it to 2"),
        ("session.logid: a\nsession:\n  logid: b", "given twice"),
        ("optimization.disable_specified_optimizers: [ConstantFoldin]", "'ConstantFolding'"),
        ("free_dimensions: {batch: -1}", "whole number from 1"),
        ("mlas.kleidiai.conv_igemm_max_work: many", "whole number"),
        ('session.logid: "a\\0b"', "NUL"),
        (f"unchecked: {{{SPINNING}: 1}}", "a known key"),
        ("providers: [cdua]", "'cuda'"),
        ("providers: [cuda, CUDAExecutionProvider]", "2 times"),
        ("_target_: os.system", "unknown key"),
    ],
)
def test_mistakes_are_errors_that_say_what_to_do(load, text, words):
    with pytest.raises(ortcfg.ProfileError) as raised:
        load(text)
    [problem] = raised.value.problems
    assert words in str(problem)
    assert problem.file.endswith("p.yaml") and problem.line >= 1


def test_long_and_short_provider_names_are_the_same():
    long = ortcfg.Profile({"providers": [("CUDAExecutionProvider", {"device_id": 1}), "CPU"]})
    assert long == ortcfg.Profile({"providers": [{"cuda": {"device_id": 1}}, "cpu"]})


def test_a_profile_is_an_immutable_picklable_mapping():
    profile = ortcfg.load_profile("tensorrt")
    assert pickle.loads(pickle.dumps(profile)) == profile == ortcfg.Profile(dict(profile))
    assert hash(profile) == hash(ortcfg.load_profile("tensorrt"))
    with pytest.raises(TypeError):
        profile["providers"] = []


@pytest.mark.parametrize("key", samples.KEYS)
def test_every_setting_survives_parsing_its_own_text(key):
    kind = CATALOGUE[key].kind
    for value in map(kind.parse, samples.values(key)):
        assert kind.parse(kind.plain(value)) == kind.parse(kind.text(value)) == value


def test_any_text_survives_saving(profiles):
    pieces = [
        "${oc.env:HOME}",
        "\\",
        "${",
        "}",
        "'",
        '"',
        "\n",
        "é",
        " ",
        "#",
        ": ",
        "no",
        "1",
        "?? ",
    ]
    folder, draw = profiles(), random.Random(0)
    for _ in range(60):
        text = "".join(draw.choices(pieces, k=draw.randint(1, 5)))
        profile = ortcfg.Profile({"session.logid": text, "providers": [{"qnn": {"path": text}}]})
        profile.save(folder / "profile/saved.yaml", overwrite=True)
        assert ortcfg.load_profile("saved", config_dir=folder) == profile


def test_junk_is_refused_with_our_own_error():
    junk = [
        [],
        {},
        [[]],
        {"a": {"b": 1}},
        [None],
        "",
        -1,
        1e400,
        float("nan"),
        b"x",
        10**30,
        "\ud800",
    ]
    for key in samples.KEYS:
        for value in junk:
            try:
                profile = ortcfg.Profile({key: value})
            except ortcfg.ProfileError:
                continue
            assert ortcfg.Profile(dict(profile)) == profile
