"""The files that a command was asked to write."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ortcfg.cli.outcome import Outcome
from ortcfg.cli.request import Request
from ortcfg.errors import ArgumentError
from ortcfg.model.source import Model
from ortcfg.plan.planner.guards.model import replaced_files, source_files
from ortcfg.profiles.files import profile_files_used
from ortcfg.profiles.profile import Profile
from ortcfg.support.files import is_same_file, is_stream, probe_folder, require_writable, write_text

_OUTPUT_ARGUMENTS = ("output", "samples", "report")
_INPUT_ARGUMENTS = ("inputs", "source")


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
        outputs.update(replaced_files(profile._settings, model_folder).items())
    return sorted(outputs)


def _inputs(request: Request, model: Model | None, profiles: list[Profile]) -> list[Path]:
    inputs = profile_files_used()
    for key in _INPUT_ARGUMENTS:
        if key in request.arguments:
            path = Path(request.arguments[key])
            inputs += [path, *path.glob("*.np[yz]")]
    for profile in profiles:
        inputs += map(Path, profile.get("custom_ops_libraries", ()))
        if model:
            inputs += source_files(model, profile._settings)
    return inputs


def deliver(request: Request, text: str, data: dict[str, Any], notes: list[str]) -> Outcome:
    """Write the text to output=, or else show it."""
    output = request.arguments.get("output")
    if output is None:
        view = [text.rstrip("\n")]
    else:
        write_text(output, text, may_overwrite(request))
        # The stream may be standard output, where a remark would spoil the text.
        view = [] if is_stream(output) else [f"Wrote {output}."]
    return Outcome(data | {"text": text, "notes": notes}, view, notes)
