"""The idle threads of another library spin, such as those of NumPy's BLAS."""

from collections.abc import Iterator

from ortcfg.recording.findings.evidence import Evidence, Finding
from ortcfg.recording.pasting import shell_line
from ortcfg.recording.reader import Process

_LEAST_SECONDS, _LEAST_SHARE = 0.3, 0.2  # The share is of the program's CPU time.


def find(evidence: Evidence) -> Iterator[Finding]:
    processes = [p for p in evidence.recording.processes if p.snapshots]
    processes = [p for p in processes if p.snapshots[-1].pool_libraries]
    cost = evidence.cpu_cost(sum(map(_idle_cpu, processes)))
    if cost.amount < _LEAST_SECONDS or cost.share < _LEAST_SHARE:
        return
    libraries = {name for process in processes for name in process.snapshots[-1].pool_libraries}
    pools = {"OpenBLAS": "OPENBLAS_NUM_THREADS=1"} if "openblas" in libraries else {}
    if libraries - {"openblas"}:
        pools["OpenMP"] = "OMP_WAIT_POLICY=PASSIVE"
    message = (
        f"Threads that are not the runtime's used {cost.amount:.2f} s of CPU while nobody was "
        f"waiting for them. The program has loaded {' and '.join(pools)}, whose idle threads spin."
    )
    remedy = shell_line(["env", *pools.values(), *evidence.recording.manifest.command])
    yield Finding("other_thread_pools", message, remedy, cost)


def _idle_cpu(process: Process) -> float:
    """Such a pool does useful work only while one of the program's own threads works with it."""
    first, last = process.snapshots[0], process.snapshots[-1]
    others, pools = last.other_cpu - first.other_cpu, last.pool_cpu - first.pool_cpu
    in_calls = sum(float(calls["seconds"].sum(dtype=float)) for calls in process.calls())
    own_work = max(last.cpu - first.cpu - others - pools - in_calls, 0)
    return max(others - own_work * max(process.start.cores - 1, 1), 0)
