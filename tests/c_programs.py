"""Small C programs that load the runtime's library, and know nothing of ortcfg."""

import os
import sys
from pathlib import Path

import pytest

from native.preload import building, slots
from ortcfg.backends.capi.library import runtime
from ortcfg.version import NEWEST_KNOWN_RUNTIME
from tests.processes import run

needs_preload = pytest.mark.skipif(not building.can_be_built(), reason="needs Linux with glibc")
needs_known_runtime = pytest.mark.skipif(
    runtime().minor > NEWEST_KNOWN_RUNTIME, reason="a newer runtime gets no cache in C"
)

CLIENT = Path(__file__).with_name("c_client.h")
_ENTRIES = ", ".join(
    f"[{f.slot}] = offsetof(OrtcfgApi, {f.name}) + 1" for f in slots.FUNCTIONS if f.since == 20
)


def compile_program(source, folder=Path(), *flags, name="program"):
    """`source` is a file, or the body of `main`. The runtime's headers are not needed."""
    folder = Path(folder).absolute()
    (folder / "ortcfg_api.h").write_text(slots.declarations())
    if not isinstance(source, Path):
        text, source = source, folder / f"{name}.c"
        source.write_text(f"int main(int count, char **words) {{\n{text}\nreturn 0;\n}}\n")
    built = run(
        *f"cc -g -pthread -D_GNU_SOURCE -include {CLIENT}".split(),
        f"-I{folder}",
        f'-DLIBRARY="{runtime().path}"',
        f"-DOFFSETS={_ENTRIES}",
        source,
        *flags,
        "-ldl",
        "-o",
        folder / name,
    )
    assert built.returncode == 0, built.stderr
    return str(folder / name)


def under(*words, env=None, **options):
    """Run `ortcfg WORDS`. The command follows `--` among them."""
    return run(sys.executable, "-m", "ortcfg", *words, env=env, **options)


def variables_under(*words):
    """What `ortcfg run WORDS` adds to the environment."""
    listed = under("run", *words, "--", "env", "-0").stdout.split("\0")[:-1]
    found = dict(item.split("=", 1) for item in listed)
    return {name: value for name, value in found.items() if os.environ.get(name) != value}
