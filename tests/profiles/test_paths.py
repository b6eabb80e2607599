"""A word that ends in .yaml or .yml is the path of a file, wherever a name is taken."""

from pathlib import Path

import pytest

import ortcfg
from tests.processes import command
from tests.recordings import program

THREADS, LOGID = "session.intra_op_num_threads", "session.logid"


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, "utf-8")


@pytest.mark.parametrize("path", ["./latency.yaml", "latency.yml", "my app/é.YAML", "a/../b.yaml"])
def test_every_entry_point_takes_a_path(cli, dense, monkeypatch, path):
    Path("a").mkdir()
    write(path, f"{THREADS}: 3")
    for given in (path, Path(path), Path(path).absolute(), ["low_cpu", path]):
        assert dict(ortcfg.load_profile(given)) == {THREADS: 3}
        assert ortcfg.describe(ortcfg.Session(dense, given))["settings"] == {THREADS: 3}
    assert cli(f"+profile={path}", "format=json").json["settings"] == {THREADS: 3}
    monkeypatch.setenv("ORTCFG_PROFILE", path)
    assert ortcfg.load_profile()[THREADS] == 3


def test_a_missing_file_is_not_the_profile_of_that_name():
    with pytest.raises(ortcfg.ProfileNotFoundError, match="no file .*write latency"):
        ortcfg.load_profile("./latency.yaml")


def test_parents_are_looked_for_beside_the_file_first():
    write("team/default.yaml", f"defaults: [default]\n{LOGID}: ours")
    write("team/app.yaml", "defaults: [default.yaml, low_cpu]")
    expected = dict(ortcfg.load_profile(["default", "low_cpu"])) | {LOGID: "ours"}
    assert dict(ortcfg.load_profile("team/app.yaml")) == expected


def test_inside_a_profile_a_suffix_keeps_its_meaning(profiles):
    write("low_cpu.yaml", f"{THREADS}: 7")
    folder = profiles(app="defaults: [low_cpu.yaml]\nmodels.m: {match: m, profile: low_cpu.yaml}")
    assert ortcfg.load_profile("app", config_dir=folder)[THREADS] == 1


def test_a_warm_start_follows_the_working_directory_and_edits(dense):
    code = f"print(ort.InferenceSession({str(dense)!r}).get_session_options().intra_op_num_threads)"
    for folder, threads in (("a", 3), ("b", 4), ("a", 5), ("a", 5)):
        write(f"{folder}/app.yaml", f"{THREADS}: {threads}")
        done = command("run", "+profile=./app.yaml", "--", *program(code, Path(folder)), cwd=folder)
        assert done.stdout == f"{threads}\n", done.stderr


def test_an_output_never_replaces_the_profile_that_was_named_by_its_path(cli, dense):
    write("app.yaml", f"{THREADS}: 1")
    ran = cli("tune", "+profile=./app.yaml", f"model={dense}", "output=app.yaml", "overwrite=true")
    assert ran.status == 1 and "also uses" in ran.err
