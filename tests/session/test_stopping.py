"""Timeouts, RunOptions and arun. A run that is not stopped here would take days."""

import asyncio
import gc
import random
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

import ortcfg
from tests.loops import ENDLESS, counter, steps
from tests.processes import python

QUIET = {"session.intra_op_num_threads": 1, "session.log_severity_level": 4}


@pytest.fixture
def session():
    with ortcfg.Session(counter(), QUIET) as opened:
        yield opened


def wait_until_running(session):
    while not session._native.runner.is_running():
        time.sleep(0.001)


async def until_running(session):
    while not session._native.runner.is_running():
        await asyncio.sleep(0.001)


@pytest.mark.parametrize("timeout", [0, 0.01, np.float32(0.01)])
def test_a_timeout_stops_the_run_and_leaves_the_session_usable(session, timeout):
    with pytest.raises(TimeoutError, match="timeout of") as raised:
        session.run(None, steps(ENDLESS), timeout=timeout)
    assert isinstance(raised.value, ortcfg.RunTimeoutError)
    for generous in (None, 600, 1e300, float("inf"), 10**400):
        assert session.run(None, steps(3), timeout=generous) == [3]


@pytest.mark.parametrize("timeout", [-1, float("nan"), "1", True])
def test_a_timeout_must_be_seconds(session, timeout):
    with pytest.raises(ortcfg.ArgumentError, match="timeout must be"):
        session.run(None, steps(1), timeout=timeout)


def test_a_timeout_stops_no_other_run_even_with_the_same_options(session):
    options = ortcfg.RunOptions()
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(session.run, None, steps(ENDLESS), options, timeout=600)
        wait_until_running(session)
        with pytest.raises(TimeoutError):
            session.run(None, steps(ENDLESS), options, timeout=0.02)
        still_running = session._native.runner.is_running() and not options.terminate
        options.terminate = True
        with pytest.raises(ortcfg.OrtError, match="terminate"):
            other.result()
    assert still_running


def test_terminate_holds_until_it_is_reset(session):
    options = ortcfg.RunOptions()
    options.terminate = True
    with pytest.raises(ortcfg.OrtError, match="terminate"):
        session.run(None, steps(1), options)
    assert session.run(None, steps(2)) == [2]
    options.terminate = False
    assert session.run(None, steps(2), options) == [2]


def test_a_call_keeps_the_profiles_run_keys_under_its_own(capfd):
    session = ortcfg.Session(counter(), {"run": {"logid": "profiles", "log_severity_level": 0}})
    options = ortcfg.RunOptions()
    options.logid = "callers"
    for given, tag in ((None, "profiles"), (options, "callers"), (None, "profiles")):
        capfd.readouterr()
        with pytest.raises(ortcfg.OrtError):
            session.run(None, {"steps": 1, "start": [1, 2], "step": [1, 2, 3]}, given, timeout=600)
        assert tag in capfd.readouterr().err


def test_run_entries_are_checked_and_reach_the_runtime():
    session = ortcfg.Session(counter(), QUIET | {"session.enable_cpu_mem_arena": False})
    options, shrinkage = ortcfg.RunOptions(), "memory.enable_memory_arena_shrinkage"
    with pytest.raises(ortcfg.ProfileError, match=shrinkage):
        options.add_run_config_entry(shrinkage[:-1], "cpu:0")
    options.add_run_config_entry("unchecked.new.entry", "1")
    assert options.get_run_config_entry("new.entry") == "1"
    assert session.run(None, steps(1), options) == [1]
    options.add_run_config_entry(shrinkage, "cpu:0")
    assert options.get_run_config_entry(shrinkage) == "cpu:0"
    with pytest.raises(ortcfg.OrtError, match="arena"):
        session.run(None, steps(1), options)


