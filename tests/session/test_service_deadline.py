"""In the example service, a request that passes its deadline does not hold up the next ones."""

import socket
import subprocess
import sys

from tests.loops import ENDLESS, counter
from tests.processes import ROOT, environ
from tests.test_examples import post

# With one thread for runs, a run that went on would leave none for any later request.
_SERVE = """
import asyncio, sys, uvicorn
from concurrent.futures import ThreadPoolExecutor
async def serve():
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
    await uvicorn.Server(uvicorn.Config("service:app", fd=int(sys.argv[1]))).serve()
asyncio.run(serve())
"""


def test_requests_are_served_after_one_has_timed_out(tmp_path):
    (tmp_path / "loop.onnx").write_bytes(counter())
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = subprocess.Popen(
            [sys.executable, "-c", _SERVE, str(listener.fileno())],
            cwd=ROOT / "examples/web_service",
            env=environ({"MODEL": tmp_path / "loop.onnx", "DEADLINE": 2}),
            pass_fds=[listener.fileno()],
        )
        try:
            port, feed = listener.getsockname()[1], {"start": [0], "step": [1]}
            status, answer = post(port, feed | {"steps": ENDLESS})
            assert status == 504 and "timeout of 2 s" in answer["error"]
            for count in range(4):
                assert post(port, feed | {"steps": count}) == (200, {"outputs": [[count]]})
        finally:
            server.kill()
            server.wait()
