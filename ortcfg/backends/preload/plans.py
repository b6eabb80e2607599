"""A plan, and what it depends on, as the lines that native/preload/plans.c reads."""

import json
import math
import os
from collections.abc import Iterator

from xxhash import xxh64

from ortcfg.backends.report import fields_for_log, line_around_time, split_described
from ortcfg.plan.facts import Facts
from ortcfg.plan.plan import LAYOUT_STAMP, Plan, Step
from ortcfg.support.dependencies import MODEL_BYTES, UNVOUCHED, Dependencies, FileState, state_of

Line = tuple[str | int, ...]


def plan_lines(plan: Plan, facts: Facts) -> Iterator[Line]:
    if plan.clones_options:
        yield ("clone",)
    # A clone has the program's own steps already.
    yield from step_lines([step for step in plan.steps if step[0] or not plan.clones_options])
    yield from step_lines(plan.run_steps, "run_step")
    if (level := plan.environment.log_level) is not None:
        yield "environment_step", "env.log_level", "UpdateEnvWithCustomLogLevel", level
    # Alone, a program starts a thread for each core, so there is no doubt about fewer.
    if plan.new_threads >= facts.machine.cpus.on_host:
        yield "threads", plan.new_threads
    if entry := plan.entry:
        yield "entry", entry.path, entry.mapped_weights, os.path.dirname(entry.path)
    elif plan.replacement:
        yield "replacement", plan.replacement
    yield "layout", LAYOUT_STAMP, plan.block_layout
    switches = {
        "lacks_arena": plan.absent_arenas,
        "lacks_workers": plan.async_threads is not None,
        "fails_once_open": plan.fails_once_open,
    }
    yield from ((name,) for name, is_on in switches.items() if is_on)
    yield from (("warning", text, topic or "") for text, topic in plan.warnings)
    yield report_line("report", plan, facts, "hit" if plan.entry else plan.described["cache"])


def step_lines(steps: "list[Step] | tuple[Step, ...]", tag: str = "step") -> Iterator[Line]:
    return ((tag, key or "", function, *arguments) for key, function, arguments in steps)


def report_line(tag: str, plan: Plan, facts: Facts, cache: str) -> Line:
    providers = list(facts.program.available_providers) if facts.program else []
    report, shared = split_described(plan.described | {"cache": cache, "providers": providers})
    return tag, *line_around_time(report), fields_for_log(report, shared), json.dumps(report)


def dependency_lines(dependencies: Dependencies) -> list[Line] | None:
    """None if the library could not check them all."""
    lines: list[Line] = []
    for (question, subject), answer in dependencies.answers.items():
        if question == "state":
            is_vouched_for = (UNVOUCHED, subject) not in dependencies.answers
            if not (line := _file_line(subject, answer, is_vouched_for)):
                return None
            lines.append(line)
        elif question in ("real_path", "is_folder"):
            lines.append((question, subject, answer))
        elif (question, subject) == ("absolute", "."):
            lines.append(("folder", answer))
        elif question not in (UNVOUCHED, MODEL_BYTES):
            return None
    if math.isfinite(dependencies.until):
        lines.append(("until", int(dependencies.until)))
    return None if dependencies.variables else lines


def _file_line(path: str, state: FileState | None, is_vouched_for: bool) -> Line | None:
    if state is None:
        return "file", path, "missing"
    hasher = xxh64()
    try:
        with open(path, "rb", buffering=0) as file:
            while chunk := file.read(2**18):
                hasher.update(chunk)
    except OSError:
        return None
    if state_of(path) != state:
        return None
    return "file", path, " ".join(map(str, state)) if is_vouched_for else "", hasher.hexdigest()