def test_what_belongs_to_the_official_api_points_there(session):
    class DeviceTensor:
        def __dlpack_device__(self):
            return 2, 0

    official = onnxruntime.InferenceSession(counter())
    value = onnxruntime.OrtValue.ortvalue_from_numpy(np.zeros(1, "f"))
    for attempt in (
        lambda: session.io_binding(),
        lambda: session.run_with_iobinding(None),
        lambda: session.run(None, official.io_binding()),
        lambda: session.run(None, steps(1), onnxruntime.RunOptions()),
        lambda: session.run(None, steps(1) | {"start": DeviceTensor()}),
        lambda: session.run(None, steps(1), out={"total": value}),
        lambda: ortcfg.RunOptions().add_active_adapter(None),
    ):
        with pytest.raises(ortcfg.OrtcfgError, match="ortcfg.InferenceSession"):
            attempt()
    assert not hasattr(session, "io_binding")


def test_deadlines_share_one_thread_and_a_plain_run_loads_nothing_for_them():
    python("""
        from ortcfg.model import tiny
        session = ortcfg.Session(tiny.relu(), {"session.intra_op_num_threads": 1})
        session.run(None, {"x": [1]})
        assert not {"asyncio", "ml_dtypes", "concurrent.futures"} & sys.modules.keys()
        before = threads()
        for seconds in range(700, 600, -1):
            session.run(None, {"x": [1]}, timeout=seconds)
        assert threads() == before + 1
    """)


def test_arun_leaves_the_loop_free_and_cancelling_ends_the_run(session, caplog):
    async def scenario():
        feed = steps(ENDLESS)
        given = weakref.ref(feed["start"])
        task = asyncio.create_task(session.arun(None, feed))
        del feed
        await until_running(session)
        gc.collect()
        assert given() is not None
        total = np.zeros(1, "f")
        assert (await session.arun(None, steps(4), out={"total": total}))[0] is total
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert not session._native.runner.is_running()
        with pytest.raises(ortcfg.RunTimeoutError):
            await session.arun(None, steps(ENDLESS), timeout=0.01)
        with pytest.raises(ortcfg.InputError):
            await session.arun(None, {})

    asyncio.run(scenario())
    gc.collect()
    assert not caplog.records


def test_a_call_that_waits_for_a_thread_can_time_out_or_be_cancelled(session):
    async def scenario():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        first = asyncio.create_task(session.arun(None, steps(ENDLESS)))
        await until_running(session)
        with pytest.raises(ortcfg.RunTimeoutError):
            await session.arun(None, steps(ENDLESS), timeout=0.01)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(session.arun(None, steps(ENDLESS)), 0.01)
        first.cancel()
        assert await session.arun(None, steps(2)) == [2]

    asyncio.run(scenario())


@pytest.mark.parametrize("seed", range(8))
def test_every_way_to_stop_races_with_close(seed):
    draw = random.Random(seed)
    session = ortcfg.Session(counter(), QUIET | {"session.intra_op_num_threads": 2})
    options, outcomes = ortcfg.RunOptions(), []

    async def cancelled():
        await asyncio.wait_for(session.arun(None, steps(ENDLESS)), 0.002)

    def until_closed(call):
        while True:
            try:
                assert call() == [5]
            except ortcfg.StateError:
                return outcomes.append("closed")
            except (TimeoutError, ortcfg.OrtError):
                pass

    calls = [
        lambda: session.run(None, steps(5), out={"total": np.empty(1, "f")}),
        lambda: session.run(None, steps(5), options, timeout=0.0001),
        lambda: session.run(None, steps(ENDLESS), timeout=0.002),
        lambda: session.run(None, steps(ENDLESS), options),
        lambda: asyncio.run(cancelled()),
    ]
    threads = [threading.Thread(target=until_closed, args=[call]) for call in calls]
    for thread in threads:
        thread.start()
    for _ in range(10):
        time.sleep(draw.random() / 300)
        options.terminate = draw.random() < 0.5
    session.close()
    options.terminate = True
    for thread in threads:
        thread.join()
    assert outcomes == ["closed"] * len(calls)
