"""A stored plan is applied only while it is exactly what a new one would be."""

import os
import random
import shutil
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import ortcfg
from ortcfg.backends import applying
from ortcfg.backends.capi.library import runtime
from ortcfg.cache import folder, records
from ortcfg.machine import cpus, processor
from ortcfg.model.source import Model
from ortcfg.plan.preparing import planning
from ortcfg.support import dependencies, log
from tests import models
from tests.models import X, dense_result
from tests.processes import command, run

THREADS = "session.intra_op_num_threads"
PROFILES = [
    "defaults: [fast_start]",
    "defaults: [parent]\nsession.logid: ${oc.env:TAG,none}",
    "defaults: [low_memory]\nenv.log_id: never\nsession.inter_op_num_threads: 2",
    "defaults: [many_workers]\nfree_dimensions.batch: 2\nproviders: [{cuda: {optional: true}}]",
    "defaults: [default]\nmodels.a: {match: 'first*', profile: parent}",
    "defaults: [fast_start]\nmodels.a: {match: {opened_by: chosen}, cache.enabled: false}",
    "session.use_deterministic_compute: true\nmodels.a: {match: {sha256: '%s'}, profile: low_cpu}",
    "session: {enable_profiling: false, profile_file_prefix: traces/t}\ncache.enabled: true",
]


def cache_root():
    return Path(os.environ["ORTCFG_CACHE_DIR"], "ortcfg-cache")


class World:
    """All the facts of an opening, and a way to change each."""

    def __init__(self, draw, monkeypatch):
        self.draw, self.patch = draw, monkeypatch
        self.seed, self.threads, self.entry, self.caller = 0, 0, None, "other"
        Path("conf/profile").mkdir(parents=True)
        for change in (self.change_model, self.change_parent, self.change_profile):
            change()
        self.changes = [getattr(self, name) for name in dir(self) if name.startswith("change_")]

    def change_model(self):
        self.seed, target = self.draw.randrange(3), self.draw.choice(["first.onnx", "second.onnx"])
        Path("w.bin").unlink(missing_ok=True)
        models.save(models.dense(self.seed), Path(target), self.draw.choice([None, "w.bin"]))
        Path("m.onnx").unlink(missing_ok=True)
        Path("m.onnx").symlink_to(target)

    def change_weights_in_place(self):
        if Path("w.bin").exists():
            self.seed, before = self.draw.randrange(3), os.stat("w.bin")
            shutil.rmtree("spare", ignore_errors=True)
            models.save(models.dense(self.seed), Path("spare/m.onnx"), "w.bin")
            shutil.copyfile("spare/w.bin", "w.bin")
            os.utime("w.bin", ns=(before.st_atime_ns, before.st_mtime_ns))

    def change_profile(self):
        text = self.draw.choice(PROFILES)
        if "%s" in text:
            text %= Model.of("m.onnx").sha256()[:8]
        Path("conf/profile/app.yaml").write_text(text)

    def change_parent(self):
        Path("conf/profile/parent.yaml").write_text(f"{THREADS}: {self.draw.randint(1, 3)}")

    def change_which_file_a_name_means(self):
        own = Path("conf/profile/fast_start.yaml")
        own.unlink() if own.exists() else own.write_text("cache.enabled: true")

    def change_a_variable(self):
        name = self.draw.choice(["TAG", "WEB_CONCURRENCY", "ORT_INTRA_OP_NUM_THREADS", "MLAS_X"])
        if name in os.environ:
            self.patch.delenv(name)
        else:
            self.patch.setenv(name, self.draw.choice("123"))

    def change_the_programs_options(self):
        self.threads, self.entry = self.draw.randrange(3), self.draw.choice([None, "0", "1"])

    def change_the_caller(self):
        self.caller = self.draw.choice(["chosen", "other"])

    def change_the_share_of_cpus(self):
        cores, quota = self.draw.randint(1, 4), self.draw.choice([None, 1.5])
        self.patch.setattr(cpus, "physical_cores", lambda *_: cores)
        self.patch.setattr(cpus, "cpu_quota", lambda *_: quota)

    def change_the_cpu(self):
        features = [self.draw.choice(["one kind", "another"])]
        self.patch.setattr(processor, "features", lambda: features)

    def change_the_runtime(self):
        size = self.draw.randrange(2)
        self.patch.setattr(runtime(), "_size", size)
        build = runtime().build
        self.patch.setattr("ortcfg.backends.official.back_end.runtime_build", lambda: build)

    def change_the_cache(self):
        if files := sorted(cache_root().glob("models/*/*")):
            self.draw.choice(files).unlink()

    def open(self, api):
        if api == "ortcfg":
            arguments = ortcfg.Session, "m.onnx", "app"
            return self._as_the_caller(*arguments, config_dir="conf")
        with ortcfg.patch("app", config_dir="conf"):
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = self.threads
            if self.entry:
                options.add_session_config_entry("session.disable_prepacking", self.entry)
            return self._as_the_caller(onnxruntime.InferenceSession, "m.onnx", options)

    def _as_the_caller(self, function, *arguments, **keywords):
        call = eval("lambda f, a, k: f(*a, **k)", {"__name__": self.caller})
        return call(function, arguments, keywords)


