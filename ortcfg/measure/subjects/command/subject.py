"""The subject for a command: each sample is one run of it, alone or under `ortcfg run`."""

import os
import shutil
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import zip_longest

from ortcfg.backends.capi.library import runtime
from ortcfg.errors import MeasurementError
from ortcfg.machine.cpus import this_cpu
from ortcfg.measure.subjects.command.recorded_runs import begin_recording, call_metrics, other_calls
from ortcfg.measure.subjects.command.running import Output, run_once
from ortcfg.measure.subjects.subject import Candidate, Subject
from ortcfg.measure.workers.consumption import HAS_PSS
from ortcfg.measure.workers.private_folder import PrivateFolder
from ortcfg.measure.workers.processes import LONGEST_WAIT, within_budget
from ortcfg.profiles.resolved import Resolved
from ortcfg.profiles.saving import profile_yaml
from ortcfg.recording.environment import plain_environment
from ortcfg.recording.layout import Setup
from ortcfg.recording.pasting import path_override, shell_line
from ortcfg.recording.reader import read_journals
from ortcfg.recording.usage import Usage, usage_of
from ortcfg.reports.sharing import failure_for_sharing, program_name
from ortcfg.results.difference import WHOLLY_DIFFERENT, Difference
from ortcfg.results.measurement import COMMAND, Conditions
from ortcfg.results.metrics import COMMAND_METRICS, Sample
from ortcfg.settings.areas.rules import is_replacement_key
from ortcfg.settings.values import Settings
from ortcfg.support.files import write_text

_SIZE_OF_A_LIGHT_RECORDING = 64 * 2**20
_SHOWN_CHARACTERS = 120


