import http.client
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import hydra
import numpy as np
import psutil
import pytest
from hydra import compose, initialize_config_dir, initialize_config_module

import ortcfg
from ortcfg.profiles.files import ProfileFiles
from tests.models import X, dense_result
from tests.processes import ROOT, environ, run

VERSION_BASE = {"version_base": "1.3"} if hydra.__version__.startswith("1.3.") else {}


def test_the_hydra_application(dense):
    app = sys.executable, ROOT / "examples/hydra_app/app.py", f"encoder.model={dense}"
    overridden = run(*app, "encoder.runtime.session.intra_op_num_threads=1")
    assert "'session.intra_op_num_threads': 1" in overridden.stdout, overridden.stderr
    assert "'cache.enabled': True" in run(*app, "profile@encoder.runtime=low_memory").stdout
    assert "Did you mean 'session.logid'" in run(*app, "+encoder.runtime.session.logit=a").stderr


@pytest.mark.parametrize("name", ProfileFiles(None).names())
def test_plain_hydra_reads_every_shipped_profile_as_we_do(name):
    with initialize_config_module("ortcfg.conf", **VERSION_BASE):
        config = compose(overrides=[f"+profile@a.b={name}"])
    assert ortcfg.Profile(config.a.b) == ortcfg.load_profile(name)


def test_a_hydra_application_can_override_a_saved_profile(profiles):
    values = {"session.intra_op.allow_spinning": False, "session.logid": "1e3"}
    folder = profiles()
    ortcfg.Profile(values).save(folder / "profile/saved.yaml")
    with initialize_config_dir(str(folder), **VERSION_BASE):
        config = compose(overrides=["+profile@a=saved", "a.session.intra_op.allow_spinning=true"])
    assert dict(ortcfg.Profile(config.a)) == values | {"session.intra_op.allow_spinning": True}


def test_a_hydra_application_inherits_from_a_subfolder(profiles):
    (profiles() / "profile/team").mkdir()
    folder = profiles(**{"team/api": "defaults: [/profile/low_cpu@_here_, _self_]"})
    (folder / "app.yaml").write_text("hydra: {searchpath: [pkg://ortcfg.conf]}")
    with initialize_config_dir(str(folder), **VERSION_BASE):
        config = compose("app", ["+profile@a=team/api"])
    ours = ortcfg.load_profile("team/api", config_dir=folder)
    assert ortcfg.Profile(config.a) == ours == ortcfg.load_profile("low_cpu")


def post(port, body):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request("POST", "/run", json.dumps(body))
    with connection.getresponse() as response:
        return response.status, json.load(response)


def test_the_web_service(dense):
    def started_workers(server):
        maps = (Path(f"/proc/{child.pid}/maps") for child in psutil.Process(server.pid).children())
        return sum("libonnxruntime" in path.read_text() for path in maps)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        words = f"-m uvicorn service:app --fd {listener.fileno()} --timeout-worker-healthcheck 60"
        server = subprocess.Popen(
            [sys.executable, *words.split(), "--app-dir", ROOT / "examples/web_service"],
            env=environ({"MODEL": dense, "WEB_CONCURRENCY": 3}),
            pass_fds=[listener.fileno()],
        )
        try:
            port, deadline = listener.getsockname()[1], time.monotonic() + 60
            while started_workers(server) < 3:
                assert time.monotonic() < deadline
                time.sleep(0.1)
            for _ in range(6):
                _, answer = post(port, {"x": X.tolist()})
                np.testing.assert_allclose(answer["outputs"][0], dense_result(), atol=1e-4)
            assert post(port, {"z": 1})[0] == 400
        finally:
            server.terminate()
            server.wait(60)
    assert len(os.listdir(Path(os.environ["ORTCFG_CACHE_DIR"], "ortcfg-cache/models"))) == 1


def test_a_rule_in_a_hydra_application_takes_the_applications_own_profile(profiles, dense):
    folder = profiles(
        low_cpu="session.intra_op_num_threads: 5",
        app="models: {all: {match: '*', profile: low_cpu}}",
    )
    with initialize_config_dir(str(folder), **VERSION_BASE):
        session = ortcfg.Session(dense, compose(overrides=["+profile@a=app"]).a)
    assert ortcfg.describe(session)["settings"]["session.intra_op_num_threads"] == 5
