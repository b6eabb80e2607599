"""The verbs that measure, and their arguments."""

from typing import Any

from ortcfg.cli.verb import INPUTS, MODEL, MODEL_DIR, OVERWRITE, Verb, output_file
from ortcfg.measure.arguments import BENCH, TRACE, TUNE
from ortcfg.settings.declaration import SettingSpec
from ortcfg.settings.kinds import PATH, TEXT, Kind, ListOf


class _CheckedLater(Kind):
    """A value that only the setting it is meant for can check."""

    expected = "a list of values"

    def parse(self, value: Any) -> Any:
        return value


class _PathForEachModel(Kind):
    """One path, or a list with a path for each of several models."""

    expected = "a path, or a list of paths"

    def __init__(self, may_be_null: bool) -> None:
        self._may_be_null = may_be_null

    def parse(self, value: Any) -> Any:
        if not isinstance(value, list | tuple):
            return PATH.parse(value)
        if not value:
            raise self.invalid("Name at least one file.")
        paths = [None if item is None and self._may_be_null else PATH.parse(item) for item in value]
        return paths[0] if len(paths) == 1 else tuple(paths)


_REPORT = output_file("report", "An HTML page with plots. Needs the report extra.")

_RECORDING = SettingSpec("recording", PATH, "A folder that record wrote, in place of model=.")

_MEASURING = (
    SettingSpec(
        "model",
        _PathForEachModel(may_be_null=False),
        "An .onnx or .ort file, or several as [a,b], which each request runs in order.",
    ),
    SettingSpec(
        "inputs",
        _PathForEachModel(may_be_null=True),
        "An .npz or .npy file, a folder of them or a recording, or [a,b] for several models. "
        "Unset, they are generated.",
    ),
    _RECORDING,
    MODEL_DIR,
    _REPORT,
    OVERWRITE,
)

MEASURING_VERBS = (
    Verb(
        "bench",
        "Measure profiles side by side on a model, a recording or a whole command.",
        (
            SettingSpec("profiles", ListOf(ListOf(TEXT)), "The profiles, the baseline first."),
            output_file("output", "A JSON file for the raw samples."),
            SettingSpec(
                "fail_on", ListOf(TEXT), "Metrics in which a loss makes the exit status 1."
            ),
            *_MEASURING,
            *BENCH,
        ),
        takes_program=True,
        job_files=(("output", "result.json"),),
        epilogue=(
            "The exit status is 1 if a profile fails, or changes the outputs beyond tolerance=.\n"
            "A command must end by itself. It runs once for each profile in each round.\n"
            "  ortcfg bench 'profiles=[stock,fast_start]' -- python app.py"
        ),
    ),
    Verb(
        "tune",
        "Search for a better profile for a command, a recording or a model, and confirm it.",
        (
            output_file(
                "output", "A YAML file for the profile, or a .json file for the raw samples."
            ),
            output_file("samples", "A JSON file for the raw samples, beside a profile."),
            *_MEASURING,
            SettingSpec("space.*", _CheckedLater(), "The values to try for a key."),
            *TUNE,
        ),
        takes_program=True,
        unless_named="stock",
        job_files=(("output", "profile.yaml"), ("samples", "result.json")),
        epilogue="If the budget ends before there is an answer, tune writes no profile, names a "
        "budget that would do, and exits with 1.\n"
        "A command is run many times, with no standard input. Stop a server with Ctrl-C.\n"
        "  ortcfg tune objective=cpu output=app.yaml -- python app.py",
    ),
    Verb(
        "trace",
        "Say where a model's time goes: by operator type, node and provider.",
        (MODEL, INPUTS, _RECORDING, MODEL_DIR, _REPORT, OVERWRITE, *TRACE),
    ),
)
