"""The stored format of a recording, which docs/formats.md describes.

Every later release must read what this one writes. So a field is never removed or given another
meaning, and a new one needs a default.
"""

from typing import Any, NamedTuple

import numpy as np

FORMAT = "ortcfg recording"
FORMAT_VERSION = 1

DEFAULT_MAX_SIZE = 256 * 2**20

MANIFEST = "recording.json"
SUMMARY = "summary.json"
PROCESSES = "processes"
INPUTS = "inputs"
MODELS = "models"
LEDGERS = "space"
SUBFOLDERS = (PROCESSES, INPUTS, MODELS, LEDGERS)

# The files of one process, under PROCESSES, have one name and these endings.
EVENTS, CALLS, UNLISTED = ".jsonl", ".calls", ".unlisted.json"

# The files of one call, under INPUTS, have one name and these endings.
CALL_INPUTS, CALL_OUTPUTS = ".npz", ".outputs.npz"

# One call. Times are in seconds, and `start` counts from the start of the command.
CALL = np.dtype(
    [
        ("start", "<f8"),
        ("seconds", "<f4"),
        ("cpu", "<f4"),  # what the whole process used during the call
        ("pause_cpu", "<f4"),  # what other threads used in the pause before it
        ("session", "<u4"),
        ("signature", "<u4"),
        ("thread", "<u2"),
        ("failed", "<u2"),
    ]
)
CALL_STRUCT = "<dfffIIHH"

# The methods of SessionOptions whose calls are stored, beside that which adds a config entry.
ADD_LIBRARY = "register_custom_ops_library"
REPEATABLE_METHODS = (
    ADD_LIBRARY,
    "add_free_dimension_override_by_name",
    "add_free_dimension_override_by_denotation",
)

# Parts of the file names of libraries whose idle threads spin.
POOL_LIBRARIES = ("openblas", "libgomp", "libiomp", "libomp")

# The types of an input that is no tensor.
SEQUENCE, OTHER = "sequence", "other"


class ModelFile(NamedTuple):
    """A model's file, as it was when the recording ended."""

    path: str
    size: int
    modified: int  # in nanoseconds
    sha256: str
    weights: dict[str, str]  # the SHA-256 of each file of external weights, by its path
    weights_size: int


class Manifest(NamedTuple):
    """The content of recording.json. The fields with defaults are filled in at the end."""

    ortcfg: str
    command: list[str]
    cpu: str
    profile: str | None
    profile_words: list[str]  # the words that give `ortcfg run` the same profile
    rules: list[str]
    keep_inputs: bool
    max_size: int
    seconds: float | None = None
    status: int | None = None
    journals: dict[str, list[int]] | None = None  # each file's size and CRC-32, by its name
    model_files: list[ModelFile] | None = None
    # The SHA-256 of each of the setups' `files` that stayed as it was opened, by its path.
    hashes: dict[str, str] | None = None
    # Each `CSetup` as a whole setup, by its journal's name, a space and its number there.
    c_setups: "dict[str, Setup] | None" = None
    cpu_features: str | None = None  # a checksum of them, since many processors share a name
    cpu_seconds: float | None = None  # of the command, and of all that it has waited for


class ProcessStart(NamedTuple):
    pid: int
    runtime: str
    cpus: list[int]  # those that it may run on
    cores: int  # how many it can keep busy
    default_threads: int  # what the runtime gives a session that sets no count


class Options(NamedTuple):
    """What a program itself gave the official API."""

    attributes: dict[str, Any]  # of its SessionOptions, where they differ from the defaults
    entries: dict[str, str]
    calls: list[list[Any]]  # other calls on its options: a method's name, and then its arguments
    not_kept: list[str]  # the methods whose arguments cannot be stored
    providers: dict[str, dict[str, str]]
    disabled_optimizers: list[str]


