"""The manual's examples run, its links lead somewhere, and what is generated is current."""

import json
import re

import jsonschema
import pytest
import yaml

import ortcfg
from docs.generate import FOLDER, GENERATED
from ortcfg.profiles.compose.interpolation import nested
from tests import manual, samples
from tests.processes import ROOT

PAGES = [ROOT / "README.md", *sorted(FOLDER.glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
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


@each_page
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]+)#?([^)]*)\)", page.read_text("utf-8")):
        assert (page.parent / name).exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / name).read_text("utf-8"), re.M)
            assert anchor in [
                heading.lower().replace(" ", "-").replace("'", "") for heading in headings
            ]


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
