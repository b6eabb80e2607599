"""What people write, and what it comes to."""

import pickle
import random
import signal

import pytest

import ortcfg
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.kinds import ListOf, Text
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


AWKWARD_TEXT = [
    *"${oc.env:HOME} \\ ${ } ' \" é # no 1 ??? ? . << ~ null 1e3 010 = * 😀".split(),
    *["\n", "\r", "\t", " ", ": ", "\x85", "\u2028", "\ufeff", "\x7f", "\udcff"],
]


def saved_and_loaded(profile, folder):
    profile.save(folder / "profile/saved.yaml", overwrite=True)
    return ortcfg.load_profile("saved", config_dir=folder)


def test_any_text_survives_saving(profiles):
    folder, draw = profiles(), random.Random(0)
    mixed = ["".join(draw.choices(AWKWARD_TEXT, k=draw.randint(2, 5))) for _ in range(80)]
    for text in [*AWKWARD_TEXT, *mixed, "??${oc.decode:'?'}", "\\???", "${a}" * 500]:
        profile = ortcfg.Profile(
            {
                "description": text,
                "session.logid": text,
                "providers": [{"qnn": {"path": text}}],
                f"free_dimensions.{text}": 1,
                f"free_dimensions.{text}.b": 2,
            }
        )
        loaded = saved_and_loaded(profile, folder)
        assert (loaded, loaded.description) == (profile, text)


def test_every_setting_survives_saving(profiles):
    others = [
        {"unchecked.a": 10**100, "unchecked.b": 1.5, "unchecked.c": True, "unchecked.d": ""},
        {"unchecked.a": signal.SIGINT, "unchecked." + "a." * 60 + "a": 1},
        {"custom_ops_libraries": []},
        {"models.b": {"match": "???", "providers": [{"cuda": {"device_id": 1}}]}},
    ]
    saved = 0
    for values in [*({key: samples.values(key)[-1]} for key in samples.KEYS), *others]:
        try:
            profile = ortcfg.Profile(values)
        except ortcfg.ProfileError:  # A few settings need a companion.
            assert values not in others
            continue
        assert saved_and_loaded(profile, profiles()) == profile
        saved += 1
    assert saved > len(samples.KEYS) - 10


def test_a_profile_that_could_not_be_loaded_is_not_saved(tmp_path):
    profile = ortcfg.Profile({"custom_ops_libraries": ["a"] * 10_000})
    with pytest.raises(ortcfg.ProfileError, match="10000 values"):
        profile.save(tmp_path / "p.yaml")
    assert not (tmp_path / "p.yaml").exists()


def accepts(key, value):
    try:
        ortcfg.Profile({key: value})
    except ortcfg.ProfileError:
        return False
    return True


@pytest.mark.parametrize(
    "junk", [[[]], [None], {}, {"a": {"b": []}}, b"x", "\ud800", "a\0", object(), {1}, 1j]
)
def test_junk_is_refused_with_our_own_error(junk):
    assert [key for key in samples.KEYS if accepts(key, junk)] == []


@pytest.mark.parametrize("junk", ["", [], -7, 10**30, float("inf"), float("nan"), "junk"])
def test_what_only_a_text_or_a_list_can_hold_is_refused_elsewhere(junk):
    keys = [key for key in samples.KEYS if not isinstance(CATALOGUE[key].kind, Text | ListOf)]
    assert keys
    assert [key for key in keys if accepts(key, junk)] == []
