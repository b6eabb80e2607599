"""Where weights and intermediate results live."""

from ortcfg.settings.declaration import SettingSpec, Toggle
from ortcfg.settings.kinds import FLAG, Text

ARENA = "session.enable_cpu_mem_arena"
MEMORY_PATTERN = "session.enable_mem_pattern"
SHARED_ARENA = "session.use_env_allocators"

SETTINGS = (
    SettingSpec(
        ARENA,
        FLAG,
        "Keeps freed CPU memory for the next run.",
        setter=Toggle("EnableCpuMemArena", "DisableCpuMemArena"),
        shapes_graph=False,
        default=True,
    ),
    SettingSpec(
        MEMORY_PATTERN,
        FLAG,
        "Plans one block of memory for each input shape, from an earlier run.",
        setter=Toggle("EnableMemPattern", "DisableMemPattern"),
        shapes_graph=False,
        default=True,
    ),
    SettingSpec(
        SHARED_ARENA,
        FLAG,
        "Allocates from the process's shared arena. Any env.arena key implies it.",
        shapes_graph=False,
        default=False,
        scope="process",
    ),
    SettingSpec(
        "session.use_device_allocator_for_initializers",
        FLAG,
        "Allocates weights outside the arena, so that they do not inflate it.",
        shapes_graph=False,
        default=False,
    ),
    SettingSpec(
        "session.disable_prepacking",
        FLAG,
        "Leaves weights in their stored layout: a quicker load, and often slower runs.",
        numerics="rounding",
        default=False,
    ),
    SettingSpec(
        "session.prepack.enable_parallel",
        FLAG,
        "Repacks weights on all of the session's threads at load.",
        since=31,
        shapes_graph=False,
    ),
    SettingSpec(
        "session.max_shape_override",
        Text(
            "shapes, as 'ids:[8,128];mask:[8,128]'",
            r"([^:;]+:\s*\[\s*([1-9]\d{0,8}\s*(,\s*[1-9]\d{0,8}\s*)*)?\](;|$))+",
        ),
        "The largest input shapes to plan memory for. Larger inputs still run.",
        since=29,
        numerics="rounding",
    ),
    SettingSpec(
        "session.strict_workspace_verification",
        FLAG,
        "Fails the load when kernels need more scratch memory than was reserved.",
        since=31,
    ),
)