class CommandSubject(Subject):
    metrics = tuple(name for name in COMMAND_METRICS if HAS_PSS or name != "peak_pss")
    is_launched = True

    def __init__(self, command: Sequence[str]) -> None:
        super().__init__()
        self._command = list(command)
        # With these, a run must make the recorded calls, and its sample has their latencies.
        self.recorded: Usage | None = None
        self.times_calls = False
        self._launchers: dict[str, list[str]] = {}
        self._outputs: dict[str, list[Output]] = defaultdict(list)
        self._notes: list[str] = []

    @contextmanager
    def held(self) -> Iterator[None]:
        with PrivateFolder() as self._folder:
            yield

    def start(self, candidates: Sequence[Candidate], arguments: Settings, deadline: float) -> None:
        self._baseline, self._timeout = candidates[0], arguments.get("timeout", LONGEST_WAIT)

    def sample(self, candidate: Candidate, round_: int, seconds_left: float) -> Sample:
        deadline = time.monotonic() + seconds_left
        try:
            if candidate.name not in self._launchers:
                self.rehearse(candidate, deadline)
            return Sample(round_, self._run(candidate, deadline, self.times_calls), [])
        except MeasurementError as error:
            self.shared_texts[str(error)] = failure_for_sharing(error)
            raise

    def rehearse(self, candidate: Candidate, deadline: float) -> None:
        """A run that is not counted. It fills the caches, and shows what the command does."""
        if candidate.name not in self._launchers:
            self._launchers[candidate.name] = self._launcher_for(candidate, deadline)
        self._run(candidate, deadline, is_recorded=True)

    @property
    def differences(self) -> dict[str, Difference]:
        """Standard output counts only if it is the same in every run of the baseline."""
        if not self._is_comparable:
            return {}
        changed = {name: self._other_output(name) for name in self._outputs}
        return {
            name: Difference(WHOLLY_DIFFERENT if other else 0.0) for name, other in changed.items()
        }

    def conditions(self, samples: Mapping[str, Sequence[Sample]]) -> Conditions:
        name, notes = program_name(self._command), list(self._notes)
        for profile in self._outputs if self._is_comparable else ():
            if other := self._other_output(profile):
                fact = f"{profile} changes the standard output"
                notes.append(
                    f"{fact}: {_first_change(self._outputs[self._baseline.name][0], other)}"
                )
                self.shared_texts[notes[-1]] = f"{fact}."
        varies = len(set(self._outputs[self._baseline.name])) > 1
        reasons = {name: "its standard output varies from run to run"} if varies else {}
        return Conditions(
            COMMAND,
            name,
            [],
            runtime().version,
            this_cpu(),
            0.0,
            input_notes=notes,
            not_comparable=reasons,
        )

    @property
    def _is_comparable(self) -> bool:
        own = self._outputs[self._baseline.name]
        return len(own) > 1 and len(set(own)) == 1

    def _other_output(self, name: str) -> Output | None:
        usual = self._outputs[self._baseline.name][0]
        return next((output for output in self._outputs[name] if output != usual), None)

    def _launcher_for(self, candidate: Candidate, deadline: float) -> list[str]:
        """With no settings, the program runs alone. So the others pay for `ortcfg run` itself."""
        if not candidate.settings:
            return []
        path = self._folder.path / f"{len(self._launchers)}.yaml"
        settings = Resolved(*candidate).with_absolute_paths().settings
        write_text(path, profile_yaml(settings, Settings(), None), overwrite=True)
        launcher = [
            sys.executable,
            "-P",
            "-m",
            "ortcfg",
            "run",
            path_override("+profile", str(path)),
            "--",
        ]
        # Its first start checks the profile, which users pay for only once.
        idle = [*launcher, sys.executable, "-I", "-S", "-c", ""]
        with within_budget(deadline):
            run_once(idle, plain_environment(os.environ), self._allowed(deadline), self._folder)
        return launcher

    def _run(self, candidate: Candidate, deadline: float, is_recorded: bool) -> dict[str, float]:
        command = [*self._launchers[candidate.name], *self._command]
        environment, folder = plain_environment(os.environ), self._folder.path / "run"
        if is_recorded:
            shutil.rmtree(folder, ignore_errors=True)
            manifest, environment = begin_recording(
                folder, command, environment, False, _SIZE_OF_A_LIGHT_RECORDING
            )
        with within_budget(deadline):
            metrics, output = run_once(command, environment, self._allowed(deadline), self._folder)
        self._outputs[candidate.name].append(output)
        if not is_recorded:
            return metrics

        recording = read_journals(folder, manifest)
        usage = usage_of(recording)
        self._check_effect(candidate, recording.setups)
        if self.recorded is None:
            return metrics
        if difference := other_calls(usage, self.recorded):
            raise MeasurementError(difference)
        return metrics | call_metrics(recording, usage, self.recorded)

    def _check_effect(self, candidate: Candidate, setups: Sequence[Setup]) -> None:
        for skipped in (setup.report("skipped", {}) for setup in setups):
            for key in filter(is_replacement_key, skipped):
                raise MeasurementError(f"cannot apply {key}: {skipped[key]}.")
        fact = f"{candidate.name} was not seen to reach any session."
        record = shell_line(["ortcfg", "record", "output=seen", "--", *self._command])
        note = f"{fact} To find out why, run: {record}"
        if candidate.settings and not any(s.described for s in setups) and note not in self._notes:
            self._notes.append(note)
            self.shared_texts[note] = fact

    def _allowed(self, deadline: float) -> float:
        return float(min(self._timeout, deadline - time.monotonic()))


def _first_change(usual: Output, other: Output) -> str:
    lines = (output.start.decode("utf-8", "replace").splitlines() for output in (usual, other))
    for number, (before, after) in enumerate(zip_longest(*lines, fillvalue=""), 1):
        if before != after:
            column = next(n for n, (a, b) in enumerate(zip_longest(before, after)) if a != b)
            start = max(column - _SHOWN_CHARACTERS // 2, 0)
            shown = slice(start, start + _SHOWN_CHARACTERS)
            return f"line {number} has {after[shown]!r} in place of {before[shown]!r}."
    return "the difference is in its line endings, or beyond its first MiB."