class Setup(NamedTuple):
    """A model, and one way in which it was opened. Any number of sessions may share it."""

    path: str | None  # None for a model that was given as bytes
    size: int
    modified: int  # in nanoseconds, and 0 for bytes
    sha256: str | None  # only for bytes
    opened_by: str
    callers: list[str]
    options: Options | None  # None for an `ortcfg.Session`
    own_settings: dict[str, Any]  # the options, as far as a profile's keys can say them
    why_not_cached: str | None
    providers: list[str]  # those that it got
    described: dict[str, Any] | None  # what `ortcfg.describe` said, if ortcfg opened it
    names_profile: bool  # whether the code names a profile, which `ortcfg run` leaves alone
    # The model's file, its weights and its libraries, each with its stamp at the time of the load.
    files: dict[str, str] | None = None
    is_from_c: bool = False  # The program has called the C library. `options` say the same.
    stored_as: str | None = None  # the name of its file under MODELS, if that is not its SHA-256

    @property
    def api(self) -> str:
        return "c" if self.is_from_c else "python" if self.options else "ortcfg"

    @property
    def stored_file(self) -> str:
        """Where a model that was given as bytes lies in the recording."""
        return f"{MODELS}/{self.stored_as or self.sha256}.onnx"

    @property
    def model_key(self) -> str:
        """The same for all setups of one model, in any process."""
        return self.sha256 or f"{self.path} {self.size} {self.modified}"

    @property
    def settings(self) -> dict[str, Any]:
        """What was in effect."""
        return self.own_settings | self.report("settings", {})  # type: ignore[no-any-return]

    def report(self, field: str, otherwise: Any) -> Any:
        """A field of `described`, or `otherwise` for a session that had no profile."""
        return (self.described or {}).get(field, otherwise)


class CSetup(NamedTuple):
    """What the preloaded library knows of a setup. The rest is found when the command has ended."""

    path: str | None
    size: int
    modified: int
    name: str  # a quick hash of the bytes, or else of the three fields above
    calls: list[list[str]]  # on its options: a function's name, and then its plain arguments
    callers: list[list[str]]  # each with a file's name, the nearest on the stack first
    provider_libraries: list[list[str]]
    described: dict[str, Any] | None
    opened: int  # when it was first, in nanoseconds by the calendar


class SessionStart(NamedTuple):
    setup: int
    at: float
    seconds: float
    cpu: float
    cause: str  # "opened", "set_providers", or "inherited" through fork


class SessionEnd(NamedTuple):
    session: int
    at: float


class Input(NamedTuple):
    name: str
    type: str  # NumPy's name for the element type, "str", SEQUENCE or OTHER
    shape: list[int]


class Signature(NamedTuple):
    """What calls have in common, apart from their values."""

    key: str  # It starts the names of the files with its inputs, and is the same in any process.
    method: str
    inputs: list[Input]
    outputs: list[str]  # empty for all of them
    run_options: dict[str, str] | None  # the entries of the program's own RunOptions, if any
    in_event_loop: bool = False  # The caller's thread runs an event loop, which has to wait.


class Snapshot(NamedTuple):
    """What a process holds, and has used so far. Memory is in bytes. Only Linux tells."""

    at: float
    resident: int
    peak: int
    cpu: float
    pool_cpu: float  # of the threads that began while a session was being opened
    other_cpu: float  # of the living threads that are neither those nor known to be the program's
    pool_libraries: list[str]  # those of POOL_LIBRARIES that are loaded, once `other_cpu` grows


class ProcessEnd(NamedTuple):
    at: float


class Stop(NamedTuple):
    """The process went on, and its recording did not."""

    reason: str


# Each line of a process's events is {NAME: FIELDS}. Setups, sessions and signatures are
# numbered from 0 in the order of their lines.
EVENT_TYPES: dict[str, Any] = {
    "process": ProcessStart,
    "setup": Setup,
    "c_setup": CSetup,
    "session": SessionStart,
    "closed": SessionEnd,
    "signature": Signature,
    "snapshot": Snapshot,
    "exit": ProcessEnd,
    "stop": Stop,
}


def as_data(value: Any) -> Any:
    """Any of the types above, as data that JSON can hold."""
    if hasattr(value, "_asdict"):
        return {name: as_data(item) for name, item in value._asdict().items()}
    if isinstance(value, list):
        return [as_data(item) for item in value]
    if isinstance(value, dict):
        return {key: as_data(item) for key, item in value.items()}
    return value
