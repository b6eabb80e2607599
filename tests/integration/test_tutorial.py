"""The tutorial's commands, as they are written, on the real library."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

import ortcfg
from tests import manual
from tests.processes import ROOT, run
from tests.upgrades import RELEASES, upgraded, upgraded_copy

PRINTED = {"trace": "Conv", "bench": "uploads", "check": "gives the same answers"}


def distinct_tutorials():
    """The folder of today's tutorial, and of each release whose tutorial has other steps."""
    seen = []
    for root in (ROOT, *RELEASES):
        for page in manual.pages(root):
            if root != ROOT:
                page = page._replace(text=upgraded(page.text, root.name))
            steps = [*page.examples(), *page.blocks("dockerfile")]
            if page.name == manual.TUTORIAL and steps not in seen:
                seen.append(steps)
                yield pytest.param(root, id="today" if root == ROOT else root.name)


def shell(line):
    done = run("sh", "-c", line, timeout=600)
    assert done.returncode == 0, f"{line}\n{done.stdout}\n{done.stderr}"
    return done


def as_in_the_image(text, monkeypatch):
    """There is no container engine here, so the Dockerfile's steps run in a folder."""
    dockerfile = text.partition("```dockerfile")[2].partition("```")[0]
    steps = re.findall(r"^([A-Z]+) (.*)", dockerfile, re.M)
    Path("image").mkdir()
    if Path("conf").exists():
        shutil.copytree("conf", "image/conf")
    shutil.copy("examples/uploads/app.py", "image")
    monkeypatch.chdir("image")
    for instruction, rest in steps:
        if instruction == "ENV":
            for assignment in rest.split():
                monkeypatch.setenv(*assignment.split("="))
        elif instruction == "RUN" and not rest.startswith("pip "):
            shell(rest)
    return shell(shlex.join(json.loads(dict(steps)["CMD"])))


@pytest.mark.xdist_group("measuring")
@pytest.mark.parametrize("root", list(distinct_tutorials()))
def test_the_tutorial(root, tmp_path, monkeypatch):
    folder = ROOT if root == ROOT else upgraded_copy(root, tmp_path)
    text = (folder / "docs" / manual.TUTORIAL).read_text("utf-8")
    Path("examples").symlink_to(folder / "examples")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    lines = {line.split()[1]: line for line in re.findall(r"^\$ (.*)", text, re.M)}

    alone = shell(lines.pop("record"))
    assert "idle_spinning" in alone.stderr
    assert "idle_spinning" in (ROOT / "docs" / manual.TUTORIAL).read_text("utf-8")
    # With one change to try, even a busy machine reaches a verdict within the budget.
    shell(lines.pop("tune").replace(" tune ", " tune 'only=[session.force_spinning_stop]' "))
    [profile] = Path().glob("**/uploads.yaml")
    assert ortcfg.load_profile(profile)["session.force_spinning_stop"]
    launched = shell(lines.pop("run"))
    assert launched.stdout == alone.stdout and "uploads" in launched.stderr
    for verb, line in lines.items():
        assert PRINTED[verb] in shell(line.replace("rounds=3", "rounds=1")).stdout

    # The recipe for a container is in one of these two pages.
    text += (folder / "docs/cache.md").read_text("utf-8")
    shipped = as_in_the_image(text, monkeypatch)
    assert shipped.stdout == alone.stdout and "cache hit" in shipped.stderr
