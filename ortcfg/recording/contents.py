"""The models and libraries of a recording, for whatever opens or runs them again."""

import glob
import os
from collections.abc import Collection, Sequence
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from ortcfg.errors import FileError, MissingFileError
from ortcfg.model.source import Model
from ortcfg.recording.fields import Damaged
from ortcfg.recording.layout import Setup
from ortcfg.recording.libraries import libraries_of
from ortcfg.recording.reader import Recording, reading
from ortcfg.recording.stamps import stamp_of
from ortcfg.support.files import is_same_file


def model_name(setup: Setup) -> str:
    """A short name for this setup's model."""
    if setup.path is None:
        return f"(bytes {str(setup.sha256)[:8]})"
    return Path(setup.path).name


def model_now(recording: Recording, setup: Setup) -> Model:
    """The model that this setup of this recording opened, as it is now.

    Raises:
        FileError: It is gone.
    """
    if setup.path is None:
        return _stored_model(recording, setup)
    if recording.model_dir:
        return Model(_moved_model(recording, setup, recording.model_dir))
    if os.path.isfile(setup.path):
        return Model(Path(setup.path))
    raise MissingFileError(
        f"The recording's model '{setup.path}' is gone. Name the folder that has it now with "
        "model_dir=, or record again."
    )


def _moved_model(recording: Recording, setup: Setup, folder: Path) -> Path:
    """Of the files with its name: the one with its hash, or else with most of its path."""
    recorded, noted = PureWindowsPath(str(setup.path)).parts, recording.file_of(setup)

    def likeness(path: Path) -> tuple[bool, int, int]:
        pairs = zip(reversed(path.parts), reversed(recorded), strict=False)
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        # A retrained model at the recorded place must win over a copy of the old one elsewhere.
        is_in_place = shared >= len(path.relative_to(folder).parts)
        return is_in_place, shared, bool(noted and _has_hash(str(path), noted.sha256))

    found = {path: likeness(path) for path in folder.rglob(glob.escape(recorded[-1]))}
    best = [path for path, rank in found.items() if rank == max(found.values())]
    if len(best) == 1 or (best and found[best[0]][-1]):
        return best[0]
    wanted = Path(*recorded[-2:]) if best else recorded[-1]
    raise MissingFileError(
        f"model_dir={folder} holds {'several files' if best else 'no file'} named "
        f"'{recorded[-1]}'. Put the recording's model '{setup.path}' there as '{wanted}'."
    )


def changed_files(recording: Recording, setup: Setup, model: Model) -> list[str]:
    """Those of this model and its weights that are not as this setup loaded them."""

    def place_now(path: str) -> str:
        if not (setup.path and model.path) or str(model.path) == setup.path:
            return path
        return str(model.path.parent / os.path.relpath(path, os.path.dirname(setup.path)))

    if setup.files is not None:
        libraries = libraries_of(setup)
        places = {path: place_now(path) for path in setup.files if path not in libraries}
        return [
            now for path, now in places.items() if not _is_unchanged(recording, setup, path, now)
        ]

    # Release 0.2 noted only the hashes at the end, or else the model's size and time.
    if file := recording.file_of(setup):
        hashes = {
            place_now(path): h for path, h in {file.path: file.sha256, **file.weights}.items()
        }
        return [path for path, sha256 in hashes.items() if not _has_hash(path, sha256)]
    if model.path is None:
        return []
    status = model.path.stat()
    is_same = (status.st_size, status.st_mtime_ns) == (setup.size, setup.modified)
    return [] if is_same else [str(model.path)]


def require_unchanged(recording: Recording, changed: Sequence[str]) -> None:
    """Raise a FileError if `changed_files` has found any."""
    if changed:
        raise FileError(
            f"'{changed[0]}' has changed since it was recorded, so the recording is of another "
            f"model. {_remedy_for_change(recording, changed[0])}"
        )


def _is_unchanged(recording: Recording, setup: Setup, path: str, place_now: str) -> bool:
    """Whether one of this setup's `files` is still the one that the program loaded."""
    hashes = recording.manifest.hashes
    if hashes is None:  # `record` was killed, or is still at work.
        return stamp_of(place_now) == (setup.files or {})[path]
    return path in hashes and _has_hash(place_now, hashes[path])


def _has_hash(path: str, sha256: str) -> bool:
    return os.path.isfile(path) and Model(Path(path)).sha256() == sha256


def _remedy_for_change(recording: Recording, path: str) -> str:
    hashes = recording.manifest.hashes
    if hashes is not None and path not in hashes and not recording.model_dir:
        return "That happened while the program ran. Record again, and leave the file as it is."
    return "Put the earlier file back, or record again."


def require_trusted_libraries(recording: Recording, setup: Setup, named: Collection[str]) -> None:
    """Raise a FileError unless a replay may run the code of each library of this setup.

    Args:
        recording: The recording.
        setup: One of its setups.
        named: The libraries that the command's own profiles name.
    """
    for library in libraries_of(setup):
        is_noted = os.path.isabs(library) and library in (setup.files or {})
        if is_noted and not _is_unchanged(recording, setup, library, library):
            raise FileError(
                f"The library '{library}' has changed since it was recorded, so it is not loaded. "
                f"{_remedy_for_change(recording, library)}"
            )
        if any(_is_same_library(library, other) for other in named):
            continue
        if not is_noted:
            doubt = "cannot be verified"
        elif _is_inside(library, recording.folder):
            doubt = "lies inside the recording"
        else:
            continue
        path = library if os.path.isabs(library) else os.path.join("FOLDER", library)
        raise FileError(
            f"The recording loads the library '{library}', which {doubt}. If you trust it, name it "
            f"in the command or its profile: custom_ops_libraries=[{path}] for operators, or under "
            "providers= for a provider's."
        )


def _is_same_library(recorded: str, named: str) -> bool:
    if os.path.isabs(recorded):
        return "\0" not in recorded and is_same_file(recorded, named)
    return recorded == os.path.basename(named)


def _is_inside(path: str, folder: Path) -> bool:
    """A link counts where it is, and where it leads."""
    places = [*Path(path).parents, *Path(os.path.realpath(path)).parents]
    return any(is_same_file(place, folder) for place in places)


def _stored_model(recording: Recording, setup: Setup) -> Model:
    with reading(recording.folder, setup.stored_file) as path:
        if not path.is_file():
            raise MissingFileError(
                f"The recording lacks the model that {setup.opened_by} gave as bytes. Record "
                f"again, with max_size={setup.size * 2 // 2**20 + 256}MiB."
            )
        model = Model(path.read_bytes())
        if model.sha256() != setup.sha256:
            raise Damaged("it has changed since it was written")
    return model
