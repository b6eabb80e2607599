"""Profiles in programs that call the C library. test_conformance.py has what Python shares."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from ortcfg.backends.capi.library import runtime
from tests import models
from tests.c_programs import (
    compile_program,
    needs_known_runtime,
    needs_preload,
    under,
    variables_under,
)
from tests.processes import needs_runtime, run

pytestmark = [needs_preload, needs_known_runtime]

THREADS = "session.intra_op_num_threads"
BY_PATH = 'show(open_path("dense.onnx", start()));'
BY_BYTES = 'show(open_bytes("dense.onnx", start()));'


def logged():
    lines = Path("log").read_text().splitlines()
    os.remove("log")
    return [json.loads(line) for line in lines]


def answer(seed=0):
    return pytest.approx(models.dense_result(models.SEVENTHS, seed)[0].sum(), abs=0.02)


class Counted:
    """A run's environment, in which each start of the planner is counted."""

    def __init__(self, *words):
        self.variables = variables_under("log=log", *words)
        fields = self.variables["_ORTCFG_C_RUN"].split("\x1f")
        script = Path("planner").absolute()
        script.write_text(f'#!/bin/sh\necho >> "{script}.count"\nexec "{fields[1]}" "$@"\n')
        script.chmod(0o755)
        self.variables["_ORTCFG_C_RUN"] = "\x1f".join([fields[0], str(script), *fields[2:]])

    def run(self, *command, seed=0, **variables):
        """How often the planner was asked, and the log's last line."""
        Path("planner.count").write_text("")
        done = run(*command, env=self.variables | variables)
        assert float(done.stdout.split()[-1]) == answer(seed), done.stderr
        return len(Path("planner.count").read_text()), logged()[-1]


