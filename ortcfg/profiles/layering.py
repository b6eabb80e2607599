"""Layering files and registered handlers, where a list of names has both."""

from collections.abc import Sequence

from ortcfg.errors import Problem
from ortcfg.profiles.compiled import compose_anew, composed_entries
from ortcfg.profiles.files import ProfileFiles
from ortcfg.profiles.handlers import Handler
from ortcfg.profiles.naming import Layers
from ortcfg.profiles.options import SessionOptions
from ortcfg.settings.entries import Entry, check_entries, layer


def layered_entries(
    files: ProfileFiles, layers: Layers, overrides: Sequence[Entry]
) -> tuple[list[Entry], list[Problem]]:
    """The files are composed together, and each handler's changes count from its place on."""
    names, handlers = layers
    file_names = [name for name in names if name not in handlers]
    entries, problems = composed_entries(files, file_names, overrides)
    changes: list[Entry] = []  # by the handlers so far, less what later files have written
    for position, name in enumerate(names):
        if name in handlers:
            earlier = [other for other in names[:position] if other not in handlers]
            changes += _changes_by(handlers[name], [*composed_entries(files, earlier)[0], *changes])
        elif changes:
            documents = compose_anew(files, [name]).documents.values()
            changes = _outliving(changes, [e for document in documents for e in document.entries])
    if not changes:
        return entries, problems
    return list(layer([*entries, *_outliving(changes, overrides)]).values()), problems


def _changes_by(handler: Handler, entries: list[Entry]) -> list[Entry]:
    """What a handler sets or takes back, when it is given options with these entries."""
    options = SessionOptions()
    options._update(check_entries(layer(entries).values())[0])
    before = options._settings.entries
    handler(options)
    after = options._settings.entries
    removed = [entry._replace(value=None) for key, entry in before.items() if key not in after]
    return [entry for key, entry in after.items() if entry is not before.get(key)] + removed


def _outliving(changes: list[Entry], later: Sequence[Entry]) -> list[Entry]:
    layered = layer([*changes, *later])
    return [change for change in changes if layered.get(change.key) is change]
