"""Opening a session again in a forked child, from the very files that its parent loaded."""

import os

from ortcfg.backends.capi.environment import environment_facts
from ortcfg.backends.capi.session import NativeSession
from ortcfg.errors import OrtcfgError, StateError
from ortcfg.machine.thread_limits import exceeded_limit
from ortcfg.plan.facts import Facts, Refused
from ortcfg.plan.plan import Plan
from ortcfg.session.held_files import HeldFile
from ortcfg.support.guest import raise_if_the_programs

# Finding the names of external weights means reading the whole model, which would slow down every
# open of a large one. Large models nearly always hold their own weights, and a child checks that.
LARGEST_SEARCHED = 8 * 2**20

_WEIGHTS_FOLDER = "session.model_external_initializers_file_folder_path"
_FIRST_WITH_WEIGHTS_FOLDER = 21


class Reopener:
    """It is made just before the parent's load, so that it notices a change during that too."""

    def __init__(self, plan: Plan, facts: Facts) -> None:
        # The child does not write the files that its parent has written.
        steps = tuple(step for step in plan.steps if step[0] != "ep.context_enable")
        self._plan, self._facts = plan._replace(steps=steps), facts
        self._folder: str | None = plan.settings.get(_WEIGHTS_FOLDER)
        self._files: list[HeldFile] = []
        self._knows_all_weights = True
        self._obstacle: str | None = None
        try:
            self._hold_files()
        except OSError as error:
            raise_if_the_programs(error)
            self._obstacle = f"its files could not be held open ({error})"

    def _hold_files(self) -> None:
        if self._plan.entry:
            self._files = [HeldFile(path) for path in self._plan.entry.files]
            return
        path, size = self._facts.model_path, len(self._facts.model_bytes or b"")
        if path:
            self._files.append(HeldFile(path))
            size = self._files[0].size
        self._knows_all_weights = size <= LARGEST_SEARCHED
        weights = self._weight_files() if self._knows_all_weights else []
        self._files += [HeldFile(weight) for weight in weights if os.path.isfile(weight)]
        if self._files and not path and not self._folder:
            self._folder = os.getcwd()  # The runtime looks for them there, and it may change.
            if self._facts.runtime.minor < _FIRST_WITH_WEIGHTS_FOLDER:
                self._obstacle = "it was given as bytes, and has external weights"

    def _weight_files(self) -> list[str]:
        path, content = self._facts.model_path, self._facts.model_bytes or b""
        if path:
            with open(path, "rb") as file:
                content = file.read()
        if b"location" not in content:
            return []
        from ortcfg.model.source import Model  # Imported late: most models have no such files.

        model = Model.of(path or content)
        files = model.weight_files(model.weight_file_names(), self._folder)
        return list(dict.fromkeys(map(str, files)))

    def open(self) -> NativeSession:
        if self._obstacle:
            raise _cannot_reopen(self._obstacle)
        # The child may have less room for threads than the parent had.
        if self._plan.new_threads and (room := exceeded_limit(self._plan.new_threads)):
            raise _cannot_reopen(f"{room.reason} leaves room for {max(room.number, 0)} threads")
        if not all(file.is_in_place() for file in self._files):
            return self._open_copies()
        try:
            session = self._load("")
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
                    file.copy_to(root + os.path.abspath(file.path))
                self._require_unchanged_content()
                return self._load(root)
        except OSError as error:
            raise_if_the_programs(error)
            raise _cannot_reopen(f"its replaced files could not be copied ({error})") from None

    def _require_unchanged_content(self) -> None:
        for file in self._files:
            if not file.can_be_copied():
                raise _cannot_reopen(f"'{file.path}' has changed since it was loaded")

    def _load(self, root: str) -> NativeSession:
        """Open the files as they lie under this root, which is empty for their own places."""
        plan, facts = self._plan, self._facts
        if plan.entry:
            plan = plan._replace(entry=plan.entry._replace(path=root + plan.entry.path))
        elif facts.model_path and root:
            facts = facts._replace(model_path=root + os.path.abspath(facts.model_path))
        if self._folder:
            others = tuple(step for step in plan.steps if step[0] != _WEIGHTS_FOLDER)
            entry = _WEIGHTS_FOLDER, "AddSessionConfigEntry", (_WEIGHTS_FOLDER, root + self._folder)
            plan = plan._replace(steps=(*others, entry))
        if not self._knows_all_weights and _has_weight_files(facts):
            limit = f"{LARGEST_SEARCHED // 2**20} MiB"
            raise _cannot_reopen(f"the external weights of a model above {limit} are not held")
        # Later sessions may have changed the environment, and it stays as they have left it.
        in_force = environment_facts()[0] or plan.environment.after
        plan = plan._replace(environment=plan.environment._replace(after=in_force))
        if plan.uses_own_allocator and any(key.startswith("env.arena.") for key in in_force):
            plan = plan._replace(uses_own_allocator=False)  # The arena has taken its place.
        try:
            return NativeSession(plan, facts)
        except Refused as error:
            raise _cannot_reopen(error.refusal.reason) from None


def _has_weight_files(facts: Facts) -> bool:
    from ortcfg.model.source import Model

    return bool(Model.of(facts.model_path or facts.model_bytes or b"").weight_file_names())


def _cannot_reopen(reason: str) -> StateError:
    return StateError(
        f"This session was opened before a fork, and cannot open itself again here: {reason}. "
        "Open it in the child, or set cache.enabled to true, which keeps a copy of the model."
    )
