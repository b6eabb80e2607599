"""A command's overrides, sorted into profiles, settings and the verb's own arguments."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ortcfg.cli.declarations import APPLY, VERBS
from ortcfg.cli.verb import COMMON, Verb
from ortcfg.errors import ArgumentError, Problem
from ortcfg.profiles.compiled import compose_anew, parsed_overrides
from ortcfg.profiles.compose.hydra_keys import is_for_hydra
from ortcfg.profiles.escaping import escape_interpolations
from ortcfg.profiles.files import GROUP, ProfileFiles
from ortcfg.profiles.loading import inspect_profile
from ortcfg.profiles.naming import meaning_of
from ortcfg.profiles.nesting import nested
from ortcfg.profiles.profile import Profile
from ortcfg.settings.catalogue import CATALOGUE, Catalogue
from ortcfg.settings.declaration import SettingSpec
from ortcfg.settings.entries import Entry, check_entries, layer
from ortcfg.settings.kinds import TEXT
from ortcfg.settings.values import Settings, raise_errors
from ortcfg.support.spelling import did_you_mean


class Command(NamedTuple):
    """What stays the same for every job of a sweep."""

    verb: Verb
    word: str | None
    config_dir: str | None
    program: tuple[str, ...] = ()  # the words after --
    owns_process: bool = False  # whether this process exists only for the command


class Request(NamedTuple):
    word: str | None
    files: ProfileFiles
    names: list[str]  # from +profile
    overrides: list[Entry]  # of settings, not yet checked
    arguments: Settings
    program: tuple[str, ...]
    lines: tuple[str, ...] = ()  # all the overrides, as they were typed
    owns_process: bool = False

    def profile(self, unless_named: str | None = None) -> Profile:
        """The named profile with the overrides. Without a name of either kind, the default one."""
        return self.load(self.names or ([unless_named] if unless_named else None), self.overrides)

    def load(self, names: list[str] | None, overrides: list[Entry]) -> Profile:
        profile, problems = inspect_profile(self.files, names, overrides)
        raise_errors(problems)
        return profile

    def required(self, key: str, example: str) -> Any:
        if key not in self.arguments:
            raise ArgumentError(f"This needs {key}={example}.")
        return self.arguments[key]

    def refuse_without(self, needed: str, *keys: str) -> None:
        """An argument that would be ignored is a mistake."""
        for key in self.arguments:
            if key.partition(".")[0] in keys and needed not in self.arguments:
                raise ArgumentError(f"{key}= has no effect without {needed}=.")

    def config(self, resolve: bool, unless_named: str | None) -> dict[str, Any]:
        """The settings and arguments as nested data, as `--cfg job` shows them."""
        settings = self.profile(unless_named)._settings.plain()
        if not resolve:
            names = self.names or ([unless_named] if unless_named else None)
            layers = meaning_of(names, self.files)
            of_files = [name for name in layers.names if name not in layers.handlers]
            written = compose_anew(self.files, of_files, self.overrides).written
            for key in settings.keys() & written.keys():
                if "${" in str(written[key].value):
                    settings[key] = written[key].value
        return nested(settings | dict(self.arguments))

    def config_for_sharing(self, unless_named: str | None) -> dict[str, Any]:
        """The same, resolved but for the text of variables, as a sweep's folder keeps it."""
        return nested(self.profile(unless_named)._settings.as_written() | dict(self.arguments))


def read_request(command: Command, lines: list[str]) -> Request:
    verb = command.verb
    for line in lines:
        if is_for_hydra(line):
            raise ArgumentError(f"{line} has no effect without --multirun.")
    own = Catalogue((*verb.arguments, *COMMON))
    known = CATALOGUE.extended(own.settings.values())
    names, entries = parsed_overrides(lines, known)
    # The folder is needed before the other arguments can be resolved.
    folders = [str(entry.value) for entry in entries if entry.key == "config_dir" and entry.value]
    files = ProfileFiles.at(folders[-1] if folders else command.config_dir)
    if not verb.takes_settings and names:
        raise ArgumentError(f"{verb.name} takes no profile.")
    raise_errors(_unknown_arguments(entries, verb, own))
    if any("${" in str(entry.value) for entry in entries):
        entries = _resolved(files, names, entries, own, known)
    given = layer((entry for entry in entries if own.covers(entry.key)), own)
    arguments, problems = check_entries(given.values(), own)
    raise_errors(problems)
    overrides = [entry for entry in entries if not own.covers(entry.key)]
    return Request(
        command.word,
        files,
        names,
        overrides,
        Settings(arguments),
        command.program,
        tuple(lines),
        command.owns_process,
    )


def _unknown_arguments(entries: list[Entry], verb: Verb, own: Catalogue) -> Iterator[Problem]:
    """Keys that belong to another verb, or that miss one of this verb's by a letter."""
    spellings = Catalogue([*own.settings.values(), SettingSpec(GROUP, TEXT, "")])
    for entry in entries:
        if own.covers(entry.key) or (verb.takes_settings and CATALOGUE.covers(entry.key)):
            continue
        owners = [v for v in (APPLY, *VERBS.values()) if Catalogue(v.arguments).find(entry.key)]
        if owners:
            remedy = f"It is for {', '.join(f'ortcfg {v.name}'.strip() for v in owners)}."
        elif _is_nearly_a_setting(entry.key):
            remedy = ""  # Checking the profile will suggest the right setting.
        else:
            remedy = spellings.suggest(entry.key)
        if remedy or not verb.takes_settings:
            yield entry.problem("not an argument of this command", remedy or "See --help.")


def _is_nearly_a_setting(key: str) -> bool:
    return "." in key and bool(did_you_mean(key.partition(".")[0], CATALOGUE.sections, cutoff=0.8))


def _has_text(value: Any) -> bool:
    """Whether the value is more than numbers and switches."""
    return bool(re.search(r"[a-z]", re.sub(r"true|false", "", str(value).lower())))


def _resolved(
    files: ProfileFiles, names: list[str], entries: list[Entry], own: Catalogue, known: Catalogue
) -> list[Entry]:
    """Let arguments and settings refer to each other. A setting that fails is tried again later."""
    composition = compose_anew(files, names, entries, known)
    raise_errors(problem for problem in composition.problems if own.find(problem.key or ""))
    values = {entry.key: entry for entry in composition.entries}

    def resolved(entry: Entry) -> Entry:
        if "${" not in str(entry.value) or entry.key not in values:
            return entry
        _, value, source = values[entry.key]
        if source.written and _has_text(value) and entry.key.startswith("space."):
            remedy = "Write the values out, or put the interpolation in the profile."
            raise_errors([entry.problem("the results would show this variable's text", remedy)])
        return Entry(
            entry.key, value if own.covers(entry.key) else escape_interpolations(value), source
        )

    return list(map(resolved, entries))
