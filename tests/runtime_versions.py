"""Print the last release of each minor version of onnxruntime that pip can install here.

Usage: python -m tests.runtime_versions OLDEST
"""

import re
import subprocess
import sys

from packaging.version import Version


def last_of_each_minor(listing: str, oldest: str) -> list[str]:
    """The versions to test, oldest first, from what `pip index versions` printed."""
    [line] = re.findall(r"^Available versions: (.*)", listing, re.MULTILINE)
    last = {}
    for version in sorted(map(Version, line.split(", "))):
        if version >= Version(oldest):
            last[version.major, version.minor] = str(version)
    return list(last.values())


if __name__ == "__main__":
    asking = [sys.executable, "-m", "pip", "index", "versions", "onnxruntime"]
    print(*last_of_each_minor(subprocess.check_output(asking, text=True), sys.argv[1]))