def test_a_stored_plan_serves_until_a_fact_changes(dense):
    program, counted = compile_program(BY_PATH), Counted("+profile=fast_start")

    def asked_and_cache(*prefix, **keywords):
        asked, line = counted.run(*prefix, program, **keywords)
        return asked, line["cache"]

    assert (asked_and_cache(), asked_and_cache()) == ((1, "built"), (0, "hit"))
    before = dense.stat()
    dense.write_bytes(models.dense(1).SerializeToString())
    os.utime(dense, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert asked_and_cache(seed=1) == (1, "built")
    asked, line = counted.run(program, seed=1, ORT_INTRA_OP_NUM_THREADS=5)
    assert (asked, line["settings"][THREADS]) == (1, 5)
    if len(cpus := os.sched_getaffinity(0)) > 1:
        asked, line = counted.run("taskset", "-c", min(cpus), program, seed=1)
        assert (asked, line["settings"][THREADS]) == (1, 1)
    for weights in Path(os.environ["ORTCFG_CACHE_DIR"]).rglob("weights.bin"):
        weights.write_bytes(bytes(weights.stat().st_size))
    assert asked_and_cache(seed=1) == (1, "built")
    for record in Path(os.environ["ORTCFG_CACHE_DIR"]).glob("*/records/*/*"):
        record.chmod(0o666)
    assert asked_and_cache(seed=1) == (1, "hit")


def test_where_a_files_state_vouches_for_nothing_its_content_is_compared(request):
    folder = Path("/dev/shm", f"ortcfg-test-{os.getpid()}")
    request.addfinalizer(lambda: shutil.rmtree(folder))
    path = models.save(models.dense(), folder / "m.onnx")
    program = compile_program(f'show(open_path("{path}", start()));')
    counted = Counted("+profile=fast_start")
    assert [counted.run(program)[0] for _ in range(2)] == [1, 0]
    models.save(models.dense(1), path)
    assert counted.run(program, seed=1)[0] == 1


def test_bytes_are_cached_only_on_request_and_then_by_their_content(dense):
    program = compile_program(BY_BYTES)
    assert Counted("+profile=fast_start").run(program)[1]["cache"] == "skipped"
    counted = Counted("+profile=fast_start", "cache.models_from_bytes=true")
    found = []
    for seed in (0, 1, 0):
        models.save(models.dense(seed), dense)
        asked, line = counted.run(program, seed=seed)
        found.append((asked, line["cache"]))
    assert found == [(1, "built"), (1, "built"), (0, "hit")]


def test_with_an_unwritable_store_a_process_asks_once(dense, monkeypatch):
    monkeypatch.setenv("ORTCFG_CACHE_DIR", "/proc/self/none")
    program = compile_program(BY_PATH + 'show(open_path("dense.onnx", NULL));')
    asked, line = Counted("+profile=fast_start").run(program)
    assert (asked, line["cache"]) == (1, "skipped") and THREADS in line["settings"]


@needs_runtime(21)
def test_the_weights_are_mapped_from_the_entry(dense):
    code = BY_PATH + 'char line[80]; sprintf(line, "cat /proc/%d/maps", getpid()); system(line);'
    assert "weights.bin" in under("run", "+profile=fast_start", "--", compile_program(code)).stdout


def test_weights_from_memory_rule_out_the_cache_and_stay(dense):
    program = compile_program("""
        OrtSessionOptions *options = start();
        static float zeros[64];
        OrtMemoryInfo *memory;
        OrtValue *bias;
        check(ort.CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
        check(ort.CreateTensorWithDataAsOrtValue(memory, zeros, 256, (int64_t[]){64}, 1, 1, &bias));
        check(((OrtStatus *(*)(void *, char *, void *))table[150])(options, "b", bias));
        check(ort.AddFreeDimensionOverrideByName(options, "batch", 2));
        show(open_path("dense.onnx", options));""")
    done = under("run", "+profile=fast_start", "free_dimensions.batch=5", "log=log", "--", program)
    assert done.stdout == run(program).stdout and float(done.stdout) != answer()
    [line] = logged()
    assert "AddInitializer" in line["skipped"]["cache.enabled"]
    assert "cannot be remade" in line["skipped"]["free_dimensions.batch"]


def test_a_key_that_the_runtime_refuses_costs_only_itself_unless_strict(dense):
    Path("ops.so").write_text("no library")
    words = "+profile=low_cpu", "custom_ops_libraries=[ops.so]", "log=log"
    program = compile_program(BY_PATH)
    done = under("run", *words, "--", program)
    assert float(done.stdout) == answer() and done.stderr.count("ortcfg: ") == 1
    [line] = logged()
    assert (list(line["skipped"]), line["settings"]) == (["custom_ops_libraries"], {THREADS: 1})
    strict = under("run", *words, "strict=true", "--", program)
    assert strict.returncode == 3 and "ortcfg: " in strict.stdout and "ops.so" in strict.stdout


def test_a_model_for_another_cpu_is_an_error_under_any_profile(tmp_path):
    built = models.dense()
    built.metadata_props.add(key="ortcfg.block_layout", value="another CPU")
    models.save(built, tmp_path / "dense.onnx")
    done = under("run", "--", compile_program(BY_PATH))
    assert done.returncode == 3 and "wrong numbers" in done.stdout


def test_a_rule_matches_the_executable_or_a_library_on_the_stack(dense, profiles):
    Path("inner.c").write_text("void call(void (*function)(void)) { function(); }")
    assert run("cc", "-shared", "-fPIC", "inner.c", "-o", "libinner.so.2").returncode == 0
    Path("outer.c").write_text("""
        static void open_one(void) { open_path("dense.onnx", NULL); }
        int main(void) {
            start();
            open_one();
            ((void (*)(void *))dlsym(dlopen("./libinner.so.2", RTLD_NOW), "call"))(open_one);
        }""")
    rules = "models: {a: {match: {opened_by: my-app}}, b: {match: {opened_by: libinner.so.2}}}"
    words = "--config-dir", profiles(app=f"{THREADS}: 1\n{rules}"), "+profile=app", "log=log"
    under("run", *words, "--", compile_program(Path("outer.c"), name="my-app"))
    assert [line["rules"] for line in logged()] == [["a"], ["a", "b"]]


def test_the_profile_shapes_a_pool_that_the_program_makes(dense):
    program = compile_program("""
        load(LIBRARY);
        OrtThreadingOptions *pools;
        check(ort.CreateThreadingOptions(&pools));
        check(ort.SetGlobalIntraOpNumThreads(pools, 7));
        check(ort.SetGlobalInterOpNumThreads(pools, 1));
        check(ort.CreateEnvWithGlobalThreadPools(2, "test", pools, &environment));
        OrtSessionOptions *options = new_options();
        check(ort.DisablePerSessionThreads(options));
        show(open_path("dense.onnx", options));
        printf("%d", threads());""")
    words = "+profile=many_models", "env.thread_pool.intra_op_num_threads=3", "cache.enabled=true"
    done = under("run", *words, "strict=true", "log=log", "--", program)
    assert (done.stdout.split()[1:], done.stderr, logged()[0]["cache"]) == (["3"], "", "built")


def test_run_keys_reach_a_call_that_brings_no_options(tmp_path):
    ports = [[models.tensor(name, models.FLOAT, None)] for name in "xy"]
    failing = models.model([models.node("MatMul", ["x", "x"], ["y"])], *ports)
    models.save(failing, tmp_path / "failing.onnx")
    program = compile_program("""
        OrtSession *session = open_path("failing.onnx", start());
        OrtRunOptions *own;
        check(ort.CreateRunOptions(&own));
        compute(session, count > 1 ? own : NULL);""")
    for brings_options in ([], ["yes"]):
        done = under("run", "run.log_severity_level=4", "--", program, *brings_options)
        assert done.returncode == 3 and ("MatMul" in done.stderr) == bool(brings_options)


def test_providers_are_left_to_the_program(dense):
    done = under("run", "+profile=cuda", "log=log", "--", compile_program(BY_PATH))
    assert float(done.stdout) == answer() and "keeps its providers" in done.stderr
    assert "providers" in logged()[0]["skipped"]


def test_native_false_leaves_the_library_out_even_below_another_run(dense):
    program = compile_program(BY_PATH)
    inner = sys.executable, "-m", "ortcfg", "run", "native=false", "verbose=true"
    done = under("run", "verbose=true", "--", *inner, "--", "sh", "-c", f"{program}; env")
    assert done.stderr == "" and "LD_PRELOAD" not in done.stdout and "ASAN" not in done.stdout


def test_a_runtime_in_the_executable_is_reached_and_not_cached(dense):
    program = stand_in(runtime().version)
    done = under("run", "+profile=fast_start", "log=log", "--", program)
    [line] = logged()
    assert float(done.stdout) == answer() and "statically" in line["skipped"]["cache.enabled"]


@pytest.mark.parametrize(
    "version, words", [("1.17.3", "older than 1.20"), ("1.99.0", "Upgrade ortcfg")]
)
def test_a_runtime_that_is_older_or_newer_than_we_know(dense, version, words):
    done = under("run", "+profile=fast_start", "--", stand_in(version, is_shared=True))
    assert float(done.stdout) == answer()
    assert words in done.stderr and done.stderr.count("ortcfg: ") == 1


def stand_in(version, is_shared=False):
    """A program whose runtime has this version, and a table of its own with the real functions."""
    Path("stand_in.c").write_text(f"""
        static void *own[SLOT_COUNT];
        static void **get_api(uint32_t version) {{
            if (own[0]) return own;
            void *(*get_base)(void) = dlsym(dlopen(LIBRARY, RTLD_NOW), "OrtGetApiBase");
            void **real = ((void **(**)(uint32_t))get_base())[0](20);
            void **(*unwrapped)(void **) = dlsym(RTLD_DEFAULT, "ortcfg_unwrapped");
            return memcpy(own, unwrapped(real), sizeof own);
        }}
        static const char *get_version(void) {{ return "{version}"; }}
        static void *const base[] = {{get_api, get_version}};
        const void *OrtGetApiBase(void) {{ return base; }}
        const char as_large_as_a_runtime[1 << 20] = {{1}};""")
    code = """
        extern const void *OrtGetApiBase(void);
        take_functions(OrtGetApiBase);
        check(ort.CreateEnv(2, "test", &environment));
        show(open_path("dense.onnx", NULL));"""
    if not is_shared:
        return compile_program(code, Path(), "stand_in.c")
    library = compile_program(Path("stand_in.c"), Path(), "-shared", "-fPIC", name="stand_in.so")
    return compile_program(code, Path(), library)
