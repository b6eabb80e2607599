"""The back end of `Session`."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ortcfg.backends.applying import model_facts
from ortcfg.backends.capi.facts import gather_facts
from ortcfg.plan.facts import Facts
from ortcfg.plan.plan import Plan
from ortcfg.session.forks import ForkSafeSession

if TYPE_CHECKING:
    from ortcfg.plan.preparing.verifying import Trial


class NativeBackEnd:
    def __init__(self, model: Any, callers: tuple[str, ...]) -> None:
        """Raises unless `model` is bytes, or the path of a file that can be read."""
        if isinstance(model, bytearray | memoryview):
            model = bytes(model)
        if not isinstance(model, bytes) and not _is_readable(model):
            from ortcfg.model.source import Model  # Imported late: it words the error.

            Model.of(model)
        self._about_the_model = model_facts(model) | {"callers": callers}

    def gather_facts(self) -> Facts:
        return gather_facts(**self._about_the_model)

    def open(self, plan: Plan, facts: Facts) -> ForkSafeSession:
        return ForkSafeSession(plan, facts)

    def metadata_of(self, session: ForkSafeSession) -> Mapping[str, str]:
        return session.native.description.metadata.custom_metadata_map

    def start_trial(self, plan: Plan, facts: Facts) -> "Trial":
        from ortcfg.backends.capi.trial import NativeTrial  # A warm start is spared it.

        return NativeTrial(plan, facts)


def _is_readable(path: Any) -> bool:
    is_file = isinstance(path, str | os.PathLike) and os.path.isfile(path)
    return is_file and os.access(path, os.R_OK) and os.path.getsize(path) > 0
