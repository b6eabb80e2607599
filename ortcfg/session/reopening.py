"""Opening a session again in a forked child, from the very files that its parent loaded."""

import os
from pathlib import Path
from typing import Any

from ortcfg.backends.capi.session import NativeSession
from ortcfg.errors import OrtcfgError, StateError
from ortcfg.model.description import Description
from ortcfg.model.source import Model
from ortcfg.plan.guards.machine import machine_problems
from ortcfg.plan.plan import Plan
from ortcfg.session.held_files import HeldFile
from ortcfg.settings.areas.model_files import SAVED_MODEL, WEIGHTS_FOLDER
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.values import raise_errors

# Finding the names of external weights means reading the whole model, which would slow down every
# open of a large one. Large models nearly always hold their own weights, and a child checks that.
LARGEST_SEARCHED = 8 * 2**20

_LIBRARIES = "custom_ops_libraries"


class Reopener:
    """It is made just before the parent's load, so that it notices a change during that too."""

    def __init__(self, plan: Plan, known: Description | None) -> None:
        """`known` is given if the plan is for an entry of the cache."""
        self._plan, self._known = _repeatable(plan), known
        self._files: list[HeldFile] = []
        self._knows_all_weights = True
        self._obstacle: str | None = None
        try:
            self._hold_files()
        except OSError as error:
            self._obstacle = f"its files could not be held open ({error})"

    def _hold_files(self) -> None:
        model = self._plan.source
        if isinstance(model.source, bytes):
            size = len(model.source)
        else:
            self._files.append(HeldFile(model.source))
            size = self._files[0].size
        if self._known and model.path:
            # An entry of the cache has a folder to itself, so its weights need no search.
            names = [path.name for path in model.path.parent.glob("*.bin")]
        elif size <= LARGEST_SEARCHED:
            names = model.weight_file_names()
        else:
            names, self._knows_all_weights = [], False
        folder = self._plan.settings.get(WEIGHTS_FOLDER)
        paths = dict.fromkeys(model.weight_files(names, folder))
        weights = [HeldFile(path) for path in paths if os.path.isfile(path)]
        self._files += weights
        if weights and model.path is None and folder is None:
            # The runtime looks for these in the working directory, which may change.
            self._plan = self._plan.varied({WEIGHTS_FOLDER: os.getcwd()})
            if CATALOGUE[WEIGHTS_FOLDER].since > self._plan.request.runtime.minor:
                self._obstacle = "it was given as bytes, and has external weights"

    def open(self) -> NativeSession:
        if self._obstacle:
            raise _cannot_reopen(self._obstacle)
        # The child may have less room for threads than the parent had.
        raise_errors(machine_problems(self._plan.settings, self._plan.request.runtime))
        if not all(file.is_in_place() for file in self._files):
            return self._open_copies()
        try:
            session = self._load(self._plan)
        except OrtcfgError:
            if all(file.is_in_place() for file in self._files):
                raise
            return self._open_copies()
        if all(file.is_in_place() for file in self._files):
            return session
        session.close()  # A file was replaced during the load.
        return self._open_copies()

    def _open_copies(self) -> NativeSession:
        """The runtime finds weights only by their paths, so the files are laid out once more."""
        import tempfile  # Imported late: it is seldom needed, and adds to every start.

        self._require_unchanged_content()
        try:
            with tempfile.TemporaryDirectory(prefix="ortcfg-") as root:
                for file in self._files:
                    file.copy_to(_mirrored(file.path, root))
                self._require_unchanged_content()
                return self._load(self._plan_for_copies(root))
        except OSError as error:
            raise _cannot_reopen(f"its replaced files could not be copied ({error})") from None

    def _plan_for_copies(self, root: str) -> Plan:
        plan, changes = self._plan, {}
        if folder := plan.settings.get(WEIGHTS_FOLDER):
            changes[WEIGHTS_FOLDER] = str(_mirrored(Path(folder), root))
        path = plan.source.path
        return plan.varied(changes, Model(_mirrored(path, root)) if path else None)

    def _require_unchanged_content(self) -> None:
        for file in self._files:
            if not file.can_be_copied():
                raise _cannot_reopen(f"'{file.path}' has changed since it was loaded")

    def _load(self, plan: Plan) -> NativeSession:
        if not self._knows_all_weights and plan.source.weight_file_names():
            limit = f"{LARGEST_SEARCHED // 2**20} MiB"
            raise _cannot_reopen(f"the external weights of a model above {limit} are not held")
        return NativeSession(plan, self._known)


def _repeatable(plan: Plan) -> Plan:
    """The plan without the files that the parent has written, and with no relative path to read."""
    settings = plan.settings
    changes: dict[str, Any] = {SAVED_MODEL: None, "ep.context_enable": None}
    if WEIGHTS_FOLDER in settings:
        changes[WEIGHTS_FOLDER] = os.path.abspath(settings[WEIGHTS_FOLDER])
    if _LIBRARIES in settings:
        # The child has these loaded already, and under the same paths it finds them in memory.
        changes[_LIBRARIES] = tuple(map(os.path.abspath, settings[_LIBRARIES]))
    return plan.varied(changes)


def _mirrored(path: Path, root: str) -> Path:
    return Path(root, os.path.abspath(path).lstrip("/"))


def _cannot_reopen(reason: str) -> StateError:
    return StateError(
        f"This session was opened before a fork, and cannot open itself again here: {reason}. "
        "Open it in the child, or set cache.enabled to true, which keeps a copy of the model."
    )
