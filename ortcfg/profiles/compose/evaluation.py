"""Evaluating `${...}` over plain data, within limits.

The grammar is OmegaConf's. Looking keys up, and the resolvers that evaluate further text, are
done here: OmegaConf evaluates a value anew at each reference to it, and has no way to stop.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from omegaconf import DictConfig, OmegaConf
from omegaconf._utils import split_key
from omegaconf.errors import GrammarParseError
from omegaconf.grammar_parser import parse
from omegaconf.grammar_visitor import GrammarVisitor

from ortcfg.errors import ProfileError
from ortcfg.profiles.compose.document import read_value
from ortcfg.profiles.compose.hydra_versions import key_text
from ortcfg.profiles.compose.limits import YamlSize, has_deep_brackets
from ortcfg.profiles.escaping import MISSING, count_interpolations, unescape
from ortcfg.settings.entries import MAX_DEPTH
from ortcfg.support import dependencies

MAX_INTERPOLATIONS = 128
MAX_PARSED_CHARACTERS = 16_384
MAX_RESULT_LENGTH = 16_384

Place = tuple[Any, ...]  # the keys and indexes that lead from the root to a value


class SweepFacts(NamedTuple):
    """What `${now:}` and `${hydra:}` give in a sweep."""

    started: datetime
    hydra: Callable[[str], Any]


_sweep: ContextVar[SweepFacts | None] = ContextVar("sweep", default=None)


@contextmanager
def in_sweep(facts: SweepFacts) -> Iterator[None]:
    """Let the profiles that are composed in this block read these facts."""
    token = _sweep.set(facts)
    try:
        yield
    finally:
        _sweep.reset(token)


class Unresolved(Exception):
    """One value cannot be resolved."""

    def __init__(self, message: str, remedy: str) -> None:
        self.message, self.remedy = message, remedy


class PastLimit(Unresolved):
    """The profile has used up a limit, so its other values are not worth trying."""


class _NoSuchKey(Unresolved):
    """A reference leads to no value, which `oc.select` answers with its default."""


class Evaluator:
    """Resolves the values of one profile, each at most once."""

    def __init__(self, tree: dict[str, Any]) -> None:
        self.variables: dict[str, str | None] = {}  # those that were read
        self._tree = tree
        self._results: dict[Place, Any] = {}
        self._failures: dict[Place, Unresolved] = {}
        self._in_progress: list[Place] = []
        self._interpolations = self._parsed_characters = 0
        self._yaml_size = YamlSize()
        self._sweep = _sweep.get()
        self._now = self._sweep.started if self._sweep else datetime.now()

    def resolve(self, value: Any, place: Place) -> Any:
        """The value of the tree at this place, with everything in it resolved."""
        if place in self._failures:
            raise self._failures[place].with_traceback(None)
        if place not in self._results:
            try:
                self._results[place] = self._resolve_parts(value, place, self.resolve)
            except Unresolved as failure:
                self._failures[place] = failure
                raise
        return self._results[place]

    def _resolve_parts(self, value: Any, place: Place, resolve: Callable[[Any, Place], Any]) -> Any:
        if isinstance(value, dict):
            return {key: resolve(item, (*place, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [resolve(item, (*place, index)) for index, item in enumerate(value)]
        if not isinstance(value, str):
            return value
        if value == MISSING:
            raise _NoSuchKey("Missing mandatory value", "Override the key that is set to ???.")
        if not count_interpolations(value):
            return unescape(value)
        if place in self._in_progress:
            raise Unresolved("Recursive interpolation", "Refer to another key, or write the value.")
        self._in_progress.append(place)
        try:
            if len(self._in_progress) > MAX_DEPTH:
                message = f"a chain of more than the limit of {MAX_DEPTH} interpolations"
                raise Unresolved(message, "Refer to the last key of the chain directly.")
            return self._evaluate(value, place)
        finally:
            self._in_progress.pop()

    def _resolve_new(self, value: Any, place: Place) -> Any:
        """Resolve data that a resolver made. It is not in the tree, so nothing is remembered."""
        return self._resolve_parts(value, place, self._resolve_new)

    def _evaluate(self, text: str, place: Place, *grammar_rule: str) -> Any:
        def reference(key: Any, memo: Any) -> Any:
            return _within_length(self._look_up(key_text(key), place))

        def call(name: str, args: tuple[Any, ...], args_str: tuple[str, ...]) -> Any:
            return _within_length(self._call(name, args, args_str, place))

        self._spend(text)
        try:
            return _within_length(
                GrammarVisitor(reference, call, None).visit(parse(text, *grammar_rule))
            )
        except Unresolved:
            raise
        except GrammarParseError as error:
            remedy = r"Write ${KEY} or ${RESOLVER:ARGUMENT}. For a plain ${, write \${."
            raise Unresolved(f"not an interpolation: {first_line(error)}", remedy) from None
        except Exception as error:  # A resolver may be the host program's, and raise anything.
            remedy = "Check the interpolation's arguments, or write the value."
            raise Unresolved(first_line(error), remedy) from None

    def _spend(self, text: str) -> None:
        """Count a text against the limits, before the parser sees it."""
        self._interpolations += count_interpolations(text)
        self._parsed_characters += len(text)
        if self._interpolations > MAX_INTERPOLATIONS:
            limit = f"{MAX_INTERPOLATIONS} interpolations"
        elif self._parsed_characters > MAX_PARSED_CHARACTERS:
            limit = f"{MAX_PARSED_CHARACTERS} characters in values with interpolations"
        elif has_deep_brackets(text):
            limit = f"{MAX_DEPTH} levels of brackets"
        else:
            return
        raise PastLimit(f"more than the limit of {limit}", "Write more of the values out.")

    def _look_up(self, key: str, origin: Place) -> Any:
        """The resolved value that a key names. Each leading dot goes one level up from `origin`."""
        not_found = _NoSuchKey(
            f"Interpolation key '{key:.200}' not found", "Name a key that is set, or set that one."
        )
        levels_up = len(key) - len(key.lstrip("."))
        if levels_up > len(origin):
            raise not_found
        start = origin[:-levels_up] if levels_up else ()
        value: Any = self._tree
        place: Place = ()
        is_resolved = False
        for part in (*start, *split_key(key.lstrip("."))):
            if isinstance(value, str) and not is_resolved:  # It may stand for a list or mapping.
                value, is_resolved = self.resolve(value, place), True
            if not isinstance(value, dict | list):
                raise not_found
            try:
                step: Any = int(part) if isinstance(value, list) else part
                value = value[step]
            except (LookupError, ValueError):
                raise not_found from None
            place = (*place, step)
        return value if is_resolved else self.resolve(value, place)

    def _call(self, name: str, args: tuple[Any, ...], texts: tuple[str, ...], place: Place) -> Any:
        match name, args:
            case "oc.env", (str(variable), *default) if len(default) <= 1:
                return self._read_variable(variable, default)
            case "oc.select", (str(key), *default) if len(default) <= 1:
                try:
                    return self._look_up(key, place)
                except _NoSuchKey:
                    return default[0] if default else None
            case "oc.deprecated", (str(key), *_):
                return self._look_up(key, place)
            case "oc.dict.keys", (str(key),):
                return list(self._look_up_mapping(key, place))
            case "oc.dict.values", (str(key),):
                return list(self._look_up_mapping(key, place).values())
            case (("oc.decode" | "oc.create"), (None,)):
                return None
            case "oc.decode", (str(text),):
                return self._evaluate(text, place, "singleElement", "VALUE_MODE")
            case "oc.create", (str(text),):
                return self._resolve_new(self._read_yaml(text), place)
            case "oc.create", (dict() | list() as data,):
                return self._resolve_new(data, place)
        if name.startswith("oc."):
            # OmegaConf's remaining resolvers stay out of reach: oc.coerce imports any module.
            remedy = (
                "Write ${oc.env:NAME}, ${oc.env:NAME,DEFAULT}, or another that the manual lists."
            )
            raise Unresolved(f"a profile cannot call {name} with these arguments", remedy)
        dependencies.expire()  # Any other resolver may give something else next time.
        match name, args:
            case "now", (str(pattern),):
                return self._now.strftime(pattern)
            case "hydra", (str(key),) if self._sweep:
                return self._sweep.hydra(key)
        return self._call_registered(name, args, texts, place)

    def _read_variable(self, name: str, default: list[Any]) -> str | None:
        value = self.variables[name] = dependencies.variable(name)
        if value is not None:
            return value
        if not default or default[0] == MISSING:
            remedy = f"Set it, or give a default: ${{oc.env:{name:.200},DEFAULT}}."
            raise Unresolved(f"Environment variable '{name:.200}' not found", remedy)
        return None if default[0] is None else str(default[0])

    def _look_up_mapping(self, key: str, place: Place) -> dict[str, Any]:
        value = self._look_up(key, place)
        if not isinstance(value, dict):
            raise Unresolved(f"'{key:.200}' is not a mapping", "Name a section.")
        return value

    def _read_yaml(self, text: str) -> Any:
        try:
            return _within_length(read_value(text, self._yaml_size))
        except ProfileError as error:
            problem = error.problems[0]
            raise Unresolved(f"in oc.create, {problem.message}", problem.remedy) from None

    def _call_registered(
        self, name: str, args: tuple[Any, ...], texts: tuple[str, ...], place: Place
    ) -> Any:
        """Call a resolver that the host program has registered with OmegaConf."""
        resolver = OmegaConf._get_resolver(name)
        if resolver is None:
            remedy = "Add --multirun." if name == "hydra" else "Check the name before the colon."
            raise Unresolved(f"Unsupported interpolation type {name:.200}", remedy)
        # A resolver may ask for its own node and that node's parent.
        parent: Any = None
        node: Any = self._config
        for step in place:
            if OmegaConf.is_config(node):
                parent, node = node, node._get_node(step)
        result = resolver(self._config, parent, node, args, texts)
        return (
            OmegaConf.to_container(result, resolve=True) if OmegaConf.is_config(result) else result
        )

    @cached_property
    def _config(self) -> DictConfig:
        return OmegaConf.create(self._tree)


def first_line(error: Exception) -> str:
    """An error's message without the details that OmegaConf puts on further lines."""
    return str(error).partition("\n")[0].rstrip(".")[:300] or type(error).__name__


def _within_length(value: Any) -> Any:
    if len(str(value)) > MAX_RESULT_LENGTH:
        message = f"expands past the limit of {MAX_RESULT_LENGTH} characters"
        raise PastLimit(message, "Refer to shorter values.")
    return value
