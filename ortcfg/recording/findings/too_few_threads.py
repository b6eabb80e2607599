"""Long calls run on one thread, while other cores are idle."""

from collections.abc import Iterator

from ortcfg.recording.findings.evidence import Evidence, Finding
from ortcfg.recording.findings.sessions import (
    called_sessions,
    is_on_the_cpu,
    is_the_programs_choice,
    processes_at_once,
    threads_of,
)
from ortcfg.recording.usage import SessionUse
from ortcfg.settings.areas.threads import INTRA_THREADS, STOP_SPINNING

_LONG_CALL, _LEAST_SECONDS = 0.015, 0.2
_SMALLEST_LOAD, _LARGEST_LOAD = 0.6, 1.2  # cores that the process kept busy during those calls
_PARALLEL_OPERATORS = ("Conv", "ConvTranspose", "Gemm", "MatMul", "MatMulInteger", "MatMulNBits")


def find(evidence: Evidence) -> Iterator[Finding]:
    if processes_at_once(evidence.usage) > 1:
        return  # The other processes use the other cores.
    for model in evidence.costly_models:
        sessions = called_sessions(model)
        if not sessions or not all(map(_is_held_to_one_thread, sessions)):
            continue
        seconds = sum(k.latencies.total for k in model.kinds if k.latencies.mean >= _LONG_CALL)
        is_alone = model.cpu <= _LARGEST_LOAD * model.seconds
        # Calls that wait for a busy CPU use less of it than their time.
        is_served = model.cpu >= _SMALLEST_LOAD * model.seconds
        if (
            seconds >= _LEAST_SECONDS
            and is_alone
            and is_served
            and evidence.has_operator(model, *_PARALLEL_OPERATORS)
        ):
            cores = sessions[0].process.start.cores
            message = (
                f"{sessions[0].setup.opened_by} holds {model.name} to one thread. Its long calls "
                f"took {seconds:.2f} s, while {cores - 1} other core(s) had nothing to do."
            )
            found = Finding(
                "too_few_threads", message, "", evidence.time_cost(seconds * (1 - 1 / cores))
            )
            yield evidence.cured_by(
                found, [model], f"{INTRA_THREADS}={cores}", f"{STOP_SPINNING}=true"
            )


def _is_held_to_one_thread(session: SessionUse) -> bool:
    return (
        threads_of(session) == 1 < session.process.start.cores
        and is_the_programs_choice(session.setup, INTRA_THREADS)
        and is_on_the_cpu(session.setup)
    )