@pytest.fixture
def applied(monkeypatch):
    """The plans that have been applied."""
    plans, real = [], applying.apply
    monkeypatch.setattr(
        applying, "apply", lambda plan, *more: plans.append(plan) or real(plan, *more)
    )
    return plans


@pytest.fixture
def planned(monkeypatch):
    """The facts for which the planner has been asked."""
    asked, real = [], planning.make_plan
    monkeypatch.setattr(planning, "make_plan", lambda *all: asked.append(all[1]) or real(*all))
    return asked


@pytest.mark.parametrize("api", ["ortcfg", "python"])
@pytest.mark.parametrize("seed", range(2))
def test_after_any_changes_a_warm_start_applies_what_a_fresh_one_would(
    seed, api, applied, planned, monkeypatch, caplog
):
    draw = random.Random(seed)
    world = World(draw, monkeypatch)
    ortcfg.environment()

    def outcome():
        caplog.clear()
        log._said.clear()
        try:
            session = world.open(api)
        except ortcfg.ProfileError as error:
            return str(error)
        [y] = session.run(None, {"x": X})
        np.testing.assert_allclose(y, dense_result(seed=world.seed), atol=1e-4)
        # Only the first of several openings builds an entry.
        described = ortcfg.describe(session) | {"load_ms": None}
        described["cache"] = described["cache"].replace("built", "hit")
        return applied[-1]._replace(described=None), described, caplog.messages

    hits, real = 0, records.read
    for step in range(60):
        change = draw.choice(world.changes)
        change()
        with_the_store = outcome()
        with monkeypatch.context() as fresh:
            # Hashes of files stay, since they are checked where the cache is tested.
            fresh.setattr(
                records, "read", lambda at, key: real(at, key) if key[0] == "digest" else None
            )
            fresh.setattr(records, "write", lambda *_: None)
            assert outcome() == with_the_store, (step, change.__name__)
        planned.clear()
        assert outcome() == with_the_store
        hits += not planned
    assert hits > 30


def test_handlers_run_each_time_and_their_plans_are_stored(dense, planned):
    counts = iter([1, 2, 1])
    ortcfg.registry.register("mine", lambda o: setattr(o, "intra_op_num_threads", next(counts)))
    ortcfg.environment()
    found = [ortcfg.describe(ortcfg.Session(dense, "mine"))["settings"][THREADS] for _ in range(3)]
    assert (found, len(planned)) == ([1, 2, 1], 2)


