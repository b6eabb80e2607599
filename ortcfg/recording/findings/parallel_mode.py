"""The parallel execution mode is on, where it cannot help."""

from collections.abc import Iterator

from ortcfg.recording.findings.evidence import Evidence, Finding, names_of
from ortcfg.recording.findings.sessions import called_sessions, is_on_the_cpu
from ortcfg.recording.layout import Setup
from ortcfg.settings.areas.threads import EXECUTION_MODE

_LEAST_SECONDS = 0.05


def find(evidence: Evidence) -> Iterator[Finding]:
    models = [m for m in evidence.models if any(_is_in_vain(s.setup) for s in called_sessions(m))]
    cpu = sum(model.cpu + model.cpu_after_calls for model in models)
    seconds = sum(model.seconds for model in models)
    if cpu - seconds >= _LEAST_SECONDS:
        message = (
            f"{names_of(models)} ran in parallel mode, with {cpu:.2f} s of CPU for {seconds:.2f} s "
            "of calls. On the CPU alone, the runtime still runs one node at a time, so the mode "
            "only adds a second pool of spinning threads."
        )
        found = Finding("parallel_mode", message, "", evidence.cpu_cost(cpu - seconds))
        yield evidence.cured_by(found, models, f"{EXECUTION_MODE}=sequential")


def _is_in_vain(setup: Setup) -> bool:
    """The runtime makes one stream of nodes for each device, unless a file divides them up."""
    is_divided = any(key.endswith("node_partition_config_file") for key in setup.settings)
    is_parallel = setup.settings.get(EXECUTION_MODE) == "parallel"
    return is_parallel and is_on_the_cpu(setup) and not is_divided
