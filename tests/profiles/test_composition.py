import json
import sys
from concurrent.futures import ThreadPoolExecutor

import hydra
import pytest
from omegaconf import OmegaConf

import ortcfg
from tests.processes import python, run

THREADS = "session.intra_op_num_threads"
CLEAN = "# Für dich\nsession:\n  intra_op_num_threads: 3\n  logid: é\n"


def load(folder, name="p", overrides=()):
    return dict(ortcfg.load_profile(name, overrides, config_dir=folder))


def test_later_wins(profiles):
    folder = profiles(
        parent="session: {intra_op_num_threads: 1, logid: parent, enable_mem_pattern: false}",
        p="defaults: [parent]\nsession.intra_op_num_threads: 2",
        later="session.logid: later",
    )
    assert load(folder)[THREADS] == 2
    assert load(folder, ["p", "later"], [f"{THREADS}=4"]) == {
        THREADS: 4,
        "session.logid": "later",
        "session.enable_mem_pattern": False,
    }
    assert load(folder, ["later", "p"])["session.logid"] == "parent"


@pytest.mark.parametrize(
    "item", ["low_cpu", "/profile/low_cpu", "/profile: low_cpu", "low_cpu.yaml"]
)
def test_hydras_spellings_of_a_parent(profiles, item):
    assert load(profiles(p=f"defaults:\n  - {item}\n  - _self_")) == {THREADS: 1}


def test_self_first_lets_the_parent_win(profiles):
    assert load(profiles(p=f"defaults: [_self_, low_cpu]\n{THREADS}: 7")) == {THREADS: 1}


@pytest.mark.parametrize("override", [f"{THREADS}=null", f"~{THREADS}", "session=null"])
def test_a_setting_can_be_taken_back(override):
    assert load(None, "low_cpu", [override]) == {}


@pytest.mark.parametrize("prefix", ["", "+", "++"])
def test_overrides_need_no_plus_and_take_one(prefix):
    assert load(None, "low_cpu", [f"{prefix}{THREADS}=5"]) == {THREADS: 5}


def test_a_source_is_a_file_and_line_or_an_override(profiles):
    profile = ortcfg.load_profile("p", ["cache.enabled=true"], profiles(p=CLEAN))
    assert profile.source(THREADS).endswith("p.yaml:3")
    assert profile.source("cache.enabled") == "override cache.enabled=true"


def test_interpolation(profiles, monkeypatch):
    monkeypatch.setenv("COUNT", "6")
    folder = profiles(p=f"{THREADS}: ${{oc.env:COUNT}}\nsession.logid: t${{{THREADS}}}")
    assert load(folder) == {THREADS: 6, "session.logid": "t6"}
    assert load(folder, overrides=[f"{THREADS}=2"])["session.logid"] == "t2"


@pytest.mark.parametrize(
    "written",
    [
        "${session.logid}",
        "${..session.logid}-${.b}",
        "${providers[0].cuda.device_id}${providers.1}",
        "${session.${unchecked.name}}",
        "${oc.select:absent,5} ${oc.select:session.logid,5} ${oc.select:absent}",
        "${oc.env:ABSENT,3} ${oc.env:ABSENT,null} ${oc.env:ABSENT,'a,b'}",
        "${oc.decode:${oc.env:ABSENT,'[1, true]'}}x",
        r"${oc.decode:'\${unchecked.b}'}",
        "x${oc.dict.keys:session}",
        "x${oc.create:'[1, a]'}",
        r"\${kept} \\${unchecked.b} \\\${kept} \ $ { }",
        r"\\\${kept}\\",
    ],
)
def test_interpolations_mean_what_they_do_in_omegaconf(profiles, written):
    data = {
        "session": {"logid": "id"},
        "providers": [{"cuda": {"device_id": 1}}, "cpu"],
        "unchecked": {"a": written, "b": 7, "name": "logid"},
    }
    expected = OmegaConf.create(data).unchecked.a
    assert load(profiles(p=json.dumps(data)))["unchecked.a"] == expected


