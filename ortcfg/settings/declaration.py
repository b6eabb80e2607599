"""What a declaration of a setting says."""

from enum import Enum
from typing import Any, Literal, NamedTuple

from ortcfg.settings.kinds import Choice, Kind
from ortcfg.version import OLDEST_RUNTIME


class Route(Enum):
    """How a setting reaches ONNX Runtime."""

    TYPED = "a typed session option"
    ENTRY = "a session config entry"
    RUN_TYPED = "a typed run option"
    RUN_ENTRY = "a run config entry"
    OWN = "ortcfg itself"
    NOTE = "nothing: it is a note for readers"


class Toggle(NamedTuple):
    """A boolean that the C API sets with a pair of functions."""

    on: str | None
    off: str


class SettingSpec(NamedTuple):
    key: str
    kind: Kind
    help: str
    since: int = OLDEST_RUNTIME
    numerics: Literal["no", "rounding", "yes"] = "no"
    # What holds while the key is unset, where that is one known value.
    default: Any = None
    # A process-wide setting belongs to, or depends on, what all sessions of a process share.
    scope: Literal["session", "process"] = "session"
    setter: str | Toggle | None = None
    alias: str | None = None
    # False where the optimized graph cannot depend on the value, so the cache ignores it.
    shapes_graph: bool = True
    # True where the value names a file that ONNX Runtime writes.
    writes: bool = False
    # True where a relative path starts at a model's folder, and not at the working directory.
    beside_model: bool = False
    # True for a switch that makes ONNX Runtime write files whose names it chooses itself.
    leaves_files: bool = False

    @property
    def route(self) -> Route:
        root = self.key.partition(".")[0]
        if root == "run":
            return Route.RUN_TYPED if self.setter else Route.RUN_ENTRY
        if root in ("session", "optimization", "mlas", "ep", "unchecked"):
            return Route.TYPED if self.setter else Route.ENTRY
        return Route.NOTE if root in ("description", "tuned") else Route.OWN

    @property
    def attribute(self) -> str:
        """The name of a typed option in the official Python API."""
        return self.key.partition(".")[2]

    def needs(self, value: Any) -> int:
        """The first runtime that knows this setting with this value."""
        by_value = self.kind.since if isinstance(self.kind, Choice) else {}
        return by_value.get(value, self.since)


def entry_name(key: str) -> str:
    """The name under which ONNX Runtime knows a config entry."""
    return key.removeprefix("unchecked.").removeprefix("run.")
