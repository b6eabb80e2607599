"""Resolving the `${...}` in a profile's entries, or in a node of someone's Hydra application."""

from typing import Any, NamedTuple

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ortcfg.errors import Problem, ProfileError, Source
from ortcfg.profiles.compose.evaluation import Evaluator, PastLimit, Place, Unresolved, first_line
from ortcfg.profiles.nesting import nested as nested
from ortcfg.settings.entries import Entry


class Resolution(NamedTuple):
    entries: list[Entry]  # those that resolved
    problems: list[Problem]  # one for each that did not
    # The variables that were read, or None if anything else outside the profile was read.
    environment: dict[str, str | None] | None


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
            resolved.append(entry._replace(value=value))
    return Resolution(resolved, problems, evaluator.environment)


def resolve_node(node: Any) -> Any:
    """A node of someone else's Hydra application, as plain data."""
    try:
        return OmegaConf.to_container(node, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        remedy = "Set this key in the application's config, or override it."
        problem = Problem(first_line(error), remedy, Source("Profile"), error.full_key)
        raise ProfileError([problem]) from None


def _place_of(key: str, tree: dict[str, Any]) -> Place:
    """Where `nested` has put a key. The last step may still have dots in it."""
    sections = []
    while key not in tree:
        section, _, key = key.partition(".")
        sections.append(section)
        tree = tree[section]
    return (*sections, key)
