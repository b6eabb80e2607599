import os

import pytest

import ortcfg
from ortcfg.machine import cpus
from ortcfg.machine.cgroups import cpu_quota
from tests.processes import python

V1 = "30 1 0:26 {} /sys/fs/cgroup/cpu,cpuacct rw shared:5 - cgroup cgroup rw,cpu,cpuacct"
V2 = "30 1 0:26 {} /sys/fs/cgroup rw shared:5 - cgroup2 cgroup2 rw"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A kernel's files for 16 CPUs, where n and n + 8 share a core."""

    def make(files, allowed=range(16)):
        siblings = "sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
        topology = {siblings.format(n): f"{n % 8},{n % 8 + 8}" for n in range(16)}
        for name, text in (topology | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")
        monkeypatch.setattr(cpus, "allowed_cpus", lambda: set(allowed))
        return str(tmp_path)

    return make


def v2(own, parent="max 100000"):
    return {
        "proc/self/cgroup": "0::/pod/app",
        "proc/self/mountinfo": V2.format("/"),
        "sys/fs/cgroup/pod/cpu.max": parent,
        "sys/fs/cgroup/pod/app/cpu.max": own,
    }


@pytest.mark.parametrize(
    "files, allowed, workers, expected",
    [
        ({}, range(16), 1, 8),
        ({}, [0, 8, 1], 1, 2),
        ({}, range(16), 3, 2),
        ({}, range(16), 99, 1),
        (v2("max 100000"), range(16), 1, 8),
        (v2("250000 100000"), range(16), 1, 2),
        (v2("50000 100000"), range(16), 1, 1),
        (v2("600000 100000", parent="400000 100000"), range(16), 2, 2),
    ],
)
def test_auto(machine, files, allowed, workers, expected):
    assert cpus.cpus_here(machine(files, allowed)).share(workers).number == expected


@pytest.mark.parametrize("quota, expected", [("150000", 1.5), ("-1", None)])
def test_a_version_1_quota_inside_a_container(machine, quota, expected):
    files = {
        "proc/self/cgroup": "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc",
        "proc/self/mountinfo": V1.format("/docker/abc"),
        "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": quota,
        "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000",
    }
    assert cpu_quota(machine(files)) == expected


def test_a_mount_point_with_a_space(machine):
    files = {
        "proc/self/cgroup": "0::/my pod/app",
        "proc/self/mountinfo": r"30 1 0:26 /my\040pod /a\040b\134 rw - cgroup2 cgroup2 rw",
        "a b\\/app/cpu.max": "150000 100000",
    }
    assert cpu_quota(machine(files)) == 1.5


def test_the_variable_is_honoured_when_the_profile_is_applied(monkeypatch, cli):
    profile, options = ortcfg.load_profile("default"), ortcfg.SessionOptions()
    monkeypatch.setenv("ORT_INTRA_OP_NUM_THREADS", "5")
    profile(options)
    assert (profile["session.intra_op_num_threads"], options.intra_op_num_threads) == ("auto", 5)
    assert "auto = 5: ORT_INTRA_OP_NUM_THREADS=5" in cli().out
    monkeypatch.setenv("ORT_INTRA_OP_NUM_THREADS", "five")
    assert "environment variable ORT_INTRA_OP_NUM_THREADS" in cli().err


@pytest.mark.parametrize("profile", ["default", "many_models", {"session.intra_op_num_threads": 0}])
def test_no_worker_leaves_the_mask(dense, profile):
    mask = {min(os.sched_getaffinity(0))}
    python(f"""
        os.sched_setaffinity(0, {mask})
        session = ortcfg.Session({str(dense)!r}, {profile!r})
        session.run(None, {{"x": x}})
        assert [os.sched_getaffinity(int(t)) for t in os.listdir("/proc/self/task")] == [{mask}]
    """)


def test_shipped_profiles_set_their_threads_and_keep_precision():
    from ortcfg.settings.catalogue import CATALOGUE

    for name in set(ortcfg.register_profiles()) - {"stock"}:
        profile = ortcfg.load_profile(name)
        assert profile.description
        assert any(key.endswith("intra_op_num_threads") for key in profile), name
        assert all(CATALOGUE[key].numerics != "yes" for key in profile), name
