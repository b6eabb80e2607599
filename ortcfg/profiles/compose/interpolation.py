"""Resolving the `${...}` in a profile's entries, or in a node of someone's Hydra application."""

import os
import re
import sys
from typing import Any, NamedTuple

from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ortcfg.errors import Problem, ProfileError, Source
from ortcfg.profiles.compose.evaluation import Evaluator, PastLimit, Place, Unresolved, first_line
from ortcfg.profiles.compose.secrets import written_form
from ortcfg.profiles.files import GROUP
from ortcfg.profiles.nesting import nested as nested
from ortcfg.settings.entries import Entry, flatten


class Resolution(NamedTuple):
    entries: list[Entry]  # those that resolved
    problems: list[Problem]  # one for each that did not


def resolve(entries: dict[str, Entry]) -> Resolution:
    """Resolve layered entries, given by key. Raises if that would pass a limit."""
    tree = nested({key: entry.value for key, entry in entries.items()})
    evaluator = Evaluator(tree)
    resolved, problems = [], []
    for key, entry in entries.items():
        try:
            value = evaluator.resolve(entry.value, _place_of(key, tree))
        except PastLimit as error:
            raise ProfileError([entry.problem(error.message, error.remedy)]) from None
        except Unresolved as error:
            problems.append(entry.problem(error.message, error.remedy))
        else:
            resolved.append(_with_value(entry, value, evaluator.variables))
    return Resolution(resolved, problems)


def entries_of_node(node: Any) -> list[Entry]:
    """The resolved entries of a node of someone else's Hydra application."""
    try:
        resolved = OmegaConf.to_container(node, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        remedy = "Set this key in the application's config, or override it."
        problem = Problem(first_line(error), remedy, Source("Profile"), error.full_key)
        raise ProfileError([problem]) from None
    raw = {e.key: e.value for e in flatten("", OmegaConf.to_container(node), Source("Profile"))}
    # The node may take a variable's text through any other key of the application.
    whole = str(OmegaConf.to_container(node._get_root()))
    variables = {name: os.environ.get(name) for name in re.findall(r"oc\.env:\s*(\w+)", whole)}
    return [
        _with_value(entry._replace(value=raw.get(entry.key, "${}")), entry.value, variables)
        for entry in flatten("", resolved, Source("Profile"))
    ]


def application_folder() -> str | None:
    """The config folder of the Hydra application that is running, if it has profiles."""
    if HydraConfig.initialized():
        paths = [(each.schema, each.path) for each in HydraConfig.get().runtime.config_sources]
    elif GlobalHydra.instance().is_initialized():
        sources = GlobalHydra.instance().config_loader().get_sources()
        paths = [(source.scheme(), source.path) for source in sources]
    else:
        return None
    for scheme, path in paths:
        if scheme == "pkg" and path in sys.modules and path != "ortcfg.conf":
            scheme, path = "file", sys.modules[path].__path__[0]
        if scheme == "file" and os.path.isdir(os.path.join(path, GROUP)):
            return os.path.abspath(path)
    return None


def _with_value(entry: Entry, value: Any, variables: dict[str, str | None]) -> Entry:
    written = written_form(entry.value, value, variables) or entry.source.written
    return Entry(entry.key, value, entry.source._replace(written=written))


def _place_of(key: str, tree: dict[str, Any]) -> Place:
    """Where `nested` has put a key. The last step may still have dots in it."""
    sections = []
    while key not in tree:
        section, _, key = key.partition(".")
        sections.append(section)
        tree = tree[section]
    return (*sections, key)
