"""Running a verb: once, as the jobs of a sweep, or only as far as its config."""

import multiprocessing
import os
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

import yaml

from ortcfg.cli.outcome import INTERRUPTED, Outcome
from ortcfg.cli.request import Command, Request, read_request
from ortcfg.errors import ArgumentError, OrtcfgError
from ortcfg.profiles.compose.overrides import is_for_hydra
from ortcfg.profiles.files import ProfileFiles
from ortcfg.profiles.loading import BASELINE, DEFAULT

if TYPE_CHECKING:
    from ortcfg.profiles.compose.sweep import Job

# What each job of a sweep keeps in its folder, unless told otherwise.
_JOB_FILES = {
    "bench": {"output": "result.json"},
    "tune": {"output": "profile.yaml", "samples": "result.json"},
}


def run_once(command: Command, lines: list[str]) -> Outcome:
    return _run(command, read_request(command, lines))


def wants_json(command: Command, lines: list[str]) -> bool:
    if any("," in line for line in _only("format", lines)):
        raise ArgumentError("format= is text or json, for the whole command.")
    return read_request(command, _only("format", lines)).arguments.get("format") == "json"


def show_config(
    command: Command, lines: list[str], part: str, resolve: bool, package: str | None
) -> Outcome:
    config: Any = {}
    if part != "job":
        from ortcfg.profiles.compose.sweep import hydra_node

        config |= hydra_node(_files(command, lines), lines, resolve)
    if part != "hydra":
        config |= _config(command, [line for line in lines if not is_for_hydra(line)], resolve)
    for name in package.split(".") if package not in (None, "_global_") else ():
        if not isinstance(config, dict) or name not in config:
            raise ArgumentError(f"The config has no package '{package}'.")
        config = config[name]
    return Outcome(config, [yaml.safe_dump(config, sort_keys=False, allow_unicode=True).rstrip()])


def run_sweep(command: Command, lines: list[str]) -> Outcome:
    from ortcfg.profiles.compose.sweep import sweep

    for setting in command.verb.arguments:
        for line in _only(setting.key, lines) if setting.writes else ():
            if os.path.isabs(os.path.expanduser(line.partition("=")[2])) and "${" not in line:
                raise ArgumentError(
                    f"Every job would write {line}. Give a relative path, which lands in each "
                    "job's folder, and choose the place with hydra.sweep.dir=."
                )
    files = _files(command, lines)
    lines = [line for line in lines if line not in _only("hydra.mode", lines)]
    try:
        done = sweep(files, lines, partial(_config, command), partial(_run_job, command))
    except KeyboardInterrupt:
        message = "Interrupted. Each job that had started keeps what it measured in its folder."
        return Outcome({"jobs": []}, [], [message], INTERRUPTED)
    view: list[Any] = []
    jobs, messages = [], []
    for job, outcome in done:
        view += [
            (f"#{job.number} {' '.join(job.overrides)} ({job.folder})", "strong"),
            *outcome.view,
        ]
        messages += [f"#{job.number}: {message}" for message in outcome.messages]
        jobs.append({"overrides": job.overrides, "folder": str(job.folder), **outcome.data})
    status = max((outcome.status for _, outcome in done), default=0)
    return Outcome({"jobs": jobs}, view, messages, status)


def _run(command: Command, request: Request) -> Outcome:
    module, _, function = command.verb.code.partition(":")
    outcome: Outcome = getattr(import_module(f"ortcfg.cli.{module}"), function)(request)
    return outcome


def _run_job(command: Command, job: "Job") -> tuple["Job", Outcome]:
    """In a process of its own, because a process has only one environment to give."""
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return job, process.submit(_run_in_folder, command, job).result()
    except (OrtcfgError, BrokenExecutor) as error:
        return job, Outcome({"error": str(error)}, [], [str(error)], 1)


def _run_in_folder(command: Command, job: "Job") -> Outcome:
    request = read_request(command, job.overrides)
    named = {s.key: request.arguments.get(s.key) for s in command.verb.arguments if s.writes}
    files = _JOB_FILES.get(command.verb.name, {}) | {k: path for k, path in named.items() if path}
    placed = request.arguments.changed({k: str(job.folder / path) for k, path in files.items()})
    return _run(command, request._replace(arguments=placed))


def _config(command: Command, lines: list[str], resolve: bool = True) -> dict[str, Any]:
    unless_named = BASELINE if command.verb.name == "tune" else DEFAULT
    return read_request(command, lines).config(resolve, unless_named)


def _files(command: Command, lines: list[str]) -> ProfileFiles:
    return read_request(command, _only("config_dir", lines)).files


def _only(key: str, lines: list[str]) -> list[str]:
    return [line for line in lines if line.lstrip("+").startswith(f"{key}=")]
