"""The models of a measurement, which must stay the same from its first sample to its last."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from ortcfg.errors import ArgumentError, MeasurementError
from ortcfg.model.source import Model, ModelLike
from ortcfg.profiles.rules import settled_for
from ortcfg.settings.areas.model_files import WEIGHTS_FOLDER
from ortcfg.settings.areas.rules import is_replacement_key
from ortcfg.settings.values import Settings
from ortcfg.support.dependencies import state_of


def models_of(model: ModelLike | Sequence[ModelLike] | None) -> list[Model]:
    """One model or a list of them, each a path or bytes, as a list."""
    if model is None:
        raise ArgumentError("Give a model, or recording= with the folder of a recording.")
    if not isinstance(model, list | tuple):
        return [Model.of(model)]  # type: ignore[arg-type]
    if not model:
        raise ArgumentError("model is an empty list. Name at least one .onnx file.")
    return [Model.of(item) for item in model]


def settings_of_model(settings: Settings, model: Model) -> Settings:
    """The settings with the rules under `models:` applied, as a worker's session will have them."""
    return settled_for(settings, model, callers=())


class FileWatch:
    """Notices when a model's file, or a file of its weights, is replaced, edited or removed."""

    def __init__(self, models: Iterable[Model], profiles: Sequence[Settings]) -> None:
        """Note the state of the files that these models read under any of these profiles."""
        paths = [Path(each[key]) for each in profiles for key in each if is_replacement_key(key)]
        for model in models:
            if model.path:
                paths.append(model.path)
            names = model.weight_file_names()
            folders = {settings_of_model(each, model).get(WEIGHTS_FOLDER) for each in profiles}
            for folder in folders:
                paths += model.weight_files(names, folder)
        self._states = {path: state_of(path) for path in paths}

    def require_unchanged(self) -> None:
        """Raise a MeasurementError if any of the files has changed."""
        for path, state in self._states.items():
            if state_of(path) != state:
                raise MeasurementError(
                    f"'{path}' changed during the measurement, so later samples would be of "
                    "another model. Measure again, on a copy that nothing writes to."
                )
