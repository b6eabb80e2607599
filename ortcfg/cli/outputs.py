"""The files that a command was asked to write."""

from collections.abc import Iterable
from pathlib import Path

from ortcfg.cli.request import Request
from ortcfg.errors import ArgumentError
from ortcfg.model.source import Model
from ortcfg.plan.guards.model import source_files, written_files
from ortcfg.profiles.profile import Profile
from ortcfg.support.files import is_same_file, probe_folder, require_writable

_WRITTEN = ("output", "samples", "report")
_READ_IF_THERE = "session.node_partition_config_file"


def require_free(
    request: Request, model: Model | None = None, profiles: Iterable[Profile] = ()
) -> None:
    """Refuse before the work, and not after it. No overwrite=true reaches what is being read."""
    arguments = request.arguments
    written = {(key, Path(arguments[key])) for key in _WRITTEN if key in arguments}
    taken = [Path(arguments[key]) for key in ("inputs", "source") if key in arguments]
    taken += [member for folder in taken for member in folder.glob("*.npz")]
    for settings in (profile._settings for profile in profiles):
        by_settings = dict(written_files(settings, Path(arguments["model"]).parent))
        written |= {pair for pair in by_settings.items() if pair[0] != _READ_IF_THERE}
        taken += source_files(model, settings) if model and written else ()
    for key, path in sorted(written):
        if any(is_same_file(path, other) for other in taken):
            raise ArgumentError(
                f"{key}={path} is a file that this command also uses. Name another."
            )
        require_writable(path, may_overwrite(request))
        probe_folder(path)
        taken.append(path)


def may_overwrite(request: Request) -> bool:
    return bool(request.arguments.get("overwrite"))
