"""Long calls are made on the thread of an event loop, which serves nobody meanwhile."""

from collections.abc import Iterator

from ortcfg.recording.findings.evidence import Evidence, Finding

_LEAST_STALLS, _LEAST_SECONDS = 2, 0.2  # One long call may be a warm-up.


def find(evidence: Evidence) -> Iterator[Finding]:
    for model in evidence.models:
        stalls = model.stalls
        if stalls.count < _LEAST_STALLS or stalls.total < _LEAST_SECONDS:
            continue
        message = (
            f"{stalls.count:,} calls of {model.name} stopped an event loop, for up to "
            f"{stalls.longest * 1000:,.0f} ms and {stalls.total:.2f} s in all. Its other tasks, "
            "such as health checks, had to wait."
        )
        remedy = {
            "python": "Call it on another thread: await asyncio.to_thread(session.run, None, feed)",
            "ortcfg": "In the coroutine, write: await session.arun(None, feed)",
            "c": "Open and call the model in a Worker from node:worker_threads.",
        }[model.setup.api]
        yield Finding("blocks_event_loop", message, remedy, evidence.time_cost(stalls.total))
