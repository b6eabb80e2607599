"""Exporting a profile to a file, importing one from it, and finding where the two differ."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from ortcfg.errors import ArgumentError, FileError, Problem
from ortcfg.formats.file_format import (
    Readable,
    Reading,
    Writable,
    dump_json,
    json_or_none,
    parse_json,
)
from ortcfg.formats.genai import GenAI
from ortcfg.formats.olive import Olive, is_olive
from ortcfg.formats.perf_test import PerfTest
from ortcfg.formats.triton import Triton
from ortcfg.profiles.profile import Profile
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route
from ortcfg.settings.entries import Entry, layer
from ortcfg.settings.target import ReportLoss
from ortcfg.settings.values import Settings, raise_errors
from ortcfg.support.files import is_stream, read_text

MAX_FILE_BYTES = 1024 * 1024

_LOSS_REMEDY = "Override it or, to go on without it, pass allow_loss=true."
_OFF_UNLESS_SET = ("trt_fp16_enable", "trt_bf16_enable", "trt_int8_enable")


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

    def is_only_an_export(self, text: str) -> bool:
        document = json_or_none(text)
        return isinstance(document, dict) and all(map(_is_setting, document))


def _is_setting(key: str) -> bool:
    setting = CATALOGUE.find(key)
    return setting is not None and setting.route is not Route.NOTE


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
    """Settings in another tool's format.

    Args:
        settings: What to export.
        to: A key of `WRITABLE`.
        allow_loss: Whether to go on without what the tool cannot carry, in place of raising.
        section: The part of a GenAI model. Unset, it is the decoder.
    """
    tool = WRITABLE[to]
    _require_sections(tool, section)
    carried, losses = tool.carry(settings, _LOSS_REMEDY)
    if not allow_loss:
        raise_errors(losses)
    return Exported(tool.write(carried, section), losses, tool.caveats(carried))


def require_only_an_export(path: str, to: str) -> None:
    """Raise unless replacing the file would lose nothing but an earlier export.

    Args:
        path: The file, which need not exist.
        to: The format of the new export, as a key of `WRITABLE`.
    """
    if not os.path.isfile(path) or is_stream(path):
        return
    tool = WRITABLE[to]
    remedy = "Name another file, or export to standard output and merge that into this one."
    try:
        text = read_text(path, MAX_FILE_BYTES)
    except FileError as error:
        raise FileError(f"'{path}' cannot be read as an earlier export. {remedy}") from error
    if text.strip() and not tool.is_only_an_export(text):
        raise FileError(
            f"'{path}' holds more than an export to {tool.title} writes, and that would be lost. "
            f"{remedy}"
        )


def import_file(path: str, section: str | None = None) -> Imported:
    """The profile that a Triton, GenAI or Olive file amounts to.

    Args:
        path: The file. Its content tells which tool it is for.
        section: The part of a GenAI model. Unset, it is the decoder.
    """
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
    """Each setting on which the file and the profile disagree.

    Args:
        settings: The profile's.
        path: A Triton, GenAI or Olive file.
        allow_loss: Whether to pass over the settings that the tool cannot carry.
        section: The part of a GenAI model. Unset, it is the decoder.
    """
    imported = import_file(path, section)
    carried, losses = imported.tool.carry(settings, _LOSS_REMEDY)
    if not allow_loss:
        yield from losses
    theirs, reading = imported.profile._settings, imported.reading
    for fault in reading.faults:
        remedy = "Correct or remove it in that file, unless this is intended."
        yield Problem(fault.rstrip("."), remedy, reading.source, severity="warning")
    for key in sorted(carried.keys() | theirs.keys()):
        if key in settings and key not in carried:
            continue  # The profile's value cannot be said there, so the file may have its own.
        if _meaning(carried, key, imported) != _meaning(theirs, key, imported):
            message = f"'{path}' {_says(theirs, key)}, and the profile {_says(carried, key)}"
            source = carried.entries[key].source if key in carried else reading.source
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


def _meaning(settings: Settings, key: str, imported: Imported) -> Any:
    """A value in a form that equals every other spelling of it."""
    value = settings.effective(key)
    if key == "providers":
        tool, reading = imported.tool, imported.reading
        if reading.chooses_devices and key not in settings:
            return None
        defaults = dict.fromkeys(_OFF_UNLESS_SET, "0")
        if not reading.chooses_devices:
            defaults["device_id"] = "0"
        accelerators = [provider for provider in value if provider.name != "cpu"]
        return [(each.name, {**defaults, **tool.option_meanings(each)}) for each in accelerators]
    return "" if value is None else CATALOGUE[key].kind.text(value)
