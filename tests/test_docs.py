"""The manual's examples run, its links lead somewhere, and what is generated is current."""

import json
import os
import re
import shlex
import sys
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import yaml

import ortcfg
from docs.generate import FOLDER, GENERATED
from ortcfg.profiles.compose.interpolation import nested
from tests import models, samples
from tests.processes import ROOT, command, python

PAGES = [ROOT / "README.md", *sorted(FOLDER.glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


# The tutorial needs a real library, so the integration tests run it.
WITH_EXAMPLES = [p for p in PAGES if blocks(p, "(?:console|python)") and p.name != "tutorial.md"]


def hurried(example):
    """Measuring examples get just enough time to show that they work."""
    example = re.sub(r"budget=\d+", "budget=8", example)
    example = re.sub(r"^(ortcfg tune(?!.*budget=).*)", r"\1 budget=8", example)
    example = re.sub(r"^(ortcfg tune.*)", r"\1 only=[]", example)
    if " -- " in example:
        return re.sub(r"^ortcfg bench", "ortcfg bench rounds=1", example)
    return re.sub(r"^(ortcfg bench.*)", r"\1 rounds=1 duration=0.01", example)


@pytest.mark.xdist_group("measuring")
@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    models.save(models.dense(), tmp_path / "model.onnx")
    np.savez("in.npz", x=models.X)
    Path("examples").symlink_to(ROOT / "examples")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for text in blocks(page, "yaml"):
        if named := re.match(r"# (conf/profile/(\w+)\.yaml)", text):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(text)
            ortcfg.load_profile(named[2], config_dir="conf")
    for line, error in re.findall(
        r"^\$ (.*)\n(error: .*)?", "".join(blocks(page, "console")), re.M
    ):
        words = shlex.split(hurried(line.removeprefix("python -m ")))
        done = command(*words[1:])
        assert done.returncode == bool(error) and error in done.stderr, f"{line}\n{done.stderr}"
    python(hurried("\n".join(blocks(page, "python"))))


@each_page
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]+)#?([^)]*)\)", page.read_text("utf-8")):
        assert (page.parent / name).exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / name).read_text("utf-8"), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_every_public_name_is_documented():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    for name in {*ortcfg.__all__, *ortcfg.registry.__all__} - {"__version__"}:
        assert re.search(rf"[`.]{name}\b", manual), name


@pytest.mark.parametrize("name", GENERATED)
def test_generated_files_are_current(name):
    assert (FOLDER / name).read_text("utf-8") == GENERATED[name](), "Run: make docs"


def test_the_schema_takes_good_profiles_and_refuses_bad_ones():
    schema = jsonschema.Draft7Validator(json.loads((FOLDER / "profile.schema.json").read_text()))
    for path in (ROOT / "conf/profile").iterdir():
        schema.validate(yaml.safe_load(path.read_text()))
    for key in samples.KEYS:
        for value in samples.values(key):
            schema.validate({key: value})
            schema.validate(nested({key: value}))
    rule = {"match": {"opened_by": "magika"}, "profile": ["low_cpu"], "cache": {"enabled": True}}
    schema.validate(
        {"models": {"a": rule, "b": {"match": "*.onnx"}}, "models.a.session.logid": "x"}
    )
    for bad in (
        {"sesion": {}},
        {"session": {"intra_op.allow_spinning": 7}},
        {"env.workers": 0},
        {"models": {"a": {"match": {"name": "x"}}}},
        {"models.a": {"match": "x", "env.workers": 0}},
    ):
        assert not schema.is_valid(bad)
