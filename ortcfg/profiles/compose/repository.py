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
from ortcfg.profiles.compose.limits import YamlSize
from ortcfg.profiles.files import GROUP, ProfileFiles, checked_name, is_path
from ortcfg.settings.entries import Entry

MAX_LAYERS = 64

_ROOT = "ortcfg"  # the config whose defaults list is the selected profiles
_SELF = "_self_"

# A defaults list: the names of profiles, and None where the file's own values go.
_Defaults = list[str | None]


class ProfileRepository(ConfigRepository):
    """Reads the selected profiles and their ancestors into `documents`, as Hydra asks for them."""

    def __init__(self, files: ProfileFiles, selected: list[str]) -> None:
        self.sources = []
        self.documents: dict[str, Document] = {}
        self._files, self._selected = files, selected
        self._defaults: dict[str, _Defaults] = {}
        self._size = YamlSize()
        self._loads = 0
        # Hydra gives a meaning to names such as ??? and a@b, so it sees only made-up paths.
        self._names_by_path: dict[str, str] = {}

    def layers(self) -> list[str]:
        """The selected profiles and their ancestors, each after those that it wins over."""
        if len(self._selected) > MAX_LAYERS:
            raise _too_many_layers(Source("the list of profiles"))
        composed = create_defaults_list(self, _ROOT, [], prepend_hydra=False, skip_missing=False)
        paths = (str(default.config_path) for default in composed.defaults)
        return [self._names_by_path[path] for path in paths if path != _ROOT]

    def config_exists(self, config_path: str) -> bool:
        return True  # If it does not, load_config raises a clearer error than Hydra would.

    def load_config(self, config_path: str) -> ConfigResult:
        """Give Hydra a profile's defaults list. The values stay in `documents`."""
        if config_path == _ROOT:
            names: _Defaults = [*self._selected, None]
        else:
            names = self._load(self._names_by_path[config_path])
        defaults: list[Any] = [ConfigDefault(path=self._path_of(name)) for name in names]
        header: dict[str, str | None] = {"package": "_global_"}
        return ConfigResult(_ROOT, config_path, OmegaConf.create(), header, defaults)

    def _path_of(self, name: str | None) -> str:
        if name is None:
            return _SELF
        path = f"{GROUP}/{name.encode('utf-8', 'surrogatepass').hex()}"
        self._names_by_path[path] = name
        return f"/{path}"

    def _load(self, name: str) -> _Defaults:
        if name not in self.documents:
            document = read_document(self._files.require(name), self._size)
            self.documents[name] = document
            self._defaults[name] = self._read_defaults(name, document)
            self._require_no_cycle(document)
        self._loads += 1
        if self._loads > 2 * MAX_LAYERS:  # Hydra asks for each layer twice.
            raise _too_many_layers(Source(str(self.documents[name].path), 1))
        return self._defaults[name]

    def _read_defaults(self, child: str, document: Document) -> _Defaults:
        defaults: _Defaults = []
        for entry in document.defaults:
            if entry.value != _SELF:
                defaults += [self._parent(child, path, entry) for path in _paths_in(entry)]
            elif None in defaults:
                raise ProfileError([entry.problem("given twice", f"Keep one {_SELF}.")])
            else:
                defaults.append(None)
            if len(defaults) > MAX_LAYERS:
                raise _too_many_layers(entry.source)
        return defaults

    def _parent(self, child: str, path: str, entry: Entry) -> str:
        """The profile that a path means: one beside the child, or from the top after a `/`."""
        if is_path(child) and not path.startswith("/"):
            own = self.documents[child].path
            beside = ProfileFiles(own.parent).find(checked_name(path, entry.source))
            # A file that has a shipped profile's name may inherit from that one.
            if beside and beside != own and beside.is_relative_to(own.parent):
                return str(beside)
            path = f"/{path}"
        if path.startswith("/"):
            folder, path = "", path.removeprefix(f"/{GROUP}/").removeprefix("/")
        else:
            folder = posixpath.dirname(child)
        if folder and path.startswith("../"):
            from_top = posixpath.normpath(posixpath.join(folder, path))
            remedy = f"Start from the top: write '/{checked_name(from_top, entry.source)}'."
            raise ProfileError([entry.problem("'..' leaves its folder", remedy)])
        written = checked_name(path, entry.source)
        name = posixpath.join(folder, written)
        if self._files.find(name):
            return name
        if folder and self._files.find(written):
            remedy = (
                f"A name is looked up beside this file. For the one at the top, write '/{written}'."
            )
        else:
            remedy = self._files.hint(name, other_than=child)
            if folder:
                remedy += " In a subfolder, put a / before a name that starts at the top."
        raise ProfileError([entry.problem(f"no profile '{name}'", remedy)])

    def _require_no_cycle(self, document: Document) -> None:
        parents = {name: list(filter(None, items)) for name, items in self._defaults.items()}
        try:
            TopologicalSorter(parents).prepare()
        except CycleError as error:
            message = f"inheritance is cyclic: {' -> '.join(reversed(error.args[1]))}"
            remedy = (
                "Remove one of these from its defaults list. "
                "A file that shadows a shipped profile cannot inherit from it."
            )
            problem = Problem(message, remedy, document.defaults[0].source, "defaults")
            raise ProfileError([problem]) from None


def _paths_in(entry: Entry) -> list[str]:
    """The paths in one item of a defaults list, in any of Hydra's spellings."""
    item = entry.value
    if isinstance(item, dict) and len(item) == 1:
        [(group, choice)] = item.items()
        if _without_package(group).lstrip("/") == GROUP and choice is not None:
            choices = choice if isinstance(choice, list) else [choice]
            return [f"/{GROUP}/{name}" for name in choices]
    if isinstance(item, dict | list) or item is None:
        raise ProfileError([entry.problem("not a profile", "Write defaults: [NAME, ...].")])
    return [_without_package(str(item))]


def _without_package(path: str) -> str:
    """Hydra's `@package` says where a config goes, and a profile always goes to the top."""
    return path.partition("@")[0]


def _too_many_layers(source: Source) -> ProfileError:
    message = f"inherits through more than the limit of {MAX_LAYERS} files"
    return ProfileError([Problem(message, "Name fewer profiles, or fewer parents.", source)])
