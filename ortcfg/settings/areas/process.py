"""What a whole process shares: the environment, its pool and arena, and the cache."""

from ortcfg.settings.areas.diagnostics import LOG_LEVELS
from ortcfg.settings.declaration import SettingSpec
from ortcfg.settings.kinds import AUTO, FLAG, PATH, TEXT, THREADS, Choice, Integer, Size

POOL_THREADS = "env.thread_pool.intra_op_num_threads"
WORKERS = "env.workers"
HUGE_PAGES = "env.huge_pages"
CACHE = "cache.enabled"
CACHE_BYTES = "cache.models_from_bytes"

_DECLARED = (
    SettingSpec(
        "env.log_level",
        Choice(*LOG_LEVELS, numbers=range(5)),
        "The lowest severity that the runtime logs. Unset, it is warning.",
        default="warning",
    ),
    SettingSpec(
        "env.log_id",
        TEXT,
        "A tag on the runtime's log lines. Unset, it is ortcfg.",
        default="ortcfg",
    ),
    SettingSpec(
        "env.telemetry",
        FLAG,
        "Lets ONNX Runtime send its telemetry. Unset, it is off.",
        default=False,
    ),
    SettingSpec(
        WORKERS,
        Integer(1, 65536),
        "How many processes share these CPUs. auto thread counts are divided by it.",
        default=1,
    ),
    SettingSpec(
        POOL_THREADS,
        THREADS,
        "Threads in the pool that sessions share, the caller included. Unset, it is auto.",
        numerics="rounding",
        setter="SetGlobalIntraOpNumThreads",
        default=AUTO,
    ),
    SettingSpec(
        "env.thread_pool.inter_op_num_threads",
        THREADS,
        "Threads in the pool that parallel-mode sessions share. Unset, it is 1.",
        setter="SetGlobalInterOpNumThreads",
        default=1,
    ),
    SettingSpec(
        "env.thread_pool.allow_spinning",
        FLAG,
        "Idle workers of the shared pools busy-wait before they sleep.",
        setter="SetGlobalSpinControl",
    ),
    SettingSpec(
        "env.arena.max_mem", Size(), "The most that the shared arena holds. 0 is no limit."
    ),
    SettingSpec(
        "env.arena.extend_strategy",
        Choice(
            "next_power_of_two",
            "same_as_requested",
            numbers=(0, 1),
            aliases={
                "kNextPowerOfTwo": "next_power_of_two",
                "kSameAsRequested": "same_as_requested",
            },
        ),
        "How the shared arena grows.",
        alias="env.arena.arena_extend_strategy",
    ),
    SettingSpec(
        HUGE_PAGES,
        FLAG,
        "Asks Linux for huge pages, which speed up runs that allocate their memory anew. "
        "Where they cannot be had, the key is skipped without a warning.",
        default=False,
    ),
    SettingSpec(
        CACHE,
        FLAG,
        "Keeps the optimized graph on disk. Later loads map it, and share its weights.",
        default=False,
    ),
    SettingSpec(
        CACHE_BYTES,
        FLAG,
        "Also keeps a model that was given as bytes. Leave it off if the program decrypts one.",
        default=False,
    ),
    SettingSpec("cache.dir", PATH, "The cache's folder. It wins over ORTCFG_CACHE_DIR."),
    SettingSpec(
        "cache.max_size",
        Size(1),
        "The least recently used models are evicted above this. Unset, it is 10GiB.",
        default=10 * 2**30,
    ),
)

SETTINGS = tuple(setting._replace(scope="process", shapes_graph=False) for setting in _DECLARED)
