"""Exporting a profile to a file, importing one from it, and finding where the two differ."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from ortcfg.errors import ArgumentError, FileError, Problem
from ortcfg.formats.file_format import Readable, Reading, Writable, dump_json, parse_json
from ortcfg.formats.genai import GenAI
from ortcfg.formats.olive import Olive, is_olive
from ortcfg.formats.perf_test import PerfTest
from ortcfg.formats.triton import Triton
from ortcfg.profiles.profile import Profile
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route
from ortcfg.settings.entries import Entry, layer
from ortcfg.settings.providers import Provider
from ortcfg.settings.target import ReportLoss
from ortcfg.settings.values import Settings, raise_errors
from ortcfg.support.files import file_errors, read_text

MAX_FILE_BYTES = 1024 * 1024

_GO_ON = "Override it or, to go on without it, pass allow_loss=true."


class Json(Writable):
    """Flat keys and values, which `ortcfg.Profile` takes back."""

    title = "JSON"
    mapped = frozenset(Route)
    unsupported = frozenset()
    maps_process_keys = True

    def fit(self, key: str, value: Any, lose: ReportLoss) -> Any:
        return value

    def write(self, settings: Settings, section: str | None) -> str:
        return dump_json(settings.plain())


READABLE: dict[str, Readable] = {"triton": Triton(), "genai": GenAI(), "olive": Olive()}
WRITABLE: dict[str, Writable] = {**READABLE, "perf_test": PerfTest(), "json": Json()}


class Exported(NamedTuple):
    text: str
    lost: list[Problem]
    notes: list[str]


class Imported(NamedTuple):
    profile: Profile
    tool: Readable
    reading: Reading

    @property
    def notes(self) -> list[str]:
        return [*self.reading.faults, *self.reading.notes]


def export(
    settings: Settings, to: str, allow_loss: bool = False, section: str | None = None
) -> Exported:
    tool = WRITABLE[to]
    _require_sections(tool, section)
    carried, losses = tool.carry(settings, _GO_ON)
    raise_errors([] if allow_loss else losses)
    return Exported(tool.write(carried, section), losses, tool.caveats(carried))


def require_no_whole_file(path: str) -> None:
    if os.path.isfile(path):
        with file_errors("read", path), open(path, encoding="utf-8", errors="replace") as file:
            text = file.read(MAX_FILE_BYTES)
        if tool := next((tool for tool in READABLE.values() if tool.is_whole(text)), None):
            raise FileError(
                f"'{path}' is a whole {tool.title} configuration, and an export holds only the "
                "settings. Export to standard output, and merge that into the file."
            )


def import_file(path: str, section: str | None = None) -> Imported:
    text, reading = read_text(path, MAX_FILE_BYTES), Reading(path, section)
    tool = _owner_of(path, text)
    _require_sections(tool, section)
    tool.read(text, reading)
    name = os.path.basename(path)
    description = Entry("description", f"From {tool.title}'s {name}.", reading.source)
    profile, problems = Profile._inspect([description, *layer(reading.entries).values()], None)
    raise_errors(problems)
    reading.notes += [f"{problem.key} {problem.message}." for problem in problems]
    return Imported(profile, tool, reading)


def drift(
    settings: Settings, path: str, allow_loss: bool = False, section: str | None = None
) -> Iterator[Problem]:
    """Each setting on which the file and the profile disagree."""
    imported = import_file(path, section)
    carried, losses = imported.tool.carry(settings, _GO_ON)
    yield from [] if allow_loss else losses
    theirs, reading = imported.profile._settings, imported.reading
    for fault in reading.faults:
        yield Problem(fault.rstrip("."), "Fix the file.", reading.source, severity="warning")
    for key in sorted(carried.keys() | theirs.keys()):
        lost = key in settings and key not in carried  # and so the file is free to choose
        if not lost and _meaning(carried, key, reading) != _meaning(theirs, key, reading):
            message = f"'{path}' {_says(theirs, key)}, and the profile {_says(carried, key)}"
            source = (carried if key in carried else theirs).entries[key].source
            yield Problem(message, "Edit the one that is out of date.", source, key)


def _owner_of(path: str, text: str) -> Readable:
    if not path.lower().endswith(".json") and not text.lstrip().startswith("{"):
        return READABLE["triton"]
    document = parse_json(text, path)
    if is_olive(document):
        return READABLE["olive"]
    if isinstance(document, dict) and "model" in document:
        return READABLE["genai"]
    raise FileError(f"'{path}' has neither GenAI's 'model' nor Olive's 'config'.")


def _require_sections(tool: Writable, section: str | None) -> None:
    if section and not isinstance(tool, GenAI):
        raise ArgumentError(f"section= is for GenAI files, and this is for {tool.title}.")


def _says(settings: Settings, key: str) -> str:
    if key not in settings:
        return "leaves it unset"
    return f"has {CATALOGUE[key].kind.plain(settings[key])!r}"


def _meaning(settings: Settings, key: str, reading: Reading) -> Any:
    """A value in a form that equals every other spelling of it."""
    value = settings.effective(key)
    if key == "providers":
        if reading.chooses_devices and key not in settings:
            return None
        usual = {} if reading.chooses_devices else {"device_id": "0"}
        return [_provider_meaning(provider, usual) for provider in value if provider.name != "cpu"]
    return None if value is None else CATALOGUE[key].kind.text(value) or None


def _provider_meaning(provider: Provider, usual: dict[str, str]) -> tuple[str, dict[str, str]]:
    digits = {"true": "1", "false": "0"}
    texts = {name: digits.get(text.lower(), text) for name, text in provider.option_texts.items()}
    off_unless_set = ("trt_fp16_enable", "trt_bf16_enable", "trt_int8_enable")
    return provider.name, dict.fromkeys(off_unless_set, "0") | usual | texts
