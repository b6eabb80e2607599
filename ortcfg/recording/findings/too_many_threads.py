"""A session has more threads than its process has cores."""

from collections.abc import Iterator

from ortcfg.recording.findings.evidence import Evidence, Finding, names_of
from ortcfg.recording.findings.sessions import called_sessions, processes_at_once, threads_of
from ortcfg.recording.usage import SessionUse
from ortcfg.settings.areas.process import WORKERS
from ortcfg.settings.areas.threads import INTRA_THREADS


def find(evidence: Evidence) -> Iterator[Finding]:
    recording, usage = evidence.recording, evidence.usage
    processes = processes_at_once(usage)
    # Processes that are pinned to different CPUs do not compete.
    rivals = max(processes // len({tuple(p.start.cpus) for p in recording.processes}), 1)

    def is_too_large(session: SessionUse) -> bool:
        return threads_of(session) > max(session.process.start.cores // rivals, 1)

    models = [model for model in usage.models if any(map(is_too_large, called_sessions(model)))]
    if not models:
        return
    worst = max(
        (s for model in models for s in called_sessions(model) if is_too_large(s)), key=threads_of
    )
    where, overrides = "", [f"{INTRA_THREADS}=auto"]
    if rivals > 1:
        where = f" in each of {rivals} processes"
        overrides.append(f"{WORKERS}={rivals}")
    cpu = sum(model.cpu for model in models)
    message = (
        f"{names_of(models)} ran on {threads_of(worst)} threads{where}, with "
        f"{worst.process.start.cores} core(s) to use. The threads wait for each other, "
        f"in calls that took {cpu:.2f} s of CPU."
    )
    surplus = 1 - max(worst.process.start.cores // rivals, 1) / threads_of(worst)
    found = Finding("too_many_threads", message, "", evidence.cpu_cost(cpu * surplus))
    yield evidence.cured_by(found, models, *overrides)