def test_interpolations_within_and_of_lists(profiles):
    folder = profiles(
        p="""
        providers:
          - tensorrt: {device_id: 1}
          - cuda: {device_id: '${providers[0].tensorrt.device_id}'}
        unchecked: {one: a.so, two: '${.one}.2'}
        custom_ops_libraries: ${oc.dict.values:unchecked}
        """
    )
    loaded = load(folder)
    assert loaded["providers"][1].options == (("device_id", 1),)
    assert loaded["custom_ops_libraries"] == ("a.so", "a.so.2")


def test_a_resolver_of_the_host_program(profiles):
    def sibling(name, *, _parent_):
        return _parent_[name] * 2

    OmegaConf.register_new_resolver("test.twice", sibling)
    try:
        folder = profiles(p="unchecked: {a: 3, b: '${test.twice:a}'}")
        assert load(folder)["unchecked.b"] == 6
    finally:
        OmegaConf.clear_resolver("test.twice")


@pytest.mark.parametrize("name", ["???", "_self_", "a@b", "a b", "null", "_here_", "a.b"])
def test_any_file_name_is_a_name(profiles, name):
    with pytest.raises(ortcfg.ProfileNotFoundError):
        load(profiles(), name)
    assert load(profiles(**{name: f"{THREADS}: 3"}), name) == {THREADS: 3}


@pytest.fixture
def in_subfolder(profiles):
    """Loads team/api with this parent, beside team/base."""

    def load_with(parent):
        (profiles() / "profile/team").mkdir(exist_ok=True)
        files = {"team/api": f"defaults:\n  - {parent}", "team/base": f"{THREADS}: 5"}
        return load(profiles(**files), "team/api")

    return load_with


@pytest.mark.parametrize(
    "parent, threads",
    [
        ("/low_cpu", 1),
        ("/profile/low_cpu", 1),
        ("/profile: low_cpu", 1),
        ("base", 5),
        ("/team/base", 5),
    ],
)
def test_a_profile_in_a_subfolder_inherits(in_subfolder, parent, threads):
    assert in_subfolder(parent) == {THREADS: threads}


@pytest.mark.parametrize(
    "parent, hint",
    [
        ("low_cpu", "write '/low_cpu'"),
        ("../low_cpu", "write '/low_cpu'"),
        ("/low_cp", "mean 'low_cpu'"),
        ("apo", "^(?!.*mean 'team/api')"),
        ("/../secret", "leaves its folder"),
        ("//secret", "leaves its folder"),
    ],
)
def test_a_wrong_parent_in_a_subfolder_gets_a_hint_that_works(in_subfolder, parent, hint):
    with pytest.raises(ortcfg.ProfileError, match=hint):
        in_subfolder(parent)


def test_a_users_profile_shadows_a_shipped_one(profiles, monkeypatch):
    folder = profiles(latency=CLEAN)
    assert load(None, "latency")[THREADS] == "auto"  # conf/ is in the working directory
    monkeypatch.setenv("ORTCFG_CONFIG_DIR", str(folder))
    assert load(None, "latency")[THREADS] == 3


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n"),
        "---\n" + CLEAN,
        "\ufeff# note\n# @package _global_\n" + CLEAN,
        CLEAN.replace("3", '"3"'),
        CLEAN.rstrip() + "  \n\n...\n",
        "session.logid: é\nsession: {<<: {intra_op_num_threads: 3}}",
    ],
)
def test_files_as_people_save_them(profiles, saved):
    assert load(profiles(p=saved)) == {THREADS: 3, "session.logid": "é"}


def test_yml_in_a_folder_with_a_foreign_name(tmp_path):
    folder = tmp_path / "設定 [x]" / "profile"
    folder.mkdir(parents=True)
    (folder / "größe.yml").write_text(CLEAN, "utf-8")
    assert load(folder.parent, "größe")[THREADS] == 3


@pytest.mark.parametrize("saved", ["", "\n", "# nothing\n", "---\n", "session:\n"])
def test_an_empty_file_sets_nothing(profiles, saved):
    assert load(profiles(p=saved)) == {}


_ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    "saved, cause",
    [
        ("session:\n\tlogid: x", "tab"),
        ("session:\n  logid: a\n  logid: b", "duplicate key"),
        ("defaults: [q]", "cyclic: "),
        ("defaults: [../secret]", "leaves its folder"),
        ("defaults: [_self_, _self_]", "given twice"),
        ("defaults: ['???']", "no profile"),
        ("session.logid: ${oc.env:NOT_SET_ANYWHERE,???}", "NOT_SET_ANYWHERE"),
        ("session.logid: ${oc.coerce:this.s,1}", "cannot call"),
        ("session.logid: ${hydra:job.num}", "[Hh]ydra"),
        ("session.logid: ${", "not an interpolation"),
        ("defaults: [latncy]", "'latency'"),
        ("session.logid: é".encode("latin-1"), "not UTF-8"),
        ("session.logid: a".encode("utf-16"), "not UTF-8"),
        ("session:\xa0\n  logid: a", "non-breaking space"),
        ("- a", "keys and values"),
        ("a: 1\n---\nb: 2", "second YAML document"),
        ("session.logid: !!python/object/apply:os.getcwd []", "not data"),
        ("session.logid: ${session.logid}", "Recursive"),
        ("session.logid: ${oc.env:NOT_SET_ANYWHERE}", "NOT_SET_ANYWHERE"),
        pytest.param("# " + "x" * 300_000, "256 KiB", id="size"),
        pytest.param("a: " + "[" * 20 + "]" * 20, "nested deeper", id="nesting"),
        pytest.param("a: " + "[" * 100_000, "nest", id="endless nesting"),
        ("session.logid: ???", "Missing mandatory value"),
        pytest.param(_ALIASES, "10000 values", id="aliases"),
    ],
)
def test_a_bad_file_names_its_cause(profiles, saved, cause):
    with pytest.raises(ortcfg.ProfileError, match=cause):
        load(profiles(p=saved, q="defaults: [p]"))


@pytest.mark.parametrize("name", ["../p", "/etc/passwd", "a/../../b", "..\\p"])
def test_a_name_cannot_leave_its_folder(profiles, name):
    with pytest.raises(ortcfg.ProfileError, match="leaves its folder"):
        load(profiles(), name)


def test_many_threads_compose_at_once(profiles):
    folder = profiles(p="defaults: [latency]")
    with ThreadPoolExecutor(8) as pool:
        loaded = pool.map(lambda n: load(folder, overrides=[f"{THREADS}={n}"]), range(1, 40))
    assert [profile[THREADS] for profile in loaded] == list(range(1, 40))


def test_a_host_application_neither_leaks_in_nor_is_disturbed(tmp_path, profiles):
    profiles(latency="host: true")
    (tmp_path / "app.py").write_text("""
import sys, hydra, ortcfg
from hydra.core.config_store import ConfigStore
ConfigStore.instance().store(name="config", node={"own": 1})
ConfigStore.instance().store(name="low_cpu", group="profile", node={"host": True})

@hydra.main(config_path="conf", config_name="config", version_base=sys.argv.pop())
def main(config):
    overridden = ortcfg.load_profile("low_cpu", ["session.logid=a"])
    print(dict(overridden), len(ortcfg.load_profile("latency")))
    print(hydra.compose("config", ["+profile=latency"]), hydra.version.getbase())
main()
""")
    base = "1.2" if hydra.__version__.startswith("1.3.") else "1.3"  # It is older than ours.
    done = run(sys.executable, "app.py", base)
    assert done.stdout.splitlines() == [
        f"{{'{THREADS}': 1, 'session.logid': 'a'}} 2",
        "{'own': 1, 'profile': {'host': True}} " + base,
    ], done.stderr


def test_a_compiled_profile_starts_without_hydra_and_is_never_stale(profiles):
    folder = profiles(p="defaults: [low_cpu]\nsession.logid: ${oc.env:TAG,none}")
    code = f"""
        profile = ortcfg.load_profile("p", config_dir={str(folder)!r})
        print(*profile.values(), "hydra" in sys.modules)
    """
    assert python(code) == "1 none True"
    assert python(code) == "1 none False"
    assert python(code, env={"TAG": "set"}) == "1 set True"
    profiles(low_cpu=f"{THREADS}: 2")
    assert python(code) == "2 none True"
    profiles(low_cpu=f"{THREADS}: 3")
    assert python(code) == "3 none True"
