import sysconfig

import numpy
import pytest

from native.declarations import declarations
from ortcfg.backends.capi import _run
from tests import models
from tests.processes import ROOT, python, run

pytestmark = pytest.mark.slow

_GROWTH = """
def growth(work, times):
    import gc, psutil
    def resident():
        gc.collect()
        return psutil.Process().memory_info().rss
    for _ in range(times // 5): work()
    before = resident()
    for _ in range(times): work()
    return resident() - before
"""

# Less than the smallest allocation would come to, were one lost in each of a million calls.
FLAT = 2 * 2**20


def growth(setup, work, times):
    return int(python(f"{_GROWTH}\n{setup}\ndef work():\n    {work}\nprint(growth(work, {times}))"))


def test_the_measure_sees_a_leak():
    assert growth("kept = []", "kept.append(bytearray(8))", 100_000) > FLAT


def test_a_million_runs(dense):
    setup = f"session = ortcfg.Session({str(dense)!r}, 'low_cpu')"
    assert growth(setup, "session.run(['y'], {'x': x})", 1_000_000) < FLAT


def test_failing_runs(dense):
    setup = (
        f"session = ortcfg.Session({str(dense)!r}, {{'run.log_severity_level': 4}})\n"
        "feeds = [{'x': x[:, :3]}, {'x': x.astype(int)}, {}]"
    )
    assert growth(setup, "[failure(session.run, None, feed) for feed in feeds]", 50_000) < FLAT


def test_sequences_of_maps(tmp_path):
    setup = (
        f"session = ortcfg.Session({str(models.save(models.classifier(), tmp_path / 'c.onnx'))!r})"
    )
    assert growth(setup, "session.run(None, {'x': [[1.0, 2.0]] * 2})", 50_000) < FLAT


def test_ten_thousand_options():
    setup = (
        "from ortcfg.backends.capi.options import NativeOptions\n"
        "from tests.native_options import plan_of\n"
        "plan = plan_of(ortcfg.load_profile('low_memory')._settings)"
    )
    assert growth(setup, "NativeOptions(plan)", 10_000) < FLAT


def test_a_thousand_sessions(dense):
    work = f"with ortcfg.Session({str(dense)!r}, profile) as session: session.run(None, {{'x': x}})"
    assert growth("profile = ortcfg.load_profile()", work, 1000) < FLAT


def test_runs_with_a_timeout_options_and_arrays_for_outputs(dense):
    setup = (
        f"session = ortcfg.Session({str(dense)!r}, 'low_cpu')\n"
        "options, y = ortcfg.RunOptions(), np.empty_like(x)"
    )
    work = "session.run(None, {'x': x}, options, timeout=600, out={'y': y})"
    assert growth(setup, work, 50_000) < FLAT


_IS_FREE_THREADED = sysconfig.get_config_var("Py_GIL_DISABLED")
_SANITIZED = """session/test_session session/test_stopping backends/capi/test_out
machine/test_huge_pages"""
# The other tests of huge pages start processes, which would not load the sanitized build.
_IN_THIS_PROCESS = "not test_huge_pages or never_share_a_block"


@pytest.fixture
def sanitized(tmp_path):
    """The run path, built with AddressSanitizer and with warnings as errors."""
    (tmp_path / "ortcfg_api.h").write_text(declarations())
    includes = (tmp_path, sysconfig.get_path("include"), numpy.get_include())
    limited_api = [] if _IS_FREE_THREADED else ["-DPy_LIMITED_API=0x030B0000"]
    built = run(
        *"cc -std=c11 -O1 -g -shared -fPIC -fsanitize=address -Wall -Wextra -Werror".split(),
        *limited_api,
        *(f"-isystem{folder}" for folder in includes),
        *ROOT.glob("native/run/*.c"),
        "-o_run.so",
    )
    assert built.returncode == 0, built.stderr
    return tmp_path / "_run.so"


def test_the_run_path_is_clean_under_address_sanitizer(sanitized):
    libraries = (run("cc", f"-print-file-name={name}") for name in ("libasan.so", "libstdc++.so.6"))
    env = {
        "LD_PRELOAD": " ".join(found.stdout.strip() for found in libraries),
        "ASAN_OPTIONS": "detect_leaks=0",  # the interpreter's own would drown ours
        # A free-threaded Python cannot be made to use malloc.
        "PYTHONMALLOC": "default" if _IS_FREE_THREADED else "malloc",
    }
    python(
        f"""
        import importlib.util, pytest
        spec = importlib.util.spec_from_file_location({_run.__name__!r}, {str(sanitized)!r})
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        tests = {[str(ROOT / f"tests/{name}.py") for name in _SANITIZED.split()]!r}
        assert pytest.main(["-qp", "no:cacheprovider", "-k", {_IN_THIS_PROCESS!r}, *tests]) == 0
        assert sys.modules["ortcfg.backends.capi.session"]._run.__file__ == spec.origin
        """,
        env=env,
    )
