"""A program that follows a release's manual keeps working, but for the changelog's steps."""

import sys

import numpy as np
import pytest

from tests import manual, models
from tests.processes import ROOT, python, run
from tests.upgrades import RELEASES, STEPS, Step, manual_files, upgraded, upgraded_copy

pytestmark = pytest.mark.slow


def each_release_with_its_own(example):
    """Leave out a program that test_examples.py runs, or this file for a later release."""

    def texts(root):
        folder = root / "examples" / example
        return [path.read_text("utf-8") for path in manual_files(root) if folder in path.parents]

    seen, releases = [texts(ROOT)], []
    for release in RELEASES:
        if texts(release) not in seen:
            seen.append(texts(release))
            releases.append(release)
    return pytest.mark.parametrize("release", releases, ids=lambda release: release.name)


def pages_with_examples_of_their_own():
    """Leave out what test_docs.py runs for today's manual, or this file for a later release."""
    already_run = {example for page in manual.pages(ROOT) for example in page.examples()}
    known_profiles = [page.profiles() for page in manual.pages(ROOT)]
    for release in RELEASES:
        for stored in manual.pages(release):
            page = stored._replace(text=upgraded(stored.text, release.name))
            examples = manual.still_to_run(page, already_run)
            if page.name != manual.TUTORIAL and (examples or page.profiles() not in known_profiles):
                yield pytest.param(page, examples, id=f"{release.name}-{page.name}")
            already_run.update(examples)
            known_profiles.append(page.profiles())


@pytest.mark.xdist_group("measuring")
@pytest.mark.parametrize("page, examples", list(pages_with_examples_of_their_own()))
def test_the_examples_still_run(page, examples, tmp_path):
    manual.run_examples(page._replace(root=upgraded_copy(page.root, tmp_path)), examples)


@each_release_with_its_own("hydra_app")
def test_the_hydra_application_still_runs(release, tmp_path, dense):
    app = upgraded_copy(release, tmp_path) / "examples/hydra_app/app.py"
    override = "encoder.runtime.session.intra_op_num_threads=1"
    done = run(sys.executable, app, f"encoder.model={dense}", override)
    assert done.returncode == 0, done.stderr
    assert "inputs: x" in done.stdout


@each_release_with_its_own("web_service")
def test_the_web_service_still_answers(release, tmp_path, dense):
    folder = upgraded_copy(release, tmp_path) / "examples/web_service"
    python(
        """
        sys.path.append(sys.argv[1])
        import asyncio, json, service
        from starlette.requests import Request

        async def receive():
            return {"type": "http.request", "body": json.dumps({"x": x.tolist()}).encode()}

        async def ask():
            async with service.lifespan(service.app) as state:
                return await service.run(Request({"type": "http", "state": state}, receive))

        np.save("answer.npy", json.loads(asyncio.run(ask()).body)["outputs"][0])
        """,
        folder,
        env={"MODEL": dense},
    )
    np.testing.assert_allclose(np.load("answer.npy"), models.dense_result(), atol=1e-4)


def test_each_step_is_in_the_changelog_and_is_needed():
    for step in STEPS:
        assert step.new in (ROOT / "CHANGELOG.md").read_text("utf-8"), step
        texts = [(f.read_text("utf-8"), r.name) for r in RELEASES for f in manual_files(r)]
        assert any(upgraded(text, name, [step]) != text for text, name in texts), step


def test_a_step_changes_the_pages_and_programs_of_earlier_releases_only(tmp_path):
    steps = [Step("0.2.0", "ortcfg.Session(", "ortcfg.open(")]
    *_, second, first = (upgraded_copy(release, tmp_path, steps) for release in RELEASES)
    for name in ("README.md", "examples/web_service/service.py"):
        assert "ortcfg.open(" in (first / name).read_text("utf-8")
        assert "ortcfg.open(" not in (second / name).read_text("utf-8")


def test_an_example_is_skipped_only_if_it_has_run_on_the_same_files():
    def page(*lines, profile="a: 1"):
        commands = "".join(f"$ {line}\n" for line in lines)
        text = f"```yaml\n# conf/profile/p.yaml\n{profile}\n```\n```console\n{commands}```\n"
        return manual.Page("page.md", text, ROOT)

    def still_to_run(*lines, **changes):
        already_run = set(page("list", "tune output=a", "check").examples())
        return [each.text for each in manual.still_to_run(page(*lines, **changes), already_run)]

    assert still_to_run("list", "tune output=a", "check") == []
    assert still_to_run("list", "tune output=a", "trace") == ["tune output=a", "trace"]
    assert still_to_run("list", "tune output=b", "check") == ["tune output=b", "check"]
    assert still_to_run("list", profile="a: 2") == ["list"]
