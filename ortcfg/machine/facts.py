"""What can be known of a machine and a runtime, as plain data. Nothing here looks at one."""

from collections.abc import Mapping
from typing import NamedTuple

TELEMETRY_SWITCH = "ORT_DISABLE_TELEMETRY"


class ThreadCount(NamedTuple):
    number: int
    reason: str


class Cpus(NamedTuple):
    """A process's share of the CPUs."""

    allowed: tuple[int, ...]
    on_host: int
    cores: int  # the physical ones among the allowed CPUs
    quota: float | None
    workers: int  # `env.workers`, for a profile that does not set it
    variables: dict[str, str]  # the runtime's own, which give thread counts

    @property
    def is_confined(self) -> bool:
        """Whether ORT's default pool, which is sized for the host, is too large here."""
        has_small_quota = self.quota is not None and self.quota < self.cores
        return len(self.allowed) < self.on_host or has_small_quota

    def share(self, workers: int = 1) -> ThreadCount:
        """The cores that one of `workers` equal processes can keep busy."""
        count, reason = self.cores, f"{self.cores} physical core(s) in the affinity mask"
        if self.quota is not None and self.quota < count:
            count, reason = int(self.quota), f"{reason}, capped by a CPU quota of {self.quota:g}"
        if workers > 1:
            count, reason = count // workers, f"{reason}, divided by {workers} workers"
        return ThreadCount(max(1, count), reason)


class HugePages(NamedTuple):
    why_unavailable: str | None
    tunable_at_start: str | None  # the value of glibc's tunable for them
    glibc_has_tunable: bool

    @property
    def malloc_uses_them(self) -> bool:
        return self.tunable_at_start not in (None, "0") and self.glibc_has_tunable


class Machine(NamedTuple):
    cpus: Cpus
    is_x86: bool
    features: str  # all that tells one kind of processor from another
    block_layout: str
    huge_pages: HugePages
    variables: dict[str, str]  # those that the runtime reads


def forbids_telemetry(variables: Mapping[str, str]) -> bool:
    return variables.get(TELEMETRY_SWITCH, "").lower() in ("1", "true", "yes", "on")


class RuntimeBuild(NamedTuple):
    """Enough to tell one build of the runtime from another."""

    version: str
    library_size: int

    @property
    def minor(self) -> int:
        return int(self.version.split(".")[1])
