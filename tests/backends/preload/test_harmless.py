"""The library is loaded into every process below `run`, and must disturb none."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from native.preload import building
from ortcfg.backends.capi.library import runtime
from ortcfg.launch import preloading
from tests.backends.preload.test_applying import BY_PATH, answer, logged
from tests.c_programs import compile_program, needs_preload, under, variables_under
from tests.processes import run

pytestmark = needs_preload


def compile_plain(source, *flags):
    Path("plain.c").write_text(source)
    built = run("cc", "plain.c", *flags, "-o", "plain")
    return built.returncode == 0


def test_it_needs_only_libc_and_exports_three_functions():
    library = Path(preloading.FOLDER, building.file_names()[0])
    needed = [
        line for line in run("readelf", "-d", library).stdout.splitlines() if "NEEDED" in line
    ]
    assert all(any(n in line for n in ("libc.so", "libpthread", "ld-linux")) for line in needed)
    exported = run("nm", "-D", "--defined-only", library).stdout.split()[2::3]
    assert exported == ["__asan_default_options", "__gmon_start__", "ortcfg_unwrapped"]


def test_shells_and_a_users_own_preload(dense):
    assert compile_plain("long gethostid(void) { return 0x4242; }", "-shared")
    own = str(Path("plain").absolute())
    script = f'hostid | cat; (cd /; echo "${{LD_PRELOAD%%:*}}"); {compile_program(BY_PATH)}'
    done = under("run", "log=log", "--", "sh", "-c", script, env={"LD_PRELOAD": own})
    user, first, total = done.stdout.split()
    assert (user, first, float(total), done.stderr, len(logged())) == (
        "00004242",
        own,
        answer(),
        "",
        1,
    )


@pytest.mark.parametrize("options", ["", "ASAN_OPTIONS=detect_leaks=0"])
def test_a_child_that_was_built_with_address_sanitizer(options):
    assert compile_plain("int main(void) { return 7; }", "-fsanitize=address")
    done = under(
        "run", "--", "sh", "-c", f"{options} ./plain", env={"LSAN_OPTIONS": "detect_leaks=0"}
    )
    assert (done.returncode, done.stderr) == (7, "")


def test_two_runtimes_and_one_that_is_loaded_again(dense):
    shutil.copy(runtime().path, "second.so")
    program = compile_program("""
        show(open_path("dense.onnx", start()));
        OrtcfgApi first = ort;
        OrtEnv *first_environment = environment;
        for (int round = 0; round < 6; round++) {
            void *library = load("./second.so");
            check(ort.CreateEnv(2, "test", &environment));
            OrtSession *session = open_path("dense.onnx", NULL);
            show(session);
            ort.ReleaseSession(session);
            ort.ReleaseEnv(environment);
            dlclose(library);
        }
        ort = first;
        environment = first_environment;
        show(open_path("dense.onnx", NULL));""")
    done = under("run", "+profile=low_cpu", "log=log", "--", program)
    assert ([float(total) for total in done.stdout.split()], done.stderr) == ([answer()] * 8, "")
    assert [line["profile"] for line in logged()] == ["low_cpu"] * 8


def test_an_inner_run_takes_the_place_of_the_outer(dense):
    inner = sys.executable, "-m", "ortcfg", "run", "+profile=low_cpu", "log=log", "--"
    script = f'{compile_program(BY_PATH)}; echo "$LD_PRELOAD"'
    done = under("run", "+profile=debug", "log=outer", "--", *inner, "sh", "-c", script)
    assert [line["profile"] for line in logged()] == ["low_cpu"] and not os.path.exists("outer")
    assert done.stdout.count("libortcfg") == 1


def test_an_installation_in_a_folder_with_a_space(tmp_path, monkeypatch):
    folder = shutil.copytree(preloading.FOLDER, tmp_path / "my apps: new")
    monkeypatch.setattr(preloading, "FOLDER", str(folder))
    variables = {}
    preloading.add_preload(variables, preloading.C_RUN_VARIABLE, [])
    done = run("cat", "/proc/self/maps", env=variables)
    os.remove(os.path.dirname(variables["LD_PRELOAD"]))
    assert done.stderr == "" and "my apps: new/libortcfg" in done.stdout


@pytest.mark.parametrize(
    "script, reason",
    [
        (None, "cannot be started"),
        ("kill -9 $$", "without an answer"),
        ("printf 'nonsense' >&3", "without an answer"),
        ("exec sleep 600", "in time"),
    ],
)
def test_a_planner_that_fails_costs_the_profile_and_one_warning(dense, script, reason):
    variables = variables_under("+profile=fast_start")
    planner = Path("planner").absolute()
    if script:
        planner.write_text(f"#!/bin/sh\necho $$ >> started\n{script}\n")
        planner.chmod(0o755)
    fields = variables["_ORTCFG_C_RUN"].split("\x1f")
    fields[1], fields[3] = str(planner), "2000" if reason == "in time" else "60000"
    variables["_ORTCFG_C_RUN"] = "\x1f".join(fields)
    done = run(compile_program(BY_PATH + 'show(open_path("dense.onnx", NULL));'), env=variables)
    assert [float(total) for total in done.stdout.split()] == [answer()] * 2
    assert reason in done.stderr and done.stderr.count("\n") == 1
    if script:
        [process] = Path("started").read_text().split()
        assert not os.path.exists(f"/proc/{process}")


def test_the_planner_gets_nothing_of_the_programs(dense):
    variables = variables_under()
    planner = Path("planner").absolute()
    planner.write_text('#!/bin/sh\necho "$1 $LD_PRELOAD" > seen\n(ls -l /proc/$$/fd) >> seen\n')
    planner.chmod(0o755)
    variables["_ORTCFG_C_RUN"] = variables["_ORTCFG_C_RUN"].replace(sys.executable, str(planner))
    run(compile_program('fopen("private", "w");' + BY_PATH), env=variables, input="")
    seen = Path("seen").read_text()
    assert seen.startswith("-I \n") and "socket" in seen
    assert "private" not in seen and "pipe" not in seen


def test_our_own_sessions_are_planned_and_recorded_once(dense):
    code = "import ortcfg; ortcfg.Session('dense.onnx')"
    under("run", "log=log", "--", sys.executable, "-c", code)
    assert [line["api"] for line in logged()] == ["ortcfg"]
    under("record", "output=seen", "--", sys.executable, "-c", code)
    [model] = json.loads(Path("seen/summary.json").read_text())["models"]
    assert (model["api"], model["sessions"]) == ("ortcfg", 1)


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_a_standard_error_that_is_closed_or_full(dense, redirection):
    program = compile_program('fopen("own", "w");' + BY_PATH)
    done = under("run", "verbose=true", "--", "sh", "-c", f"{program} {redirection}")
    assert (done.returncode, float(done.stdout), Path("own").read_text()) == (0, answer(), "")
