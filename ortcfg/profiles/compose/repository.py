"""Profile files as Hydra sees them, and the order in which it layers them.

`hydra.initialize` cannot be used inside another Hydra application or from several threads, and
shares its ConfigStore with the host. A private repository has none of these faults.
"""

import posixpath
from graphlib import CycleError, TopologicalSorter
from typing import Any

from hydra._internal.config_repository import ConfigRepository
from hydra._internal.defaults_list import create_defaults_list
from hydra.core.default_element import ConfigDefault
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf

from ortcfg.errors import Problem, ProfileError, Source
from ortcfg.profiles.compose.document import Document, read_document
from ortcfg.profiles.files import GROUP, ProfileFiles, checked_name
from ortcfg.settings.entries import Entry

MAX_LAYERS = 64

_ROOT = "ortcfg"
_SELF = "_self_"


class ProfileRepository(ConfigRepository):
    def __init__(self, files: ProfileFiles, selected: list[str]) -> None:
        self.sources = []
        self.documents: dict[str, Document] = {}
        self._files, self._selected = files, selected
        self._parents: dict[str, list[str]] = {}
        self._loads = 0

    def layers(self) -> list[str]:
        """The selected profiles and their ancestors, each after those that it wins over."""
        composed = create_defaults_list(self, _ROOT, [], prepend_hydra=False, skip_missing=False)
        paths = (str(default.config_path) for default in composed.defaults)
        return [_name(path) for path in paths if path != _ROOT]

    def config_exists(self, config_path: str) -> bool:
        return True  # loading says that it does not, in better words

    def load_config(self, config_path: str) -> ConfigResult:
        names = [*self._selected, _SELF] if config_path == _ROOT else self._load(_name(config_path))
        defaults: list[Any] = [
            ConfigDefault(path=name if name == _SELF else f"/{GROUP}/{name}", package=None)
            for name in names
        ]
        header: dict[str, str | None] = {"package": "_global_"}
        return ConfigResult(_ROOT, config_path, OmegaConf.create(), header, defaults)

    def _load(self, name: str) -> list[str]:
        if name not in self.documents:
            document = self.documents[name] = read_document(self._files.require(name))
            self._parents[name] = [p for e in document.defaults for p in self._parent(name, e)]
            self._require_no_cycle(document)
        self._loads += 1
        if self._loads > 2 * MAX_LAYERS:  # Hydra asks for each layer twice
            message = f"inherits through more than the limit of {MAX_LAYERS} files"
            source = Source(str(self.documents[name].path), 1)
            raise ProfileError([Problem(message, "Shorten the defaults lists.", source)])
        return self._parents[name]

    def _parent(self, child: str, entry: Entry) -> list[str]:
        """The names in one item of a defaults list, in any of Hydra's spellings."""
        if entry.value == _SELF:
            return [_SELF]
        if isinstance(entry.value, dict) and len(entry.value) == 1:
            [(group, choice)] = entry.value.items()
            if group.partition("@")[0].lstrip("/") == GROUP and choice is not None:
                choices = choice if isinstance(choice, list) else [choice]
                return [self._existing(checked_name(str(c), entry.source), entry) for c in choices]
        if isinstance(entry.value, dict | list) or entry.value is None:
            raise ProfileError([entry.problem("not a profile", "Write defaults: [NAME, ...].")])
        written = str(entry.value).partition("@")[0]
        name = checked_name(written.removeprefix(f"/{GROUP}/"), entry.source)
        folder = "" if written.startswith("/") else posixpath.dirname(child)
        return [self._existing(posixpath.join(folder, name), entry)]

    def _existing(self, name: str, entry: Entry) -> str:
        if self._files.find(name) is None:
            raise ProfileError([entry.problem(f"no profile '{name}'", self._files.hint(name))])
        return name

    def _require_no_cycle(self, document: Document) -> None:
        try:
            TopologicalSorter(self._parents).prepare()
        except CycleError as error:
            message = f"inheritance is cyclic: {' -> '.join(reversed(error.args[1]))}"
            remedy = (
                "Break the cycle. A file that shadows a shipped profile cannot inherit from it."
            )
            problem = Problem(message, remedy, document.defaults[0].source, "defaults")
            raise ProfileError([problem]) from None


def _name(config_path: str) -> str:
    return config_path.removeprefix(f"{GROUP}/")
