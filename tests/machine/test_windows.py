"""What is particular to Windows, as far as it can be checked on any system."""

import os
from types import SimpleNamespace

import psutil
import pytest

import ortcfg
from ortcfg.cache import entries
from ortcfg.cli.verbs import doctor
from ortcfg.machine import cpus, windows_cpus
from tests.processes import command

WINDOWS = SimpleNamespace(platform="win32")


@pytest.mark.parametrize(
    "mask, allowed, threads",
    [
        ({0, 1, 2}, {0, 1, 2}, 2),
        ({0, 4, 5}, {0, 4, 5}, 3),
        (set(range(6)), set(range(12)), 8),
        (set(), set(range(12)), 8),
    ],
)
def test_auto_honours_the_mask(monkeypatch, tmp_path, mask, allowed, threads):
    """The machine has two processor groups, each with two double cores and two single ones."""
    monkeypatch.setattr(cpus, "sys", WINDOWS)
    monkeypatch.setattr(os, "cpu_count", lambda: 12)
    monkeypatch.setattr(psutil, "cpu_count", lambda logical: 8)
    monkeypatch.setattr(windows_cpus, "cores", lambda: [{0, 1}, {2, 3}, {4}, {5}])
    monkeypatch.setattr(windows_cpus, "affinity", lambda: mask)
    assert (cpus.allowed_cpus(), cpus.cpus_here(str(tmp_path)).share().number) == (allowed, threads)


def test_doctor_does_not_credit_the_telemetry_variable(monkeypatch, cli):
    monkeypatch.setattr(doctor, "sys", WINDOWS)
    said = cli("doctor", "format=json").json["telemetry"]
    assert "off everywhere" not in said and "disable_telemetry_events()" in said


def test_an_entry_that_a_session_holds_open(monkeypatch, cli, dense, caplog):
    def remove_all_but_the_model(folder):
        (folder / "manifest").unlink(missing_ok=True)

    ortcfg.Session(dense, "fast_start")
    monkeypatch.setattr(entries, "sys", WINDOWS)
    monkeypatch.setattr(entries, "remove_folder", remove_all_but_the_model)
    clearing = cli("cache", "clear")
    assert clearing.status == 1 and "hold 1 model(s) open" in clearing.err
    assert "cache skipped" in repr(ortcfg.Session(dense, "fast_start"))
    assert "a running session still holds" in caplog.text


@pytest.mark.parametrize(
    "written, meant",
    [
        (r"\\server\share\m.onnx", None),
        (r"\\server\c$\modèle (2).onnx", None),
        (r"\\?\C:\models\m.onnx", None),
        (r"C:\models\m.onnx", None),
        (r"'\\server\a,\\b'", r"\\server\a,\\b"),
        (r"\\\\server\\share", r"\\server\share"),
        (r"C:\\models", r"C:\models"),
    ],
)
def test_a_path_keeps_its_backslashes(written, meant):
    profile = ortcfg.load_profile("stock", [f"session.logid={written}"])
    assert profile["session.logid"] == (meant or written)


def test_unc_paths_in_a_list_and_a_mapping():
    overrides = [
        r"custom_ops_libraries=[\\s\a.dll, \\s\é.dll,\\s\c.dll]",
        r"providers=[{mine:{library:\\s\ep.dll}}]",
    ]
    profile = ortcfg.load_profile("stock", overrides)
    assert list(profile["custom_ops_libraries"]) == [r"\\s\a.dll", r"\\s\é.dll", r"\\s\c.dll"]
    assert profile._settings["providers"][0].library == r"\\s\ep.dll"


def test_unc_paths_in_a_sweep():
    done = command("--multirun", r"session.logid=\\s\a,\\s\b")
    assert done.returncode == 0, done.stderr
    assert r" \\s\a " in done.stdout and r" \\s\b " in done.stdout
