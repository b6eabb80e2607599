import json
import os
from typing import NamedTuple

import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before anything imports onnxruntime

import ortcfg
from ortcfg.cli.main import main
from tests import models

_AMBIENT = """ORTCFG_PROFILE ORTCFG_CONFIG_DIR ORT_INTRA_OP_NUM_THREADS ORT_INTER_OP_NUM_THREADS
WEB_CONCURRENCY ORT_LOAD_CONFIG_FROM_MODEL HYDRA_FULL_ERROR FORCE_COLOR""".split()


def pytest_addoption(parser):
    parser.addoption(
        "--every-profile",
        action="store_true",
        help="Run the differential test under every shipped CPU profile.",
    )


@pytest.fixture(autouse=True)
def _isolated(tmp_path_factory, tmp_path, monkeypatch):
    """Each test has an empty registry, cache and working directory, and its own measuring lock."""
    monkeypatch.setenv("_ORTCFG_MEASURE_LOCK", str(tmp_path_factory.mktemp("lock") / "lock"))
    monkeypatch.setenv("ORTCFG_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    for name in _AMBIENT:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("ortcfg.support.log._said", set())  # Each test gets every warning.
    monkeypatch.chdir(tmp_path)
    yield
    ortcfg.registry.reset()


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capfd):
    """The command line, in this process."""

    def run(*words):
        capfd.readouterr()
        status = main([str(word) for word in words])
        return Ran(status, *capfd.readouterr())

    return run


@pytest.fixture
def profiles(tmp_path):
    """Writes profile files by name, and returns their config folder."""

    def write(**texts):
        folder = tmp_path / "conf" / "profile"
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in texts.items():
            content = text if isinstance(text, bytes) else text.encode()
            (folder / f"{name}.yaml").write_bytes(content)
        return folder.parent

    return write


@pytest.fixture
def dense(tmp_path):
    return models.save(models.dense(), tmp_path / "dense.onnx")
