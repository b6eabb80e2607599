"""The files that a command was asked to write."""

from collections.abc import Iterable
from pathlib import Path

from ortcfg.cli.request import Request
from ortcfg.errors import ArgumentError
from ortcfg.model.source import Model
from ortcfg.plan.guards.model import source_files, written_files
from ortcfg.profiles.files import profile_files_used
from ortcfg.profiles.profile import Profile
from ortcfg.support.files import is_same_file, is_stream, probe_folder, require_writable

_OUTPUT_ARGUMENTS = ("output", "samples", "report")
_INPUT_ARGUMENTS = ("inputs", "source")

# The runtime reads this file if it exists, and writes it only if it does not.
_NEVER_REPLACED = "session.node_partition_config_file"


def require_free(
    request: Request, model: Model | None = None, profiles: Iterable[Profile] = ()
) -> None:
    """Refuse before the work if an output could not be written after it.

    Not even overwrite=true lets an output replace a file that the command uses. Call this once
    the command has loaded its profiles, so that their files are known.

    Args:
        request: The command, whose arguments name outputs and inputs.
        model: The model that it opens, if any.
        profiles: The profiles that it opens the model with. Their settings may write files too.
    """
    profiles = list(profiles)
    outputs = _outputs(request, profiles)
    if not outputs:
        return
    in_use = _inputs(request, model, profiles)
    for key, path in outputs:
        if any(is_same_file(path, other) for other in in_use):
            raise ArgumentError(
                f"{key}={path} is a file that this command also uses. Name another."
            )
        require_writable(path, may_overwrite(request))
        probe_folder(path)
        if not is_stream(path):  # Several outputs may go to /dev/null.
            in_use.append(path)


def may_overwrite(request: Request) -> bool:
    return bool(request.arguments.get("overwrite"))


def _outputs(request: Request, profiles: list[Profile]) -> list[tuple[str, Path]]:
    """Each file to be written, with the argument or setting that names it."""
    arguments = request.arguments
    outputs = {(key, Path(arguments[key])) for key in _OUTPUT_ARGUMENTS if key in arguments}
    model_folder = Path(arguments.get("model", "")).parent
    for profile in profiles:
        by_key = dict(written_files(profile._settings, model_folder))
        by_key.pop(_NEVER_REPLACED, None)
        outputs.update(by_key.items())
    return sorted(outputs)


def _inputs(request: Request, model: Model | None, profiles: list[Profile]) -> list[Path]:
    inputs = profile_files_used()
    for key in _INPUT_ARGUMENTS:
        if key in request.arguments:
            path = Path(request.arguments[key])
            inputs += [path, *path.glob("*.npz")]
    for profile in profiles:
        inputs += map(Path, profile.get("custom_ops_libraries", ()))
        if model:
            inputs += source_files(model, profile._settings)
    return inputs
