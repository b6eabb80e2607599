"""Logs, traces and other records of what a session did."""

from ortcfg.settings.declaration import SettingSpec, Toggle
from ortcfg.settings.kinds import FLAG, PATH, TEXT, Integer

LOG_LEVELS = ("verbose", "info", "warning", "error", "fatal")
SEVERITY = Integer(-1, 4, words={name: number for number, name in enumerate(LOG_LEVELS)})

PROFILING = "session.enable_profiling"
PROFILE_PREFIX = "session.profile_file_prefix"
MEMORY_STATS = "session.collect_node_memory_stats_to_file"

_DECLARED = (
    SettingSpec(
        "session.logid",
        TEXT,
        "A tag on this session's log lines.",
        setter="SetSessionLogId",
        alias="session.log_id",
    ),
    SettingSpec(
        "session.log_severity_level",
        SEVERITY,
        "The lowest severity that this session logs. -1 follows env.log_level.",
        setter="SetSessionLogSeverityLevel",
    ),
    SettingSpec(
        "session.log_verbosity_level",
        Integer(),
        "The detail of verbose logs, in debug builds of the runtime.",
        setter="SetSessionLogVerbosityLevel",
    ),
    SettingSpec(
        PROFILING,
        FLAG,
        "Writes a trace of every node's time. Session.end_profiling() returns its path.",
        setter=Toggle("EnableProfiling", "DisableProfiling"),
        default=False,
        leaves_files=True,
    ),
    SettingSpec(
        PROFILE_PREFIX,
        PATH,
        "The start of the trace's path. The time and .json are added.",
        setter="EnableProfiling",
        default="onnxruntime_profile_",
    ),
    SettingSpec(
        MEMORY_STATS,
        PATH,
        "Writes each node's memory use as CSV, relative to the model's folder.",
        beside_model=True,
        since=21,
        writes=True,
    ),
    SettingSpec(
        "session.debug_layout_transformation",
        FLAG,
        "Writes the graph to the working directory before and after changes of layout.",
        leaves_files=True,
    ),
    SettingSpec(
        "session.record_ep_graph_assignment_info",
        FLAG,
        "Remembers which provider took each node.",
        since=24,
    ),
)

SETTINGS = tuple(setting._replace(shapes_graph=False) for setting in _DECLARED)
