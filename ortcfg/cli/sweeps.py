"""`--multirun`: one job for each combination of values, each with a process and a folder."""

import os
from functools import partial
from typing import Any

from ortcfg.cli.composed import profile_files, stored_job_config
from ortcfg.cli.job_process import run_in_own_process, stopping_launched_processes
from ortcfg.cli.launch import overrides_of, run_verb
from ortcfg.cli.outcome import INTERRUPTED, Outcome
from ortcfg.cli.request import Command, read_request
from ortcfg.errors import ArgumentError
from ortcfg.profiles.compose.sweep import Job, sweep
from ortcfg.profiles.files import tracking_profile_files


def run_sweep(command: Command, lines: list[str]) -> Outcome:
    """Run the command once for each combination of the values in its overrides."""
    if command.verb.stands_in:
        name = command.verb.name
        raise ArgumentError(f"{name} stands in for one command, so it cannot go with --multirun.")
    _require_separate_outputs(command, lines)
    files = profile_files(command, lines)
    mode_overrides = overrides_of("hydra.mode", lines)
    lines = [line for line in lines if line not in mode_overrides]
    try:
        with stopping_launched_processes():
            done = sweep(
                files, lines, partial(stored_job_config, command), partial(_launch_job, command)
            )
    except KeyboardInterrupt:
        message = "Interrupted. Each job that had started keeps what it measured in its folder."
        return Outcome({"jobs": []}, [], [message], INTERRUPTED)
    return _combined(done)


def _require_separate_outputs(command: Command, lines: list[str]) -> None:
    for key in _output_keys(command):
        for line in overrides_of(key, lines):
            path = line.partition("=")[2]
            may_differ_by_job = "${" in path
            if os.path.isabs(os.path.expanduser(path)) and not may_differ_by_job:
                raise ArgumentError(
                    f"Every job would write {line}. Give a relative path, which lands in each "
                    "job's folder, and choose the place with hydra.sweep.dir=."
                )


def _output_keys(command: Command) -> list[str]:
    return [argument.key for argument in command.verb.arguments if argument.writes]


def _launch_job(command: Command, job: Job) -> tuple[Job, Outcome]:
    # Jobs cannot share a process, because ONNX Runtime sets up its environment only once in each.
    return job, run_in_own_process(partial(_run_job, command, job))


def _run_job(command: Command, job: Job) -> Outcome:
    with job.resolvers(), tracking_profile_files():
        job.record_config(stored_job_config(command, job.overrides))
        request = read_request(command, job.overrides)
        outputs = dict(command.verb.job_files)
        for key in _output_keys(command):
            if key in request.arguments:
                outputs[key] = request.arguments[key]
        in_folder = {key: str(job.folder / path) for key, path in outputs.items()}
        return run_verb(command, request._replace(arguments=request.arguments.changed(in_folder)))


def _combined(done: list[tuple[Job, Outcome]]) -> Outcome:
    view: list[Any] = []
    jobs, messages = [], []
    for job, outcome in done:
        heading = f"#{job.number} {' '.join(job.overrides)} ({job.folder})"
        view += [(heading, "strong"), *outcome.view]
        messages += [f"#{job.number}: {message}" for message in outcome.messages]
        jobs.append({"overrides": job.overrides, "folder": str(job.folder), **outcome.data})
    status = max((outcome.status for _, outcome in done), default=0)
    return Outcome({"jobs": jobs}, view, messages, status)
