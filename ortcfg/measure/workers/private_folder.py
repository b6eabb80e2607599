"""A temporary folder for users' data, which is removed however this process ends."""

import shutil
import subprocess
import sys
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Self

from ortcfg.support.files import file_errors

# It waits for the end of its input, which comes even when we are killed. Each line until then is
# the process group that is writing to the folder, or 0.
_JANITOR = """
import os, shutil, signal, sys, time
group = 0
for line in sys.stdin:
    group = int(line)
try:
    if group and os.name == "posix":
        os.killpg(group, signal.SIGKILL)
        time.sleep(0.1)
finally:
    shutil.rmtree(sys.argv[1], ignore_errors=True)
"""


class PrivateFolder:
    """It lasts until `close`, or for as long as this object does."""

    def __init__(self) -> None:
        with file_errors("make a folder under", tempfile.gettempdir()):
            self.path = Path(tempfile.mkdtemp(prefix="ortcfg-"))
            self._janitor = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _JANITOR, self.path],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                start_new_session=True,
            )
        self.close = weakref.finalize(self, _remove, self.path, self._janitor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def note_writer(self, group: int) -> None:
        """Name the process group that must not outlive us, or 0 for none."""
        assert self._janitor.stdin
        with suppress(OSError):
            self._janitor.stdin.write(f"{group}\n".encode())


def _remove(path: Path, janitor: subprocess.Popen[bytes]) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with janitor:
        janitor.kill()
