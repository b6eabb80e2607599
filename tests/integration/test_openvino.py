"""The real OpenVINO build of the runtime, from a folder of its own."""

import sys

import pytest

from tests.processes import python, run

pytestmark = pytest.mark.xdist_group("openvino")


@pytest.fixture(scope="module")
def openvino(tmp_path_factory):
    folder = tmp_path_factory.mktemp("openvino")
    words = f"-m pip install --no-deps --no-compile --target {folder} onnxruntime-openvino"
    assert run(sys.executable, *words.split(), timeout=600).returncode == 0
    return {"PYTHONPATH": folder}


@pytest.mark.parametrize("options", [{"precison": "FP32"}, {"precision": "FP99"}])
def test_a_bad_option_is_not_blamed_on_a_missing_package(openvino, dense, options):
    said = python(
        f"""
        profile = {{"providers": [{{"openvino": {options}}}]}}
        print(failure(ortcfg.Session, {str(dense)!r}, profile))
        print(failure(ortcfg.onnxruntime_kwargs, profile))
        """,
        env=openvino,
    )
    assert said.count("refused its options") == 2 and "onnxruntime-openvino" not in said


def test_its_booleans_are_taken(openvino, dense):
    python(
        f"""
        profile = {{"providers": [{{"openvino": {{"disable_dynamic_shapes": 1}}}}]}}
        for open_ in (ortcfg.Session, ortcfg.InferenceSession):
            session = open_({str(dense)!r}, profile=profile)
            assert session.get_providers()[0] == "OpenVINOExecutionProvider"
        """,
        env=openvino,
    )
