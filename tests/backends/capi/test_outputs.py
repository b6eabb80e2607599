"""Where a command's output goes, and what it may not replace."""

import json
import os
import shlex
import stat
import sys
from pathlib import Path

import pytest

import ortcfg
from tests.processes import run

EXPORT = "export", "+profile=low_cpu", "to=json"
EXPORTED = {"session.intra_op_num_threads": 1}


def in_shell(line):
    return run("sh", "-c", f"{shlex.quote(sys.executable)} -m ortcfg {line}")


@pytest.mark.parametrize(
    "words",
    [
        "export +profile=api to=json output=conf/profile/parent.yaml",
        "export +profile=api to=perf_test output=link",
        "+profile=api model=dense.onnx output=conf/profile/api.yaml",
        "+profile=api model=dense.onnx session.optimized_model_filepath=link",
        "model=dense.onnx output=conf/profile/default.yaml",
        "+profile=ruled model=dense.onnx output=conf/profile/parent.yaml",
        "bench profiles=[stock,api] model=dense.onnx output=conf/profile/parent.yaml",
        "tune +profile=api model=dense.onnx output=conf/profile/api.yaml",
    ],
)
def test_no_output_replaces_a_profile_that_the_command_read(cli, profiles, dense, words):
    # An empty file passes for an earlier export, so only its being in use protects it.
    texts = {"api": "defaults: [parent]", "parent": "", "default": ""}
    texts["ruled"] = "models.a: {match: other.onnx, profile: api}"
    folder = profiles(**texts)
    os.symlink(folder / "profile/parent.yaml", "link")
    for _composed_then_recalled in range(2):
        ran = cli(*words.split(), f"config_dir={folder}", "overwrite=true")
        assert ran.status == 1 and "also uses" in ran.err
    assert {path.stem: path.read_text() for path in folder.glob("profile/*")} == texts


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_mode(mode):
    path = Path("p.yaml")
    path.touch()
    path.chmod(mode)
    ortcfg.load_profile("low_cpu").save(path, overwrite=True)
    assert stat.S_IMODE(path.stat().st_mode) == mode and "threads" in path.read_text()


def test_a_pipe_is_written_to(cli):
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        assert cli(*EXPORT, "output=pipe").status == 0
        assert json.load(reader) == EXPORTED
    assert Path("pipe").is_fifo()


def test_a_device_is_written_to(cli):
    reader, terminal = os.openpty()
    assert cli(*EXPORT, f"output={os.ttyname(terminal)}", "overwrite=true").status == 0
    assert os.read(reader, 1) == b"{"
    os.close(reader), os.close(terminal)


def test_a_descriptor_is_written_where_it_stands(cli):
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        assert cli(*EXPORT, f"output=/dev/fd/{log.fileno()}").status == 0
    earlier, _, exported = Path("log").read_text().partition("\n")
    assert (earlier, json.loads(exported)) == ("earlier", EXPORTED)


@pytest.mark.parametrize(
    "line, cause", [("list >&-", "closed"), ("--help >&-", "closed"), ("list >/dev/full", "space")]
)
def test_standard_output_that_takes_nothing(line, cause):
    done = in_shell(line)
    [message] = done.stderr.splitlines()
    assert done.returncode == 1 and "standard output" in message and cause in message


def test_messages_do_not_stray_to_standard_output():
    done = in_shell("+profile=absent 2>&-")
    assert (done.returncode, done.stdout) == (1, "")
