"""The manual's examples run, its links lead somewhere, and what is generated is current."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import jsonschema
import onnx
import pytest
import yaml
from onnxruntime.datasets import get_example

import ortcfg
from docs.generate import FOLDER, GENERATED
from ortcfg.profiles.compose.interpolation import nested
from tests import manual, samples
from tests.processes import ROOT, command

PAGES = [ROOT / "README.md", *sorted(FOLDER.glob("*.md"))]
WITH_EXAMPLES = [
    page
    for page in manual.pages(ROOT)
    if page.name != manual.TUTORIAL and (any(page.examples()) or page.profiles())
]


@pytest.mark.slow
@pytest.mark.xdist_group("measuring")
@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_run(page):
    manual.run_examples(page, list(page.examples()))


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        name = name or page.name
        assert (page.parent / name).exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / name).read_text("utf-8"), re.M)
            assert anchor in [
                re.sub(r"['?]", "", each).lower().replace(" ", "-") for each in headings
            ]


@pytest.mark.slow
@pytest.mark.xdist_group("measuring")
def test_each_gate_of_the_manual_fails_on_a_real_regression():
    [page] = [page for page in manual.pages(ROOT) if page.name == "ci.md"]
    record, answers, speed, reach = (example.text for example in page.examples())
    manual.write_profiles(page)
    source = (ROOT / "examples/plain/app.py").read_text("utf-8")

    def install_library(model):
        shutil.copy(get_example("sigmoid.onnx"), model)
        Path("app.py").write_text(source.replace('get_example("sigmoid.onnx")', repr(model)))

    def failure_of(line):
        words = shlex.split(line.replace("python examples/plain/", f"{sys.executable} "))[1:]
        done = command(*words)
        return done.stderr if done.returncode else None

    install_library("sigmoid.onnx")
    assert failure_of(record) is None

    # This gives the same answers, after hundreds of times the work.
    slow = onnx.load("sigmoid.onnx")
    slow.graph.node[0].input[0] = "t4000"
    negations = [
        onnx.helper.make_node("Neg", [f"t{n}" if n else "x"], [f"t{n + 1}"]) for n in range(4000)
    ]
    slow.graph.node.extend([*negations, slow.graph.node.pop()])
    onnx.save(slow, "slow.onnx")
    slower = f"{speed} models.sigmoid.replace=slow.onnx rounds=3 duration=0.01"
    assert "fail_on: ./app.yaml" in failure_of(slower)

    Path("sigmoid.onnx").write_bytes(
        Path("sigmoid.onnx").read_bytes().replace(b"Sigmoid", b"Softmax")
    )
    assert "The output 'y' of sigmoid.onnx differs" in failure_of(answers)

    install_library("sigmoid_v2.onnx")
    assert "fail_on: found unused_rule" in failure_of(reach)


def test_every_public_name_is_documented():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    for name in {*ortcfg.__all__, *ortcfg.registry.__all__} - {"__version__"}:
        assert re.search(rf"[`.]{name}\b", text), name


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
