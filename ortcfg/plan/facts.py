"""All that is known about one opening of a model, as plain data. A back end gathers it."""

from typing import Any, Literal, NamedTuple

from ortcfg.errors import OrtcfgError
from ortcfg.machine.facts import Machine, RuntimeBuild


class Api(NamedTuple):
    """The interface through which a session opens, and what it can do."""

    name: Literal["ortcfg", "python", "c"]
    owns_environment: bool  # It can name it, and give it a shared pool and an allocator.
    contains_denormals: bool  # It keeps a session's float mode away from the caller.
    has_io_binding: bool
    # A model package picks its own file and providers, and makes its own native session.
    is_package: bool = False
    is_static: bool = False  # The runtime is part of the executable, so nobody else can load it.


OWN_API = Api("ortcfg", owns_environment=True, contains_denormals=True, has_io_binding=False)
OFFICIAL_API = Api("python", owns_environment=False, contains_denormals=False, has_io_binding=True)
PACKAGE_API = OFFICIAL_API._replace(is_package=True)
C_API = OFFICIAL_API._replace(name="c")  # a program's own calls of the C library


class ProgramOptions(NamedTuple):
    """What a program has asked of the session that it is opening."""

    attributes: dict[str, Any]  # of its options, where they are not the defaults; enums as numbers
    # Each call on its options: the method's name, and then the arguments if they are plain data.
    calls: tuple[tuple[Any, ...], ...]
    providers: dict[str, dict[str, str]]  # those that it names, with their options
    available_providers: tuple[str, ...]
    disabled_optimizers: tuple[str, ...] = ()
    # False if nobody saw the options being made. Their calls are then only the known entries.
    is_listed: bool = True
    can_be_repeated: bool = True  # False if it has made calls that `calls` leaves out as harmless.
    may_be_seeded: bool = False
    is_falling_back: bool = False  # A provider has failed, and the official API is trying others.


class Refusal(NamedTuple):
    """Something that a back end met when it applied a plan. The planner says what follows."""

    subject: Literal[
        "key",  # The runtime refused the setting `name`.
        "provider",  # The provider `name` is not available.
        "provider options",  # It is, but not with these options.
        "threads",  # A limit leaves room for only `number` threads.
        "cache",
        "load",  # It failed with the error code `number`. `name` is an optional provider, if any.
        "layout",  # The model was saved for the kind of CPU in `reason`.
        "opened",  # The model has loaded, so an error that waited for that is due.
    ]
    reason: str = ""
    name: str = ""
    number: int = 0
    remedy: str = "Change the value, or remove the key."


class Refused(OrtcfgError):
    """A back end cannot apply its plan, and needs one that knows of this refusal."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal)
        self.refusal = refusal

    def __str__(self) -> str:
        return f"{self.refusal.name or self.refusal.subject}: {self.refusal.reason}"


class EnvironmentChanged(Exception):
    """Another thread has set up the environment since the facts were gathered."""


class Facts(NamedTuple):
    api: Api
    runtime: RuntimeBuild
    machine: Machine
    model_path: str | None = None  # It is absolute.
    model_as_given: str | None = None
    model_bytes: bytes | None = None
    callers: tuple[str, ...] = ()  # those of the modules that rules name which are on the stack
    program: ProgramOptions | None = None
    environment: dict[str, Any] | None = None  # the `env.*` settings in force, once there are any
    was_forked: bool = False  # since the environment was made
    refusals: tuple[Refusal, ...] = ()

    def refused(self, subject: str) -> list[Refusal]:
        return [refusal for refusal in self.refusals if refusal.subject == subject]
