"""Processes below `run` that are built or installed otherwise than ortcfg is."""

import platform
from pathlib import Path

import pytest

from tests.launch.test_other_interpreter import check_that_it_is_reached
from tests.processes import ROOT, command, run

LOADERS = ROOT / "build/loaders"
# It needs no C library, so any loader can start it.
_EXIT_WITH_7 = {
    "-m32": 'void _start(void) { __asm__("mov $1, %eax; mov $7, %ebx; int $0x80"); }',
    "-m64": 'void _start(void) { __asm__("mov $60, %eax; mov $7, %edi; syscall"); }',
}


def test_python_3_10_without_ortcfg(dense):
    check_that_it_is_reached(ROOT / "build/conda/python-3.10/bin/python")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the programs are for x86")
@pytest.mark.parametrize(
    "width, loader", [("-m32", "lib32/ld-linux.so.2"), ("-m64", "x86_64-linux-musl/libc.so")]
)
def test_a_child_for_32_bits_or_musl_runs_as_it_does_alone(width, loader):
    Path("child.c").write_text(_EXIT_WITH_7[width])
    found = next(LOADERS.glob(f"**/{loader}"))
    flags = width, "-nostdlib", "-fPIE", "-pie", f"-Wl,--dynamic-linker={found}"
    assert run("cc", "child.c", *flags, "-o", "child").returncode == 0
    assert run("./child").returncode == 7
    done = command("run", "--", "./child")
    assert (done.returncode, done.stderr) == (7, "")
    # The same child does complain of a library that it cannot load.
    foreign = ROOT / "ortcfg/backends/preload/libortcfg-x86_64.so"
    assert run("./child", env={"LD_PRELOAD": foreign}).stderr
