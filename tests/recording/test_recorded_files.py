"""A replay uses the weights and libraries that the program loaded, and no others."""

import json
import shutil
import sys
from pathlib import Path

import pytest

import ortcfg
from ortcfg.backends.capi.library import runtime
from ortcfg.recording.checking import recorded_models
from ortcfg.recording.libraries import libraries_of
from ortcfg.recording.reader import read_recording
from tests import models
from tests.processes import run
from tests.recordings import record

needs_compiler = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("cc"), reason="needs a C compiler"
)
WITH_LIBRARY = """
given = options()
given.register_custom_ops_library({!r})
ort.InferenceSession("dense.onnx", given).run(None, {{"x": x}})
"""


def build_library(path, mark):
    """Loading it into a session creates a file named `mark`."""
    body = f'fclose(fopen("{Path(mark).absolute()}", "w"));'
    source = f"#include <stdio.h>\nvoid *RegisterCustomOps(void *o, void *a) {{ {body} return 0; }}"
    run("cc", "-shared", "-fPIC", "-xc", "-o", path, "-", input=source, check=True)


def edit_manifest(**changes):
    path = Path("seen/recording.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("model", ["'model.onnx'", "open('model.onnx', 'rb').read()"])
def test_weights_that_were_replaced_while_the_program_ran_are_refused(tmp_path, model):
    models.save(models.dense(), tmp_path / "model.onnx", weights="weights.bin")
    folder = "'session.model_external_initializers_file_folder_path': os.getcwd()"
    if "open" in model and runtime().minor < 21:
        pytest.skip("needs ONNX Runtime 1.21")
    done = record(
        f"""
        ort.InferenceSession({model}, options(**{{{folder}}})).run(None, {{"x": x}})
        before = os.stat("weights.bin")
        with open("weights.bin", "r+b") as file:
            file.write(b"other")
        os.utime("weights.bin", ns=(before.st_atime_ns, before.st_mtime_ns))
        """
    )
    with pytest.raises(ortcfg.FileError, match="weights.bin' has changed.*while the program ran"):
        recorded_models(done.recording)


def test_a_copy_of_the_weights_passes_and_an_unsealed_recording_notices_a_change(tmp_path):
    models.save(models.dense(), tmp_path / "model.onnx", weights="weights.bin")
    done = record("session('model.onnx').run(None, {'x': x})")
    sealed = Path("seen/recording.json").read_text()
    edit_manifest(journals=None, model_files=None, hashes=None)
    assert len(recorded_models(done.recording)) == 1
    Path(shutil.copy("weights.bin", "copy.bin")).replace("weights.bin")
    with pytest.raises(ortcfg.FileError, match="weights.bin' has changed"):
        recorded_models(done.recording)
    Path("seen/recording.json").write_text(sealed)
    assert len(recorded_models(done.recording)) == 1


@needs_compiler
@pytest.mark.parametrize(
    "code",
    [
        WITH_LIBRARY.format("./ops.so"),
        "import ortcfg; ortcfg.Session('dense.onnx', {'custom_ops_libraries': ['ops.so']})"
        ".run(None, {'x': x})",
    ],
    ids=["official", "own"],
)
def test_a_changed_library_is_refused_even_if_it_is_named(cli, dense, code):
    build_library("ops.so", "first")
    record(code)
    Path("first").unlink()
    assert cli("trace", "recording=seen", "duration=0.01").status == 0
    assert Path("first").exists()
    build_library("ops.so", "second")
    for verb in ("check", "trace", "bench", "tune"):
        ran = cli(verb, "+profile=stock", "recording=seen", "custom_ops_libraries=[ops.so]")
        assert ran.status == 1 and "ops.so' has changed" in ran.err
    assert not Path("second").exists()


@needs_compiler
@pytest.mark.parametrize(
    ("written", "path", "doubt"),
    [
        ("libops.so", "lib/libops.so", "cannot be verified"),
        ("seen/ops.so", "seen/ops.so", "lies inside the recording"),
    ],
)
def test_a_doubtful_library_must_be_named(cli, dense, monkeypatch, written, path, doubt):
    Path("lib").mkdir()
    build_library("lib/libops.so", "ran")
    code = "import shutil; shutil.copy('lib/libops.so', 'seen/ops.so')"
    record(code + WITH_LIBRARY.format(written), env={"LD_LIBRARY_PATH": Path("lib").absolute()})
    Path("ran").unlink()
    for verb in ("check", "trace", "bench", "tune"):
        ran = cli(verb, "+profile=stock", "recording=seen")
        assert ran.status == 1 and doubt in ran.err
    assert not Path("ran").exists()
    assert cli("check", "+profile=stock", "recording=seen", "custom_ops_libraries=[x.so]").status
    monkeypatch.setenv("LD_LIBRARY_PATH", str(Path("lib").absolute()))
    named = cli("check", "+profile=stock", "recording=seen", f"custom_ops_libraries=[{path}]")
    assert named.status == 0, named.err
    for verb in (["trace"], ["bench", "rounds=1"]):
        ran = cli(*verb, "duration=0.01", "recording=seen", f"custom_ops_libraries=[{path}]")
        assert ran.status == 0, ran.err
        Path("ran").unlink()


def test_the_libraries_of_providers_count_too(dense):
    record("session()")
    recording = read_recording("seen")
    [process] = recording.processes
    [setup] = process.setups
    plugins = {"TensorrtExecutionProvider": {"trt_extra_plugin_lib_paths": "/a.so;/b.so"}}
    providers = [{"mine": {"library": "/ep.so"}}]
    process.setups[0] = setup._replace(
        options=setup.options._replace(providers=plugins),
        names_profile=True,
        described={"settings": {"providers": providers}},
    )
    libraries = [str(Path(path).absolute()) for path in ("/ep.so", "/a.so", "/b.so")]
    assert libraries_of(process.setups[0]) == libraries
    with pytest.raises(ortcfg.FileError, match="ep.so', which cannot be verified"):
        recorded_models(recording)
    named = ortcfg.Profile({"providers": [*providers, plugins]})
    assert len(recorded_models(recording, [named._settings])) == 1
