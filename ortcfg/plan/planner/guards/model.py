"""Whether settings fit a model, and leave its files alone."""

from collections.abc import Iterator
from pathlib import Path

from ortcfg.errors import Problem
from ortcfg.model.randomness import unseeded_operators
from ortcfg.model.source import Model
from ortcfg.plan.planner.decision import PROGRAM, profile_keys
from ortcfg.settings.areas.graph import DETERMINISTIC
from ortcfg.settings.areas.model_files import SAVED_MODEL, SAVED_WEIGHTS, WEIGHTS_FOLDER
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.values import Settings
from ortcfg.support import dependencies
from ortcfg.support.files import is_same_file, is_stream
from ortcfg.support.spelling import did_you_mean

_WHOLE_MODELS = (SAVED_MODEL, "ep.context_file_path")  # the keys that name a model to write
# The runtime reads this file if it exists, and writes it only if it does not.
_NEVER_REPLACED = "session.node_partition_config_file"


def model_problems(model: Model, settings: Settings) -> Iterator[Problem]:
    yield from _dimensions(model, settings)
    yield from _overwrites(model, settings)
    if settings.get(DETERMINISTIC) and (operators := unseeded_operators(model)):
        message = (
            f"the model draws random numbers without a seed ({', '.join(operators)}), so its "
            "outputs will differ from run to run"
        )
        remedy = "Give those nodes a seed attribute, or set the model's noise inputs to 0."
        yield settings.warning(DETERMINISTIC, message, remedy)


def _dimensions(model: Model, settings: Settings) -> Iterator[Problem]:
    if not (fixed := settings.under("free_dimensions")):
        return
    if model.is_ort_format():
        message = "the dimensions of a .ort model were settled when it was converted"
        yield settings.error(
            f"free_dimensions.{next(iter(fixed))}", message, "Use the .onnx model."
        )
    elif (names := model.dimension_names()) is not None:  # Otherwise, loading it will say why.
        listing = f"Its named dimensions are: {', '.join(sorted(names)) or 'none'}."
        for name in fixed.keys() - names:
            remedy = f"{did_you_mean(name, names)} {listing}".strip()
            yield settings.error(
                f"free_dimensions.{name}", "the model has no such dimension", remedy
            )


def written_files(settings: Settings, model_folder: Path) -> Iterator[tuple[str, Path]]:
    """Each setting that writes a file, with every place where a runtime may put that file."""
    for key, value in settings.items():
        if CATALOGUE[key].writes:
            yield from ((key, folder / value) for folder in _folders(key, settings, model_folder))


def replaced_files(settings: Settings, model_folder: Path) -> dict[str, Path]:
    """The file that each setting would write over, if it exists."""
    by_key = dict(written_files(settings, model_folder))
    by_key.pop(_NEVER_REPLACED, None)
    return by_key


def existing_files(model: Model | None, settings: Settings) -> Iterator[Problem]:
    """A profile that is given to every model of a program must not cost it any of its files."""
    folder = model.path.parent if model and model.path else Path()
    for key, path in replaced_files(settings.only(profile_keys(settings)), folder).items():
        if (path.is_symlink() or path.exists()) and not is_stream(path):
            message = f"'{path}' exists, and may be a file that the program needs"
            yield settings.error(key, message, "Remove that file, or name another.")


def _folders(key: str, settings: Settings, model_folder: Path) -> list[Path]:
    """Where a relative path may start. For most keys, that differs between runtimes."""
    if key in _WHOLE_MODELS:
        return [Path()]
    if key == SAVED_WEIGHTS and SAVED_MODEL in settings:
        return [Path(settings[SAVED_MODEL]).parent]
    beside_models = [Path(settings[model]).parent for model in _WHOLE_MODELS if model in settings]
    return [Path(), model_folder, *beside_models]


def source_files(model: Model, settings: Settings) -> list[Path]:
    weights = model.weight_files(model.weight_file_names(), settings.get(WEIGHTS_FOLDER))
    return [model.path, *weights] if model.path else weights


def _overwrites(model: Model, settings: Settings) -> Iterator[Problem]:
    targets = list(written_files(settings, model.path.parent if model.path else Path()))
    if not any(settings.entries[key].source != PROGRAM for key, _ in targets):
        return
    dependencies.expire()  # Any link may come to lead to the model.
    sources = source_files(model, settings)
    reported = set()
    for key, target in targets:
        hit = next((source for source in sources if is_same_file(target, source)), None)
        if (hit or _holds(target, model)) and key not in reported:
            reported.add(key)
            message = f"would overwrite '{hit or target}', which is the model or its weights"
            yield settings.error(key, message, "Name another file.")
    saved = dict(targets)
    if {SAVED_MODEL, SAVED_WEIGHTS} <= saved.keys() and is_same_file(
        saved[SAVED_MODEL], saved[SAVED_WEIGHTS]
    ):
        yield settings.error(SAVED_WEIGHTS, "names the saved model itself", "Name another file.")


def _holds(path: Path, model: Model) -> bool:
    """Whether a model given as bytes was read from this file."""
    return (
        isinstance(model.source, bytes)
        and path.is_file()
        and path.stat().st_size == len(model.source)
        and path.read_bytes() == model.source
    )
