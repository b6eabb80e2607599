"""The library under AddressSanitizer and ThreadSanitizer, and its reader of plans fuzzed."""

import random
import subprocess
from pathlib import Path

import pytest
from xxhash import xxh64

from native.preload import building
from ortcfg.backends.preload.lines import decoded, encoded
from ortcfg.cache.sealing import sealed_with
from ortcfg.launch.preloading import C_RECORD_VARIABLE
from ortcfg.recording import folder as recording_folder
from ortcfg.recording.layout import Manifest
from ortcfg.recording.reader import read_recording
from tests.c_programs import compile_program, needs_preload, variables_under
from tests.processes import ROOT, run

pytestmark = [pytest.mark.slow, needs_preload]

PROGRAMS = ROOT / "tests/differential/programs"
_CHECKS = ["-O1", "-g", "-Werror", "-fno-sanitize-recover=all"]


def test_a_damaged_plan_is_a_miss_and_is_read_safely(tmp_path):
    reader = tmp_path / "reader"
    source = Path(__file__).parent / "programs/plan_reader.c"
    building.compile_sources(tmp_path, reader, [*_CHECKS, "-fsanitize=address,undefined", source])
    draw = random.Random(0)

    def read(content, rounds):
        words = reader, "secret", str(rounds)
        done = subprocess.run(
            words, input=content, capture_output=True, env={"ASAN_OPTIONS": "detect_leaks=0"}
        )
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode().split()

    Path("secret").write_bytes(secret := draw.randbytes(64))
    # These sizes lie around the ends of the blocks of both hashes.
    for size in [0, 1, 3, 7, 35, 51, 52, 115, 116, 117, 244, 1000]:
        sealed = sealed_with(
            secret, encoded([("step", "é" * (size // 2) + "x" * (size % 2)), ("end",)])
        )
        assert read(sealed, 0) == [xxh64(sealed).hexdigest(), "1", "0"]
    lines = [("file", "secret", "", "0"), ("real_path", "secret", "/"), ("until", 5), ("end",)]
    assert decoded(encoded(lines))["file"] == [["secret", "", "0"]]
    assert read(sealed_with(secret, encoded(lines)), 20_000)[1:] == ["1", "0"]


@pytest.mark.parametrize("sanitizer", ["address,undefined", "thread"])
def test_programs_are_applied_and_recorded_cleanly(sanitizer, dense, tmp_path):
    flags = [*_CHECKS, f"-fsanitize={sanitizer}"]
    building.compile_sources(tmp_path / "build", tmp_path / "library.so", ["-shared", *flags])
    seen = tmp_path / "seen"
    seen.mkdir()
    recording_folder.begin(seen, Manifest("", [], "", None, [], [], True, 2**24))
    # The runtime is not instrumented, so the sanitizer cannot see how it orders its own threads.
    Path("suppressions").write_text(
        "called_from_lib:libonnxruntime.so\nrace:libonnxruntime\nmutex:__run_exit_handlers\n"
    )
    one_thread = "+profile=low_memory", "session.intra_op_num_threads=1", "verbose=true", "log=log"
    variables = variables_under(*one_thread) | {
        "LD_PRELOAD": tmp_path / "library.so",
        C_RECORD_VARIABLE: f"{seen}\x1f0\x1f1\x1f{2**24}",
        "ASAN_OPTIONS": "detect_leaks=0:verify_asan_link_order=0",
        "TSAN_OPTIONS": "suppressions=suppressions:report_thread_leaks=0:die_after_fork=0",
    }
    for name, status in [("c_calls", 3), ("c_errors", 0), ("c_forks", 0)]:
        program = compile_program(
            PROGRAMS / f"{name}.c", tmp_path, f"-fsanitize={sanitizer}", "-lstdc++"
        )
        # Where addresses are very random, ThreadSanitizer finds no room for itself.
        words = "setarch", "-R", "env", *(f"{n}={v}" for n, v in variables.items()), program
        done = run(*words)
        assert (done.returncode, "Sanitizer" in done.stderr) == (status, False), done.stderr[-4000:]
        assert "ortcfg: Opened" in done.stderr
    assert sum(process.listed_calls for process in read_recording(seen).processes) > 30
