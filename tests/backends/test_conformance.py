"""The manual's table of what wins, for each back end. What they do must not drift apart.

Each case says what a program sets, what the profile sets, and what follows. `Session` has no
options of its own, so it gets only the cases in which the program sets none.
"""

import json
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from tests import models
from tests.c_programs import compile_program, needs_known_runtime, needs_preload, under

THREADS, SPINNING = "session.intra_op_num_threads", "session.intra_op.allow_spinning"


class Case(NamedTuple):
    profile: str
    program: tuple = ()  # each is a kind of call and its arguments
    in_effect: dict | None = None  # None as a value means that the key is unset
    workers: int | None = None  # the threads that the session really starts
    batch: int = -1  # the size of the input's first axis, as the session reports it
    skipped: tuple = ()
    warnings: int = 0
    cache: tuple = ("off", "off")


CASES = {
    "the profile wins": Case(f"{THREADS}: 2", [("threads", 4)], {THREADS: 2}, workers=1),
    "the profile's entry wins": Case(
        f"{THREADS}: 1\n{SPINNING}: false", [("entry", SPINNING, "1")], {SPINNING: False}
    ),
    "the profile's dimension wins": Case(
        f"{THREADS}: 1\nfree_dimensions.batch: 2", [("dimension", "batch", 7)], batch=2
    ),
    "the rest stays": Case(
        "session.enable_mem_pattern: false",
        [("threads", 3), ("dimension", "batch", 2), ("entry", SPINNING, "0")],
        {THREADS: 3, SPINNING: False, "session.enable_mem_pattern": False},
        workers=2,
        batch=2,
    ),
    "auto leaves fewer": Case(f"{THREADS}: auto", [("threads", 1)], {THREADS: 1}, workers=0),
    "auto is a ceiling": Case(f"{THREADS}: auto", [("threads", 9)], {THREADS: 3}, workers=2),
    "zero is unset": Case(f"{THREADS}: auto", [("threads", 0)], {THREADS: 3}, workers=2),
    "a rule": Case(
        f"{THREADS}: 1\nmodels.a: {{match: 'dense*', {THREADS}: 4}}", (), {THREADS: 4}, workers=3
    ),
    "the shared pool": Case(
        "env.thread_pool.intra_op_num_threads: 3",
        [("threads", 0)],
        {THREADS: 3, SPINNING: False},
        workers=2,
    ),
    "denormals cannot apply": Case(
        f"{THREADS}: 1\nsession.set_denormal_as_zero: true",
        [("threads", 0)],
        {THREADS: 1, "session.set_denormal_as_zero": None},
        skipped=("session.set_denormal_as_zero",),
        warnings=1,
    ),
    "the cache": Case(f"{THREADS}: 1\ncache.enabled: true", cache=("built", "hit")),
    "the cache keeps a dimension": Case(
        f"{THREADS}: 1\ncache.enabled: true",
        [("dimension", "batch", 2)],
        batch=2,
        cache=("built", "hit"),
    ),
    "no cache for a program that saves": Case(
        f"{THREADS}: 1\ncache.enabled: true",
        [("level", 1), ("save", "saved.onnx")],
        skipped=("cache.enabled",),
        warnings=1,
        cache=("skipped", "skipped"),
    ),
}

_PYTHON = """
import os, numpy as np, onnxruntime as ort
{imports}
options = ort.SessionOptions()
{calls}
before = len(os.listdir("/proc/self/task"))
for _ in range(2):
    session = {opening}
    size = session.get_inputs()[0].shape[0]
    y = session.run(None, {{"x": np.float32(np.arange(128) % 7 / 7).reshape(2, 64)}})[0]
    workers = len(os.listdir("/proc/self/task")) - before
    print(f"{{y[0].sum():.2f}}", size if isinstance(size, int) else -1, workers if _ == 0 else "")
    del session
"""
_PYTHON_CALLS = {
    "threads": "options.intra_op_num_threads = {}",
    "level": "options.graph_optimization_level = ort.GraphOptimizationLevel({})",
    "save": "options.optimized_model_filepath = {}",
    "entry": "options.add_session_config_entry({}, {})",
    "dimension": "options.add_free_dimension_override_by_name({}, {})",
}
_C = """
OrtSessionOptions *options = start();
{calls}
for (int round = 0, before = threads(); round < 2; round++) {{
    OrtSession *session = open_path("dense.onnx", options);
    OrtTypeInfo *type;
    const OrtTensorTypeAndShapeInfo *info;
    int64_t shape[2];
    check(ort.SessionGetInputTypeInfo(session, 0, &type));
    check(ort.CastTypeInfoToTensorInfo(type, &info));
    check(ort.GetDimensions(info, shape, 2));
    printf(round ? "%.2f %d\\n" : "%.2f %d %d\\n", compute(session, NULL), (int)shape[0],
           threads() - before);
    ort.ReleaseSession(session);
}}
"""
_C_CALLS = {
    "threads": "check(ort.SetIntraOpNumThreads(options, {}));",
    "level": "check(ort.SetSessionGraphOptimizationLevel(options, {}));",
    "save": "check(ort.SetOptimizedModelFilePath(options, {}));",
    "entry": "check(ort.AddSessionConfigEntry(options, {}, {}));",
    "dimension": "check(ort.AddFreeDimensionOverrideByName(options, {}, {}));",
}


def command_for(api, calls):
    forms = _C_CALLS if api == "c" else _PYTHON_CALLS
    lines = "\n".join(forms[kind].format(*map(json.dumps, given)) for kind, *given in calls)
    if api == "c":
        return [compile_program(_C.format(calls=lines))]
    imports, opening = "", "ort.InferenceSession('dense.onnx', options)"
    if api == "ortcfg":
        imports, opening = "import ortcfg", "ortcfg.Session('dense.onnx')"
    return [sys.executable, "-c", _PYTHON.format(imports=imports, calls=lines, opening=opening)]


def each_case():
    for name, case in CASES.items():
        for api in ["python", "c"] if case.program else ["python", "c", "ortcfg"]:
            marks = [needs_preload, needs_known_runtime] if api == "c" else []
            yield pytest.param(api, case, id=f"{name}-{api}", marks=marks)


@pytest.mark.parametrize("api, case", list(each_case()))
def test_what_wins(api, case, dense, profiles):
    words = "--config-dir", profiles(app=case.profile), "+profile=app", "log=log.jsonl"
    done = under(
        "run", *words, "--", *command_for(api, case.program), env={"ORT_INTRA_OP_NUM_THREADS": 3}
    )
    assert done.returncode == 0, done.stdout + done.stderr
    (total, batch, workers), again = map(str.split, done.stdout.splitlines())
    assert [total, batch] == again and int(batch) == case.batch
    assert float(total) == pytest.approx(models.dense_result(models.SEVENTHS)[0].sum(), abs=0.02)
    assert case.workers in (None, int(workers))
    assert len(done.stderr.splitlines()) == done.stderr.count("ortcfg: ") == case.warnings

    first, second = map(json.loads, Path("log.jsonl").read_text().splitlines())
    assert (first["api"], first["cache"], second["cache"]) == (api, *case.cache)
    assert {key: first["settings"].get(key) for key in case.in_effect or ()} == (
        case.in_effect or {}
    )
    assert tuple(first["skipped"]) == case.skipped and first["settings"] == second["settings"]
    fields = (
        "model replaced_by profile rules settings sources skipped providers cache load_ms pid api"
    )
    assert first.keys() == set(fields.split())
