"""env.huge_pages: our allocator, glibc's tunable, and what `describe` says where neither works."""

import inspect
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto

import ortcfg
from ortcfg.launch.environment import environment_with, environment_without_profile
from ortcfg.launch.launcher import launch_of
from ortcfg.machine import huge_pages
from ortcfg.profiles.resolver import resolve
from tests import models
from tests.models import FLOAT, node, tensor
from tests.processes import command, python

KEY, ON = "env.huge_pages", "glibc.malloc.hugetlb=1"
NO_ARENA = {KEY: True, "session.enable_cpu_mem_arena": False}

needs_huge_pages = pytest.mark.skipif(
    bool(huge_pages.why_unavailable() or huge_pages.tunable_at_start())
    or not huge_pages.glibc_has_tunable(),
    reason="needs transparent huge pages, and glibc's tunable unset",
)


def filler():
    """y is `size` times -x, by way of tensors of several sizes."""
    nodes = [
        node("Expand", ["x", "size"], ["once"]),
        node("Concat", ["once", "once"], ["twice"], axis=0),
        node("Neg", ["twice"], ["negated"]),
        node("Slice", ["negated", "zero", "size"], ["y"]),
    ]
    inputs = [tensor("x", FLOAT, [1]), tensor("size", TensorProto.INT64, [1])]
    built = models.model(nodes, inputs, [tensor("y", FLOAT, ["n"])], {"zero": np.array([0])})
    return built.SerializeToString()


def fill(session, value, size, **options):
    return session.run(None, {"x": [value], "size": [size]}, **options)[0]


def is_advised(address):
    """Whether the kernel has been asked for huge pages at this address."""
    inside = False
    with open("/proc/self/smaps") as lines:
        for first, *rest in map(str.split, lines):
            if "-" in first:
                start, end = (int(part, 16) for part in first.split("-"))
                inside = start <= address < end
            elif inside and first == "VmFlags:":
                return "hg" in rest
    return False


@needs_huge_pages
@pytest.mark.parametrize("profile", ["low_memory", NO_ARENA])
def test_large_tensors_are_on_huge_pages_until_they_are_freed(tmp_path, profile):
    (tmp_path / "m.onnx").write_bytes(filler())
    python(
        inspect.getsource(fill)
        + inspect.getsource(is_advised)
        + f"""
session = ortcfg.Session("m.onnx", {profile!r})
assert ortcfg.describe(session)["skipped"] == {{}}
y = fill(session, 3, 500_000, timeout=600)
session.close()
address = y.ctypes.data
assert is_advised(address) and (y == -3).all()
del y
assert not is_advised(address)
assert not is_advised(fill(ortcfg.Session("m.onnx"), 3, 500_000).ctypes.data)
"""
    )


def test_threads_with_tensors_of_many_sizes_never_share_a_block():
    session = ortcfg.Session(filler(), "low_memory")
    sizes = np.random.default_rng(0).integers(1, 900_000, 60).tolist()
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(lambda size: fill(session, size, size), sizes))
    for size, output in zip(sizes, outputs, strict=True):
        assert output.shape == (size,) and (output == -size).all()


def test_running_out_of_memory_is_an_error(tmp_path):
    (tmp_path / "m.onnx").write_bytes(filler())
    python("""
        session = ortcfg.Session("m.onnx", "low_memory")
        assert "OrtError" in failure(session.run, None, {"x": [1], "size": [2**50]})
        session.run(None, {"x": [1], "size": [2**20]})
    """)


@needs_huge_pages
def test_the_shared_arena_and_the_allocator_take_turns(dense):
    python(f"""
        def opened(profile):
            session = ortcfg.Session({str(dense)!r}, profile)
            session.run(None, {{"x": x}})
            return session, ortcfg.describe(session)
        first, described = opened("low_memory")
        assert described["settings"]["{KEY}"]
        opened({{"env.arena.max_mem": "1GiB"}})
        _, described = opened("low_memory")
        assert "shared arena" in described["skipped"]["{KEY}"]
        assert "{KEY}" not in described["settings"]
        first.run(None, {{"x": x}})
    """)


@needs_huge_pages
def test_a_wish_that_cannot_be_granted_is_only_described(dense, caplog, monkeypatch):
    def reason(session):
        return ortcfg.describe(session)["skipped"][KEY]

    assert "keeps its memory" in reason(ortcfg.Session(dense, {KEY: True}))
    with ortcfg.patch("low_memory", strict=True):
        assert "too late" in reason(onnxruntime.InferenceSession(dense))
    monkeypatch.setattr(huge_pages, "read_words", lambda path: ["always", "madvise", "[never]"])
    assert "turned off" in reason(ortcfg.Session(dense, "low_memory"))
    assert not caplog.records


@needs_huge_pages
@pytest.mark.parametrize(
    "own, expected",
    [
        (None, ON),
        ("glibc.malloc.arena_max=2", f"glibc.malloc.arena_max=2:{ON}"),
        ("glibc.malloc.hugetlb=0", "glibc.malloc.hugetlb=0"),
    ],
)
def test_the_launcher_sets_the_tunable_unless_the_user_has(dense, own, expected):
    program = f"""
import json, os, onnxruntime, ortcfg
sessions = onnxruntime.InferenceSession({str(dense)!r}), ortcfg.Session({str(dense)!r})
skipped = [ortcfg.describe(session)["skipped"] for session in sessions]
print(json.dumps([os.environ["GLIBC_TUNABLES"], *skipped]))
"""
    words = "run", "+profile=low_memory", "strict=true", "--", sys.executable, "-c", program
    done = command(*words, env={"GLIBC_TUNABLES": own})
    assert done.stderr == ""
    tunables, *skipped = json.loads(done.stdout)
    assert tunables == expected
    assert [KEY in keys for keys in skipped] == [ON not in expected] * 2


@pytest.mark.parametrize("own", [{}, {"GLIBC_TUNABLES": "a=1"}, {"GLIBC_TUNABLES": ON}])
def test_an_inner_run_takes_back_only_our_tunable(own):
    outer = environment_with(launch_of(resolve("low_memory", None)), own)
    assert ON in outer["GLIBC_TUNABLES"]
    assert environment_without_profile(outer).get("GLIBC_TUNABLES") == own.get("GLIBC_TUNABLES")


def test_malloc_gets_thresholds_unless_the_user_has_set_them():
    own = {"MALLOC_TRIM_THRESHOLD_": "1000"}
    outer = environment_with(launch_of(resolve("low_memory", None)), own)
    assert (outer["MALLOC_MMAP_THRESHOLD_"], outer["MALLOC_TRIM_THRESHOLD_"]) == (
        "16777216",
        "1000",
    )
    inner = environment_with(launch_of(resolve("default", None)), outer)
    assert {name: inner[name] for name in inner if name.startswith("MALLOC_")} == own
