"""The examples of a manual, today's or a release's, and how they are run.

To store a release's examples: python -m tests.manual tests/released/VERSION
"""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import ortcfg
from tests import models
from tests.processes import ROOT, command, python

# It needs a real library, so the integration tests run it.
TUTORIAL = "tutorial.md"
_EXAMPLE_BLOCK = re.compile(r"^```(?:console|python|yaml|dockerfile)\n.*?^```\n", re.M | re.S)


class Example(NamedTuple):
    """A command, or all of a page's Python. Two that are equal test the same thing."""

    language: str
    text: str
    # The start of the message with which the command must fail, if it must.
    error: str
    # What it may read: the page's profiles, the commands before it that write, and its program.
    context: tuple[str, ...]

    @property
    def writes_for_later(self) -> bool:
        return self.language == "console" and " output=" in self.text


class Page(NamedTuple):
    name: str
    text: str
    # The folder that holds the `examples/` to which the page refers.
    root: Path

    def blocks(self, language: str) -> list[str]:
        return re.findall(rf"^```{language}\n(.*?)^```", self.text, re.M | re.S)

    def profiles(self) -> dict[str, str]:
        """The YAML blocks whose first line gives their path, by that path."""
        named = (re.match(r"# ([\w/]+\.yaml).*", text, re.S) for text in self.blocks("yaml"))
        return {found[1]: found[0] for found in named if found}

    def examples(self) -> Iterator[Example]:
        context = list(self.profiles().values())
        console = "".join(self.blocks("console"))
        for line, error in re.findall(r"^\$ (.*)\n(error: .*)?", console, re.M):
            programs = [self.program(path) for path in re.findall(r"examples/\S+", line)]
            example = Example("console", line, error, (*context, *programs))
            yield example
            if example.writes_for_later:
                context += [line, *programs]
        if code := "\n".join(self.blocks("python")):
            yield Example("python", code, "", tuple(context))

    def program(self, path: str) -> str:
        return (self.root / path).read_text("utf-8")


def pages(root: Path) -> list[Page]:
    """The manual in a clone, or that of a release in its folder under tests/released."""
    paths = [root / "README.md", *sorted(root.glob("docs/*.md"))]
    return [Page(path.name, path.read_text("utf-8"), root) for path in paths]


def still_to_run(page: Page, already_run: Collection[Example]) -> list[Example]:
    """The page's examples that are new, with the earlier ones whose files they may read."""
    chosen: list[Example] = []
    for example in reversed(list(page.examples())):
        if example not in already_run or (chosen and example.writes_for_later):
            chosen.insert(0, example)
    return chosen


def write_profiles(page: Page) -> None:
    for path, text in page.profiles().items():
        if "team/" not in path:  # That of release 0.2 names a parent which its page does not show.
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            Path(path).write_text(text)
            ortcfg.load_profile(path)


def run_examples(page: Page, examples: Collection[Example]) -> None:
    """Run them in the working directory, which should be empty."""
    models.save(models.dense(), Path("model.onnx"))
    np.savez("in.npz", x=models.X)
    Path("examples").symlink_to(page.root / "examples")
    write_profiles(page)
    env = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, text, error, _ in examples:
        if language == "python":
            python(_hurried(text), env=env)
        else:
            words = shlex.split(_hurried(text.removeprefix("python -m ")))
            done = command(*words[1:], env=env)
            assert done.returncode == bool(error) and error in done.stderr, f"{text}\n{done.stderr}"


def _hurried(example: str) -> str:
    """Measuring examples get just enough time to show that they work."""
    if example.startswith("ortcfg tune") and " -- " in example:
        # This one really searches, and has the time to reach an answer on a busy machine.
        return example.replace(
            "tune", "tune budget=600 duration=0.01 only=[session.intra_op_num_threads]", 1
        )
    if "fail_on=" in example:
        # A sample model's time is all noise, so the gate is on a figure that is not timed.
        return example.replace("mean,cpu", "threads").replace(
            "bench", "bench rounds=3 duration=0.01"
        )
    example = re.sub(r"budget=\d+", "budget=20", example)
    example = re.sub(r"^(ortcfg tune.*)", r"\1 only=[] duration=0.01", example)
    example = re.sub(r"(ortcfg\.tune\(.*budget=20)\)", r"\1, only=[])", example)
    example = re.sub(r"(ortcfg\.bench\(.*budget=20)\)", r"\1, rounds=2, duration=0.01)", example)
    if " -- " in example:
        return re.sub(r"^ortcfg bench", "ortcfg bench rounds=1", example)
    return re.sub(r"^(ortcfg bench.*)", r"\1 rounds=1 duration=0.01", example)


def store_examples(root: Path, folder: Path) -> None:
    """Copy the examples of the clone at `root` into a release's folder, without the prose."""
    for page in pages(root):
        if blocks := _EXAMPLE_BLOCK.findall(page.text):
            path = folder / page.name if page.name == "README.md" else folder / "docs" / page.name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("\n".join(blocks), "utf-8")
    caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(root / "examples", folder / "examples", ignore=caches)


if __name__ == "__main__":
    store_examples(ROOT, Path(sys.argv[1]))
