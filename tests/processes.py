"""Fresh processes, for whatever a process can do only once."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from ortcfg.backends.capi.library import runtime

ROOT = Path(__file__).parents[1]

_PREAMBLE = f"""
import os, sys, threading, time
sys.path.append({str(ROOT)!r})
import numpy as np
import ortcfg
x = np.random.default_rng(1).random((2, 64), np.float32)
def threads(): return len(os.listdir("/proc/self/task"))
def failure(call, *arguments):
    try: call(*arguments)
    except ortcfg.OrtcfgError as error: return f"{{type(error).__name__}}: {{error}}"
    raise AssertionError("no error")
"""


def environ(changes=None):
    merged = os.environ | {"OPENBLAS_NUM_THREADS": "1"} | (changes or {})
    return {name: str(value) for name, value in merged.items() if value is not None}


def run(*command, env=None, timeout=120, **options):
    words = list(map(str, command))
    return subprocess.run(
        words, env=environ(env), timeout=timeout, capture_output=True, text=True, **options
    )


def script(code):
    return [sys.executable, "-c", _PREAMBLE + textwrap.dedent(code)]


def python(code, *arguments, **options):
    """What the code printed. It must exit cleanly."""
    done = run(*script(code), *arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def command(*words, **options):
    return run(sys.executable, "-m", "ortcfg", *words, **options)


def needs_runtime(minor):
    return pytest.mark.skipif(runtime().minor < minor, reason=f"needs ONNX Runtime 1.{minor}")
