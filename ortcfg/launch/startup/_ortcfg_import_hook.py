"""Calling a function as soon as a package has been imported.

Any interpreter below `ortcfg run` loads this file at its start. So it imports nothing that is not
loaded already, and keeps to syntax that old versions of Python accept.
"""

import sys

TYPE_CHECKING = False  # Importing `typing` for this would take longer than all the rest.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def find_spec(name: str, path: "Any" = None) -> "Any":
    """What `importlib.util.find_spec` does, without the time that importing it takes."""
    for finder in list(sys.meta_path):
        if hasattr(finder, "find_spec"):
            spec = finder.find_spec(name, path)
            if spec is not None:
                return spec
    return None


class AfterImport:
    """A finder for `sys.meta_path` that finds nothing itself, and only watches one package."""

    def __init__(self, package: str, callback: "Callable[[], None]") -> None:
        self._package = package
        self._callback = callback
        self._is_searching = False

    def install(self) -> None:
        sys.meta_path.insert(0, self)

    def remove(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def find_spec(self, name: str, path: "Any" = None, target: object = None) -> "Any":
        # The search below asks every finder, and so comes back here.
        if name != self._package or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = find_spec(name, path)
        finally:
            self._is_searching = False
        if spec is not None and hasattr(spec.loader, "exec_module"):
            self._watch(spec.loader)
        return spec

    def _watch(self, loader: "Any") -> None:
        execute = loader.exec_module

        def exec_module(module: "Any") -> None:
            execute(module)
            if module.__name__ == self._package and self in sys.meta_path:
                self.remove()
                self._callback()

        loader.exec_module = exec_module
