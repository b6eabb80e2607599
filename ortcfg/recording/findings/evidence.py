"""What a finding is, and what each may look at."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ortcfg.errors import FileError
from ortcfg.model.operators import GraphNode, nodes_of
from ortcfg.model.source import Model
from ortcfg.recording.contents import model_now
from ortcfg.recording.kept_calls import sample_files
from ortcfg.recording.layout import Signature
from ortcfg.recording.pasting import shell_line
from ortcfg.recording.reader import Recording
from ortcfg.recording.usage import ModelUse, Usage
from ortcfg.settings.areas.process import CACHE, CACHE_BYTES

MIB = 2**20
# A model is costly if its calls took this many seconds, and this share of the time in all calls.
_COSTLY_SECONDS, _COSTLY_SHARE = 0.1, 0.2
_MOST_NAMED = 3


class Cost(NamedTuple):
    """What is at stake. Its share of the program's own total puts findings in order."""

    amount: float
    unit: str
    share: float


class Finding(NamedTuple):
    code: str
    message: str
    remedy: str
    cost: Cost | None = None  # None for a mistake, which is wrong whatever it costs
    overrides: tuple[str, ...] = ()  # the settings that cure it, with which `tune` starts
    changes_numbers: bool = False  # whether those may, so that only `tune` should apply them


class Evidence:
    def __init__(self, recording: Recording, usage: Usage) -> None:
        self.recording, self.usage, self.models = recording, usage, usage.models
        self._nodes: dict[str, list[GraphNode]] = {}

    @property
    def costly_models(self) -> list[ModelUse]:
        least = max(_COSTLY_SECONDS, _COSTLY_SHARE * sum(model.seconds for model in self.models))
        return [model for model in self.models if model.seconds >= least]

    def file_of(self, model: ModelUse) -> Model | None:
        """None if it is gone, or was not kept."""
        try:
            return model_now(self.recording, model.setup)
        except FileError:
            return None

    def size_of(self, model: ModelUse) -> int:
        """In bytes, with its external weights."""
        file = self.recording.file_of(model.setup)
        return model.setup.size + (file.weights_size if file else 0)

    def nodes_of(self, model: ModelUse) -> list[GraphNode]:
        """None are known of a model that another has replaced."""
        if model.name not in self._nodes:
            file = None if model.setup.report("replaced_by", None) else self.file_of(model)
            self._nodes[model.name] = nodes_of(file) if file else []
        return self._nodes[model.name]

    def has_operator(self, model: ModelUse, *types: str) -> bool:
        return any(node.type in types for node in self.nodes_of(model))

    def samples_of(self, model: ModelUse) -> list[tuple[str, Signature]]:
        """The names of the files with its inputs, each with its signature."""
        return [
            (name, signature)
            for key, signature in model.signatures.items()
            for name in self._sample_files.get(key, ())
        ]

    @cached_property
    def _sample_files(self) -> dict[str, list[str]]:
        return sample_files(self.recording)

    def cpu_cost(self, seconds: float) -> Cost:
        return _cost(seconds, "CPU seconds", self.recording.cpu_seconds or self.recording.seconds)

    def time_cost(self, seconds: float) -> Cost:
        return _cost(seconds, "seconds", self.recording.seconds)

    def memory_cost(self, size: float) -> Cost:
        peaks = (p.snapshots[-1].peak for p in self.recording.processes if p.snapshots)
        return _cost(size / MIB, "MiB", sum(peaks) / MIB)

    def command(self, verb: str, *words: str) -> str:
        """The verb for the recorded program, with its profile and these further words."""
        manifest, keys = self.recording.manifest, {word.partition("=")[0] for word in words}
        kept = [word for word in manifest.profile_words if word.partition("=")[0] not in keys]
        return shell_line(["ortcfg", verb, *kept, *words, "--", *manifest.command])

    def cured_by(self, finding: Finding, models: Sequence[ModelUse], *overrides: str) -> Finding:
        """The finding about these models, with these settings as its remedy."""
        if any(session.setup.names_profile for model in models for session in model.sessions):
            lines = " and ".join(f"'{override.replace('=', ': ')}'" for override in overrides)
            return finding._replace(remedy=f"Add {lines} to the profile that the program names.")
        return finding._replace(remedy=self.command("run", *overrides), overrides=overrides)

    def cured_by_cache(self, finding: Finding, models: Sequence[ModelUse]) -> Finding:
        """A model that is given as bytes may be a secret, so caching it is only suggested."""
        cured = self.cured_by(finding, models, f"{CACHE}=true")
        if all(model.setup.path for model in models):
            return cured
        remedy = self.cured_by(finding, models, f"{CACHE}=true", f"{CACHE_BYTES}=true").remedy
        caution = "For a model that is given as bytes, this writes a copy to disk, unencrypted."
        return cured._replace(message=f"{finding.message} {caution}", remedy=remedy)


def _cost(amount: float, unit: str, total: float) -> Cost:
    return Cost(amount, unit, amount / max(total, amount, 1e-9))


def names_of(models: Sequence[ModelUse]) -> str:
    names = [model.name for model in models[:_MOST_NAMED]]
    if len(models) > _MOST_NAMED:
        names.append(f"{len(models) - _MOST_NAMED} more")
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
