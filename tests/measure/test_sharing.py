"""Results, reports and tuned profiles name a program, and hold none of its secrets."""

import sys
from pathlib import Path

import pytest

import ortcfg
from ortcfg.cli.verbs.tune import how_to_use
from ortcfg.measure.subjects.replay.schedule import Schedule
from ortcfg.measure.subjects.replay.subject import ReplaySubject
from ortcfg.measure.tuning.space import Space
from ortcfg.settings.entries import Entry, check_entry
from ortcfg.settings.values import Settings
from tests.processes import command, run
from tests.recordings import program, record

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("measuring")]

SECRET = "hunter2"


def shared_text(*names):
    return " ".join(Path(name).read_text("utf-8") for name in names)


@pytest.mark.parametrize("code", ["pass", "import sys; sys.exit(f'bad key {sys.argv[1]}')"])
def test_the_files_of_a_command(cli, code):
    words = "bench", "rounds=1", "output=r.json", "report=r.html"
    ran = cli(*words, "--", sys.executable, "-S", "-c", code, f"--key={SECRET}")
    assert SECRET in ran.out and SECRET not in shared_text("r.json", "r.html")
    stored = ortcfg.BenchResult.load("r.json")
    assert stored.to_dict()["name"] == Path(sys.executable).name
    if code == "pass":
        assert "default was not seen to reach any session." in stored.notes
    else:
        assert stored.profiles[0].failure == "exited with status 1"


def test_the_report_of_a_recording(dense):
    code = f"""
        given = options(99, **{{"vendor.key": "{SECRET}"}})
        providers = [("CPUExecutionProvider", {{"token": "{SECRET}"}})]
        ort.InferenceSession("dense.onnx", given, providers).run(None, {{"x": x}})
        """
    done = command("record", "output=seen", "report=r.html", "--", *program(code), SECRET)
    page = shared_text("r.html")
    assert SECRET in done.stderr and SECRET not in page
    assert "vendor.key" in page and f"-- {Path(sys.executable).name} ..." in page


def test_a_failure_in_a_replay_quotes_the_runtime_only_on_the_terminal(cli, dense):
    record("session().run(None, {'x': x})")
    words = "recording=seen", "duration=0.01", "report=r.html", "overwrite=true"
    bench = "bench", "rounds=1", "free_dimensions.batch=7", "output=r.json"
    tune = (
        "tune",
        "space.free_dimensions.batch=[7]",
        "only=[free_dimensions.batch]",
        "samples=r.json",
    )
    for verb in (bench, tune):
        assert "invalid dimensions" in cli(*verb, *words).out
        assert "invalid dimensions" not in shared_text("r.json", "r.html")
        assert ortcfg.BenchResult.load("r.json").profiles[1].failure == "failed in the replay"


def test_a_rule_does_not_copy_the_programs_options(dense):
    code = f"""
        given = options(**{{"vendor.key": "{SECRET}"}})
        providers = [("CPUExecutionProvider", {{"token": "{SECRET}"}})]
        for model in ("dense.onnx", open("dense.onnx", "rb").read()):
            ort.InferenceSession(model, given, providers).run(None, {{"x": x}})
        """
    schedule = Schedule(record(code).recording)
    assert SECRET in str(schedule.sessions[0].setup.own_settings)
    providers = check_entry(Entry("providers", ["cuda", "cpu"], None)).value
    change = {"providers": providers, "unchecked.vendor.key": "other"}
    rules = Space(ReplaySubject(schedule), Settings(), Settings()).refinements(change)
    assert "providers" in str(rules) and SECRET not in str(rules)


@pytest.mark.parametrize("name", ["app", "null", "1.10", "a,b c", "it's"])
def test_the_command_that_tune_offers_survives_a_shell(dense, name):
    code = """
        s = ort.InferenceSession("dense.onnx")
        print(s.get_session_options().intra_op_num_threads, sys.argv[1:])
        """
    arguments = ["two\n  lines\n", "back\\slash", "'null'", "$HOME,*", ""]
    profile = Path("my conf/profile") / f"{name}.yaml"
    ortcfg.Profile({"session.intra_op_num_threads": 3}).save(profile)
    _, line = how_to_use(str(profile), [*program(code), *arguments])
    done = run("sh", "-c", f'ortcfg() {{ "{sys.executable}" -m ortcfg "$@"; }}\n{line}')
    assert done.stdout == f"3 {arguments}\n", done.stderr
