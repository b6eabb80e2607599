import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import ortcfg
from ortcfg import registry


def threads(count):
    return lambda options: setattr(options, "intra_op_num_threads", count)


def named(options):
    options.logid = "named"


def test_without_a_default_options_stay_as_they_are():
    assert repr(registry.create()) == "SessionOptions()"


@pytest.mark.parametrize("name", [None, "x"])
def test_registering_again_replaces_for_later_calls_only(name):
    register = registry.register_default if name is None else lambda h: registry.register(name, h)
    register(threads(1))
    before = registry.create(name)
    register(threads(2))
    assert (before.intra_op_num_threads, registry.create(name).intra_op_num_threads) == (1, 2)


@pytest.mark.parametrize("name", [None, "", " \t"])
def test_a_blank_name_means_the_default_even_without_fallback(name, caplog):
    registry.register_default(threads(3))
    assert registry.create(name, fallback=False).intra_op_num_threads == 3
    assert not caplog.records


def test_an_unknown_name_gets_the_default_and_a_warning(caplog):
    registry.register_default(threads(3))
    assert registry.create("x").intra_op_num_threads == 3
    assert [(r.levelname, "'x'" in r.getMessage()) for r in caplog.records] == [("WARNING", True)]


def test_an_unknown_name_without_fallback_is_an_error():
    with pytest.raises(KeyError) as raised:
        registry.create("x", fallback=False)
    assert isinstance(raised.value, ortcfg.ProfileNotFoundError)
    assert str(raised.value) == "Configuration not found for 'x'"


def test_a_named_handler_runs_instead_of_the_default():
    registry.register_default(threads(3))
    registry.register("x", named)
    options = registry.create("x")
    assert (options.logid, options.intra_op_num_threads) == ("named", None)


@pytest.mark.parametrize("other", ["X", " x", "x "])
def test_names_are_case_sensitive_and_untrimmed(other):
    registry.register("x", named)
    with pytest.raises(ortcfg.ProfileNotFoundError):
        registry.create(other, fallback=False)


@pytest.mark.parametrize("name, handler", [("", named), (" ", named), (None, named), ("x", 3)])
def test_a_blank_name_or_a_non_callable_is_refused(name, handler):
    with pytest.raises(ortcfg.ArgumentError):
        registry.register(name, handler)
    assert registry.names() == []


def test_handlers_run_at_every_use_and_not_at_registration():
    calls = []
    registry.register("x", calls.append)
    assert calls == []
    assert calls == [registry.create("x"), registry.create("x")]


def test_a_handler_may_re_enter_the_registry():
    def outer(options):
        registry.register("inner", named)
        registry.apply(options, "inner")

    registry.register("outer", outer)
    assert registry.create("outer").logid == "named"


def test_a_handlers_exception_passes_unwrapped_and_its_options_are_released():
    made = []

    def failing(options):
        made.append(weakref.ref(options))
        raise ZeroDivisionError

    registry.register("x", failing)
    with pytest.raises(ZeroDivisionError):
        registry.create("x")
    gc.collect()
    assert made[0]() is None


def test_create_gives_fresh_options():
    registry.create().logid = "mine"
    assert registry.create().logid is None


def test_apply_returns_the_same_object_and_accumulates():
    registry.register("x", named)
    registry.register("two", threads(2))
    options = ortcfg.SessionOptions()
    assert registry.apply(registry.apply(options, "x"), "two") is options
    assert (options.logid, options.intra_op_num_threads) == ("named", 2)


def test_reset_forgets_handlers_and_nothing_else():
    registry.register("x", named)
    registry.register_default(threads(2))
    options, environment = registry.create("x"), ortcfg.environment()
    registry.reset()
    assert (registry.names(), registry.create().intra_op_num_threads) == ([], None)
    assert options.logid == "named"
    assert ortcfg.environment() is environment


def test_any_number_of_threads():
    def use(number):
        registry.register(f"n{number}", threads(number))
        assert f"n{number}" in registry.names()
        return registry.create(f"n{number}", fallback=False).intra_op_num_threads

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(use, range(1, 500))) == list(range(1, 500))


def test_register_profiles_compiles_the_group(profiles):
    folder = profiles(default="session.logid: mine", api="defaults: [low_cpu]")
    assert {"api", "latency"} <= set(ortcfg.register_profiles(config_dir=folder))
    assert registry.create().logid == "mine"
    assert registry.create("api", fallback=False).intra_op_num_threads == 1


def test_one_bad_profile_registers_none(profiles):
    with pytest.raises(ortcfg.ProfileError, match="bad.yaml:1"):
        ortcfg.register_profiles(profiles(bad="sesion.logid: x"))
    assert registry.names() == []
