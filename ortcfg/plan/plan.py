"""The Plan: what a back end does to open one session, as plain data. Nothing is left to decide."""

from typing import Any, NamedTuple

from ortcfg.support.dependencies import FileState

# The setting that it comes from, or None for the program's own; a function; and its arguments.
# For the C API the function is the runtime's. For the official API it is a method of the options,
# or one of the three below.
Step = tuple[str | None, str, tuple[Any, ...]]
SET_ATTRIBUTE = "set attribute"  # with a name and a value
REPEAT_CALL = "repeat call"  # with the number of one of the program's calls
REQUIRE_DIMENSION = "require dimension"  # with a name, which copied options may only fix at a size

CPU_PROVIDER = "CPUExecutionProvider"
LAYOUT_STAMP = "ortcfg.block_layout"  # In a saved model's metadata, it names the CPU that it fits.


class PlannedProvider(NamedTuple):
    name: str  # the short one, such as `cuda`
    api_name: str | None  # what the C API's append-by-name call knows it as
    options: dict[str, str]
    library: str | None
    plugin_module: str  # It supplies the library, unless that is named or the provider built in.
    device_index: int | None
    is_optional: bool


class PlannedEnvironment(NamedTuple):
    """The change that a session needs in the process's environment."""

    before: dict[str, Any] | None  # the `env.*` settings in force, as the facts had them
    after: dict[str, Any]
    log_level: int | None
    pools: tuple[Step, ...]
    arena: tuple[int, int, int, int] | None  # its limit, its strategy, and two chunk sizes


class PlannedEntry(NamedTuple):
    """An entry of the cache, which is opened in place of the model."""

    path: str
    description: Any  # what the source says about itself
    files: dict[str, FileState | None]
    mapped_weights: int
    source_steps: tuple[Step, ...]  # the options that a program is shown, which are its model's


class Plan(NamedTuple):
    environment: PlannedEnvironment
    providers: tuple[PlannedProvider, ...] | None  # None leaves them to the program
    entry: PlannedEntry | None
    replacement: str | None  # the path of the model that is opened in place of the given one
    steps: tuple[Step, ...]
    clones_options: bool  # A C program's own are the start, and have the steps without a setting.
    run_steps: tuple[Step, ...]
    settings: dict[str, Any]  # those that the steps and the providers come from
    new_threads: int
    block_layout: str  # that of this CPU
    uses_own_allocator: bool
    disabled_optimizers: tuple[str, ...]
    expected_providers: tuple[str, ...]  # those that the program has asked for
    absent_arenas: tuple[str, ...]  # Devices whose arena the program expects, and does not get.
    async_threads: int | None  # those for `run_async`, if the profile has taken away its own
    fails_once_open: bool  # It has an error that a fault of the model itself must come before.
    warnings: tuple[tuple[str, str | None], ...]  # each with its topic, if it is said only once
    described: dict[str, Any]  # the fields of `describe` that are known before the load

    @classmethod
    def from_data(cls, data: Any) -> "Plan":
        """A plan that the store has kept, where named tuples become plain ones."""
        environment, providers, entry, *others = data
        if providers is not None:
            providers = tuple(PlannedProvider(*provider) for provider in providers)
        entry = None if entry is None else PlannedEntry(*entry)
        return cls(PlannedEnvironment(*environment), providers, entry, *others)
