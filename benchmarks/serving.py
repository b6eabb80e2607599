"""A gunicorn service on a socket of our own, for the benchmarks and the tests."""

import http.client
import json
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import psutil


class Service(NamedTuple):
    process: psutil.Popen
    port: int

    def ask(self) -> dict:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        connection.request("GET", "/")
        with connection.getresponse() as response:
            return json.load(response)

    def ask_each_worker(self, workers: int) -> list[dict]:
        """One answer from each. An answer names the worker that gave it."""
        answers, deadline = {}, time.monotonic() + 120
        with ThreadPoolExecutor(2 * workers) as pool:
            while len(answers) < workers:
                if time.monotonic() > deadline:
                    raise TimeoutError(f"Only {len(answers)} of {workers} workers answered.")
                for answer in pool.map(lambda _: self.ask(), range(4 * workers)):
                    answers[answer["worker"]] = answer
        return list(answers.values())


@contextmanager
def gunicorn(
    launcher: Sequence[str], words: Sequence[str], env: Mapping[str, str], **options
) -> Iterator[Service]:
    """`launcher` stands before the command, and `words` after it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        own = f"--bind fd://{listener.fileno()} --timeout 120 --no-control-socket".split()
        command = [*launcher, sys.executable, "-m", "gunicorn", *own, *words]
        process = psutil.Popen(command, env=env, pass_fds=[listener.fileno()], **options)
        try:
            yield Service(process, listener.getsockname()[1])
        finally:
            workers = process.children()
            process.terminate()
            try:
                process.wait(60)
            except (psutil.TimeoutExpired, subprocess.TimeoutExpired):
                for stuck in (process, *workers):
                    stuck.kill()
                raise