def test_a_damaged_record_is_a_miss(dense):
    ortcfg.environment()
    expected, draw = ortcfg.describe(ortcfg.Session(dense, "fast_start")), random.Random(0)
    for _ in range(30):
        for record in cache_root().glob("records/*/*"):
            content = bytearray(record.read_bytes())
            content[draw.randrange(len(content))] ^= 1 << draw.randrange(8)
            record.write_bytes(
                content[: draw.choice([len(content), draw.randrange(len(content))]) + 1]
            )
        found = ortcfg.describe(ortcfg.Session(dense, "fast_start"))
        assert (found["settings"], found["cache"]) == (expected["settings"], "hit")


@pytest.mark.parametrize("pattern", [".", "records/*/*"])
def test_a_record_that_others_could_write_is_not_trusted(dense, planned, pattern):
    ortcfg.environment()
    ortcfg.Session(dense), ortcfg.Session(dense)
    assert len(planned) == 1
    for path in [cache_root()] if pattern == "." else cache_root().glob(pattern):
        path.chmod(0o777)
    ortcfg.Session(dense)
    assert len(planned) == 2


def test_an_unwritable_store_plans_once_in_a_process(dense, planned, monkeypatch):
    monkeypatch.setenv("ORTCFG_CACHE_DIR", "/proc/self/none")
    ortcfg.environment()
    ortcfg.Session(dense), ortcfg.Session(dense)
    assert len(planned) == 1


def test_the_store_is_bounded_and_cleared(monkeypatch, cli):
    monkeypatch.setattr(folder, "MOST_RECORDS_IN_A_FOLDER", 4)
    for number in range(2000):
        records.remembered(str(cache_root()), number, lambda: "result")
    assert 256 < len(list(cache_root().glob("records/*/*"))) <= 4 * 256
    cli("cache", "clear")
    assert not list(cache_root().glob("records/*/*"))


def test_a_record_opens_only_for_whoever_knows_its_key_and_variables(monkeypatch):
    def work():
        return dependencies.variable("KEY") + " and more"

    monkeypatch.setenv("KEY", "a marked secret")
    assert records.remembered(str(cache_root()), "a marked key", work) == "a marked secret and more"
    [record] = cache_root().glob("records/*/*")
    assert b"marked" not in record.read_bytes() and b"more" not in record.read_bytes()
    assert records.read(str(cache_root()), "a marked key") == "a marked secret and more"
    monkeypatch.setenv("KEY", "another")
    assert records.read(str(cache_root()), "a marked key") is None


def test_a_record_is_no_more_readable_than_the_profile_that_it_holds(profiles, dense):
    folder = profiles(app="session.logid: private")
    (folder / "profile/app.yaml").chmod(0o600)
    ortcfg.Session(dense, "app", config_dir=folder)
    path = records._path_of(str(cache_root()), ("chosen profile", "app", str(folder)))
    assert os.stat(path).st_mode & 0o077 == 0


# What a warm start may import. Each module costs every program that runs under ortcfg.
_FOR_THE_STORE = """ortcfg ortcfg.version ortcfg.support ortcfg.support.guest ortcfg.cache
ortcfg.support.dependencies ortcfg.cache.place ortcfg.cache.records ortcfg.cache.sealing
__future__ _blake2"""
_FOR_THE_LAUNCHER = """ortcfg.cli ortcfg.cli.entry ortcfg.launch ortcfg.launch.environment
ortcfg.launch.execution ortcfg.launch.preloading ortcfg.backends ortcfg.backends.install_check
ortcfg.cli.launches errno"""
_FOR_ANY_SESSION = """ortcfg.errors ortcfg.support.log ortcfg.support.forking ortcfg.support.locks
ortcfg.support.callers ortcfg.support.kernel_files ortcfg.profiles ortcfg.profiles.chosen
ortcfg.support.handlers_apart ortcfg.plan ortcfg.plan.facts ortcfg.plan.plan
ortcfg.plan.store
ortcfg.machine ortcfg.machine.facts ortcfg.machine.here ortcfg.machine.cpus ortcfg.machine.cgroups
ortcfg.machine.processor ortcfg.machine.huge_pages ortcfg.machine.installed ortcfg.machine.telemetry
ortcfg.machine.thread_limits ortcfg.model ortcfg.model.description ortcfg.backends
ortcfg.backends.applying ortcfg.backends.install_check ortcfg.backends.mappings
ortcfg.backends.report"""
_FOR_RUN = """ortcfg.launch ortcfg.launch.launched ortcfg.launch.hook ortcfg.support.identity
ortcfg.launch.startup ortcfg.launch.startup._ortcfg_import_hook _ortcfg_import_hook _ortcfg_start
sitecustomize"""
_OFFICIAL = """back_end environment forks history model_packages opening options package private
program_options runs"""
_FOR_SESSION = """_cffi_backend ortcfg.backends.plugins ortcfg.session ortcfg.session.session
ortcfg.session.opening ortcfg.session.forks ortcfg.session.reopening ortcfg.session.held_files
ortcfg.session.official_only ortcfg.profiles.choosing ortcfg.profiles.handlers
ortcfg.support.spelling weakref _weakrefset atexit"""
_CAPI = """_ffi _run allocator_info conversion describe empty_sequence environment facts library
options providers session signature table"""
_SHOW_MODULES = "; import sys; print(*sys.modules)"


