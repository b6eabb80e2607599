import pytest

import ortcfg
from tests.processes import python, run, script


def test_import_loads_neither_hydra_nor_a_runtime():
    python("""
        assert not {"hydra", "omegaconf", "onnxruntime", "ortcfg.backends"} & sys.modules.keys()
        assert "libonnxruntime" not in open("/proc/self/maps").read()
    """)


def test_each_is_made_once_whichever_thread_asks_and_without_the_other():
    python("""
        from concurrent.futures import ThreadPoolExecutor
        from ortcfg.backends.capi import allocator_info, environment
        with ThreadPoolExecutor(16) as pool:
            assert len(set(pool.map(lambda _: ortcfg.cpu_allocator_info(), range(64)))) == 1
            assert environment._environment.value is None
            allocator_info._info.value = None
            assert len(set(pool.map(lambda _: ortcfg.environment(), range(64)))) == 1
            assert allocator_info._info.value is None
    """)


def test_a_failed_creation_releases_its_handle_and_is_raised_again():
    python("""
        from ortcfg.backends.capi.library import Runtime, runtime
        pool = {"env.thread_pool.intra_op_num_threads": 4}
        def call(self, name, *arguments, real=Runtime.call):
            if name == "DisableTelemetryEvents":  # the real library cannot be made to fail here
                assert threads() == before + 3
                raise ortcfg.OrtError(1, "refused")
            return real(self, name, *arguments)
        runtime()
        before, original, Runtime.call = threads(), Runtime.call, call
        assert "refused" in failure(ortcfg.environment, pool)
        time.sleep(0.2)
        assert threads() == before
        Runtime.call = original
        assert "refused" in failure(ortcfg.environment)
    """)


def test_the_environment_outlives_every_reference(dense):
    python(f"""
        import gc
        address = ortcfg.environment().address
        ortcfg.Session({str(dense)!r}).close()
        gc.collect()
        assert ortcfg.environment().address == address
        ortcfg.Session({str(dense)!r}).run(None, {{"x": x}})
    """)


def test_the_defaults():
    environment, info = ortcfg.environment(), ortcfg.cpu_allocator_info()
    assert (environment.log_level, environment.log_id) == ("warning", "ortcfg")
    assert not environment.telemetry
    assert (info.name, info.allocator_type, info.memory_type) == ("Cpu", "device", "cpu")


@pytest.mark.parametrize(
    "number, name", list(enumerate("verbose info warning error fatal".split()))
)
def test_log_levels(number, name):
    assert ortcfg.Profile({"env.log_level": number})["env.log_level"] == name


def test_the_log_level_and_id_reach_the_runtime(dense):
    code = f"""
        ortcfg.environment({{"env": {{"log_level": sys.argv[1], "log_id": "tagged"}}}})
        ortcfg.Session({str(dense)!r})
    """
    assert "[I:onnxruntime:tagged," in run(*script(code), "info").stderr
    assert run(*script(code), "error").stderr == ""


def test_a_later_profile_cannot_change_what_is_fixed():
    message = python("""
        ortcfg.environment({"env.log_id": "first"})
        print(failure(ortcfg.environment, {"env.log_id": "second"}))
        print(failure(ortcfg.environment, "many_models"))
    """)
    assert "'second'" in message and "'first'" in message
    assert message.count("before the first session") == 3


def test_sessions_share_one_pool_beside_those_with_their_own(dense):
    python(f"""
        shared = {{"env.thread_pool.intra_op_num_threads": 3}}
        alone = threads()
        sessions = [ortcfg.Session({str(dense)!r}, shared) for _ in range(6)]
        assert threads() == alone + 2
        sessions.append(ortcfg.Session({str(dense)!r}, {{"session.intra_op_num_threads": 2}}))
        assert threads() == alone + 3
        assert len({{session.run(None, {{"x": x}})[0].tobytes() for session in sessions}}) == 1
    """)


def test_the_shared_arena_keeps_to_its_limit(dense):
    python(f"""
        limited = ortcfg.Session({str(dense)!r}, {{"env.arena.max_mem": "4MiB"}})
        own = ortcfg.Session({str(dense)!r})
        large = {{"x": np.ones((40_000, 64), np.float32)}}
        limited.run(None, {{"x": x}})
        own.run(None, large)
        assert "OrtError" in failure(limited.run, None, large)
        assert "exists already" in failure(ortcfg.environment, {{"env.arena.max_mem": "8MiB"}})
    """)


@pytest.mark.parametrize("key, value", [("use_env_allocators", 1), ("use_per_session_threads", 0)])
def test_sharing_what_does_not_exist_is_an_error(dense, key, value):
    with pytest.raises(ortcfg.ProfileError, match="there is no shared"):
        ortcfg.Session(dense, {f"session.{key}": value})


def test_telemetry_is_off_without_being_asked(dense, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    bare = {"ORT_DISABLE_TELEMETRY": None, "CI": None, "HOME": home, "XDG_CACHE_HOME": None}
    python(
        f"""
        import ctypes
        from ortcfg.backends.capi.library import Runtime
        getenv = ctypes.CDLL(None).getenv
        getenv.restype = ctypes.c_char_p
        def call(self, name, *arguments, real=Runtime.call):
            # Stops before the runtime could reach a network, if the switch is ever lost.
            assert not name.startswith("CreateEnv") or getenv(b"ORT_DISABLE_TELEMETRY") == b"1"
            return real(self, name, *arguments)
        Runtime.call = call
        ortcfg.Session({str(dense)!r}, "low_cpu").run(None, {{"x": x}})
        assert threads() == 1
        """,
        env=bare,
    )
    assert list(home.iterdir()) == []


def test_a_missing_or_foreign_library_is_one_clear_error(tmp_path):
    (tmp_path / "fake.so").write_text("not a library")
    for name, words in (("absent.so", "is not a file"), ("fake.so", "not a usable")):
        message = python("print(failure(ortcfg.environment))", env={"ORTCFG_LIBRARY": name})
        assert message.startswith("LibraryError") and words in message
