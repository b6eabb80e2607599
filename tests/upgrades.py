"""The upgrade steps of CHANGELOG.md, applied to the manuals of earlier releases."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from tests.processes import ROOT

# The newest comes first.
RELEASES = sorted(
    (ROOT / "tests/released").glob("[0-9]*"), key=lambda folder: Version(folder.name), reverse=True
)


class Step(NamedTuple):
    """From `release` on, users must write `new` where an earlier manual has `old`."""

    release: str
    old: str
    new: str


# Add a step here, in the order of the releases, when CHANGELOG.md gains one that an example needs.
STEPS: list[Step] = []


def upgraded(text: str, release: str, steps: Iterable[Step] = STEPS) -> str:
    """A page or a program of `release`, after the steps of every later one."""
    for step in steps:
        if Version(step.release) > Version(release):
            text = text.replace(step.old, step.new)
    return text


def manual_files(release: Path) -> list[Path]:
    """A release's pages and programs. Its stored data is not among them, and gets no steps."""
    patterns = ("README.md", "docs/*.md", "examples/**/*.py", "examples/**/*.yaml")
    return [path for pattern in patterns for path in sorted(release.glob(pattern))]


def upgraded_copy(release: Path, folder: Path, steps: Iterable[Step] = STEPS) -> Path:
    """Write a release's pages and programs, upgraded, into a new folder inside `folder`."""
    for path in manual_files(release):
        copy = folder / release.name / path.relative_to(release)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(upgraded(path.read_text("utf-8"), release.name, steps), "utf-8")
    return folder / release.name