def allowed(*lists, **packages):
    modules = {name for text in lists for name in text.split()}
    for package, names in packages.items():
        modules |= {
            f"ortcfg.backends.{package}{dot}" for dot in ["", *(f".{n}" for n in names.split())]
        }
    return modules


def modules_of(*words):
    for _cold_then_warm in range(3):
        done = run(*words)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.split())


def test_a_warm_start_under_run_imports_only_these(dense):
    program = [
        sys.executable,
        "-c",
        f"import onnxruntime as o; o.InferenceSession({str(dense)!r})" + _SHOW_MODULES,
    ]
    ours = modules_of(sys.executable, "-m", "ortcfg", "run", "+profile=fast_start", "--", *program)
    extra = ours - modules_of(*program)
    assert extra - allowed(_FOR_THE_STORE, _FOR_ANY_SESSION, _FOR_RUN, official=_OFFICIAL) == set()


def test_a_warm_session_imports_only_these(dense):
    code = f"import numpy, ortcfg; ortcfg.Session({str(dense)!r}, 'fast_start')"
    extra = modules_of(sys.executable, "-c", code + _SHOW_MODULES)
    extra -= modules_of(sys.executable, "-c", "import numpy" + _SHOW_MODULES)
    assert extra - allowed(_FOR_THE_STORE, _FOR_ANY_SESSION, _FOR_SESSION, capi=_CAPI) == set()


def test_a_warm_launcher_imports_only_these():
    code = """
import os, sys
os.execve = lambda *_: sys.exit(print(*sys.modules))
from ortcfg.cli.entry import main
main()"""
    extra = modules_of(sys.executable, "-c", code, "run", "+profile=low_memory", "--", "/bin/true")
    extra -= modules_of(sys.executable, "-c", "pass" + _SHOW_MODULES)
    assert extra - allowed(_FOR_THE_STORE, _FOR_THE_LAUNCHER) == set()


def test_a_warm_launcher_sees_each_change(profiles, monkeypatch):
    show = "import ortcfg; print(ortcfg.load_profile().get('session.logid'))"

    def logid(*words):
        done = command("run", "--config-dir", "conf", *words, "--", sys.executable, "-c", show)
        return done.stdout.strip() or done.stderr

    profiles(app="session.logid: a${oc.env:TAG,}", other="session.logid: other")
    assert (logid("+profile=app"), logid("+profile=app")) == ("a", "a")
    monkeypatch.setenv("TAG", "1")
    assert logid("+profile=app") == "a1"
    profiles(app="session.logid: b")
    assert (logid("+profile=app"), logid()) == ("b", "None")
    monkeypatch.setenv("ORTCFG_PROFILE", "other")
    assert logid() == "other"
    shutil.rmtree("conf")
    assert "does not exist" in logid()
