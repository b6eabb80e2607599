"""What a name means, wherever it is given."""

import json

import pytest

import ortcfg
from ortcfg import registry
from tests.processes import python

THREADS = "session.intra_op_num_threads"


def threads(count):
    return lambda options: setattr(options, "intra_op_num_threads", count)


@pytest.fixture(params=["Session", "InferenceSession", "onnxruntime_options", "command line"])
def count_for(request, dense, cli):
    """The thread count that each route gives a profile."""

    def count(profile, config_dir=None):
        if request.param == "onnxruntime_options":
            return ortcfg.onnxruntime_options(profile, config_dir=config_dir).intra_op_num_threads
        if request.param == "command line":
            name = profile if isinstance(profile, str) else f"[{','.join(profile or ['default'])}]"
            folder = [f"config_dir={config_dir}"] if config_dir else []
            return cli(f"+profile={name}", *folder, "format=json").json["settings"][THREADS]
        session = getattr(ortcfg, request.param)(dense, profile=profile, config_dir=config_dir)
        return ortcfg.describe(session)["settings"][THREADS]

    return count


def test_a_named_folder_wins_over_register_profiles_but_not_over_a_hand(count_for, profiles):
    ortcfg.register_profiles()
    folder = profiles(low_cpu=f"{THREADS}: 9", default=f"{THREADS}: 8")
    assert count_for("low_cpu") == 1
    assert (count_for("low_cpu", folder), count_for(None, folder)) == (9, 8)
    registry.register("low_cpu", threads(5))
    assert count_for("low_cpu", folder) == 5
    assert registry.create("throughput").intra_op_num_threads == 1


def test_a_registered_file_serves_where_the_named_folder_has_none(count_for, profiles, tmp_path):
    ortcfg.register_profiles(profiles(low_cpu=f"{THREADS}: 7"))
    (tmp_path / "other/profile").mkdir(parents=True)
    assert count_for("low_cpu", tmp_path / "other") == 7


def test_a_list_layers_files_and_handlers_in_order(count_for):
    registry.register("five", threads(5))
    registry.register("double", lambda options: threads(2 * options.intra_op_num_threads)(options))
    registry.register("throughput", threads(6))
    assert count_for(["low_cpu", "five"]) == 5
    assert count_for(["five", "low_cpu"]) == 1
    assert count_for(["five", "stock", "double"]) == 10
    assert count_for(["low_cpu", "double"]) == 2
    assert count_for(["five", "throughput"]) == 6


def test_a_name_means_the_same_alone_in_a_list_and_when_loaded(count_for):
    registry.register("low_cpu", threads(5))
    assert count_for("low_cpu") == count_for(["low_cpu"]) == 5
    assert ortcfg.load_profile("low_cpu")[THREADS] == 5


def test_a_handler_may_build_on_the_file_of_its_own_name(count_for):
    def one_more(options):
        ortcfg.load_profile("low_cpu")(options)
        options.intra_op_num_threads += 1

    registry.register("low_cpu", one_more)
    assert count_for("low_cpu") == 2


def test_the_official_class_takes_the_options_that_the_registry_makes(dense):
    registry.register("five", threads(5))
    session = ortcfg.InferenceSession(dense, registry.create("five"))
    assert session.get_session_options().intra_op_num_threads == 5


def test_files_around_a_handler_still_compose_together(dense, profiles):
    registry.register("named", lambda options: setattr(options, "logid", "mine"))
    registry.register("unset", lambda options: setattr(options, "enable_mem_pattern", None))
    folder = profiles(
        first=f"{THREADS}: 3\nsession.enable_mem_pattern: false",
        last=f"session.logid: null\nrun.logid: t${{{THREADS}}}",
    )
    session = ortcfg.Session(dense, ["first", "named", "unset", "last"], config_dir=folder)
    assert ortcfg.describe(session)["settings"] == {THREADS: 3, "run.logid": "t3"}


def test_an_unknown_name_in_a_list_is_an_error(dense):
    with pytest.raises(ortcfg.ProfileNotFoundError, match="low_cpu"):
        ortcfg.Session(dense, ["default", "low-cpu"])


def test_auto_has_one_answer(dense):
    counts = python(f"""
        import json
        from ortcfg.machine import cpus
        cpus.physical_cores, cpus.cpu_quota = lambda *_: 8, lambda *_: None
        ortcfg.environment({{"env.workers": 2}})
        options = ortcfg.SessionOptions()
        ortcfg.load_profile("default")(options)
        sessions = ortcfg.Session({str(dense)!r}), ortcfg.InferenceSession({str(dense)!r})
        print(json.dumps([
            options.intra_op_num_threads,
            ortcfg.onnxruntime_options().intra_op_num_threads,
            *(ortcfg.describe(session)["settings"][{THREADS!r}] for session in sessions),
        ]))
    """)
    assert json.loads(counts) == [4] * 4


@pytest.mark.parametrize("written", ["debug", " [low_cpu, debug] ", "low_cpu,debug"])
def test_the_variable_takes_the_place_of_default_everywhere(dense, cli, monkeypatch, written):
    ortcfg.register_profiles()
    monkeypatch.setenv("ORTCFG_PROFILE", written)
    with ortcfg.patch():
        import onnxruntime

        patched = onnxruntime.InferenceSession(dense)
    for session in (ortcfg.Session(dense), ortcfg.InferenceSession(dense), patched):
        assert ortcfg.describe(session)["profile"].endswith("debug")
    assert cli("format=json").json["profile"].endswith("debug")

    assert ortcfg.describe(ortcfg.Session(dense, "default"))["profile"] == "default"
    assert not ortcfg.onnxruntime_options().enable_cpu_mem_arena
    assert ortcfg.load_profile().name.endswith("debug")
    assert cli("export", "to=json").json == dict(ortcfg.load_profile())
    registry.register_default(threads(3))
    assert ortcfg.describe(ortcfg.Session(dense))["settings"] == {THREADS: 3}


def test_a_wrong_name_in_the_variable_is_blamed_on_it(dense, monkeypatch):
    monkeypatch.setenv("ORTCFG_PROFILE", "fast_strat")
    with pytest.raises(ortcfg.ProfileNotFoundError, match="ORTCFG_PROFILE.*fast_start"):
        ortcfg.Session(dense)
