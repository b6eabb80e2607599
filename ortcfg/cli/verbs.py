"""The verbs and their arguments. A verb's code is imported only when it runs."""

from typing import Any, NamedTuple

from ortcfg.measure.arguments import BENCH, GENERATING, TUNE
from ortcfg.settings.declaration import SettingSpec
from ortcfg.settings.kinds import FLAG, PATH, TEXT, Choice, Kind, ListOf


class _Unread(Kind):
    """A value that only the setting it is meant for can check."""

    expected = "a list of values"

    def parse(self, value: Any) -> Any:
        return value


class Verb(NamedTuple):
    name: str
    summary: str
    code: str  # module:function, under ortcfg.cli
    arguments: tuple[SettingSpec, ...] = ()
    takes_settings: bool = True
    word: str | None = None  # what may follow the verb, other than overrides


COMMON = (
    SettingSpec("format", Choice("text", "json"), "json prints one document, and nothing else."),
    SettingSpec("config_dir", PATH, "The same as --config-dir."),
)

_MODEL = SettingSpec("model", PATH, "An .onnx or .ort file.")
_INPUTS = SettingSpec(
    "inputs", PATH, "An .npz file, or a folder of them. Unset, they are generated."
)
_OVERWRITE = SettingSpec("overwrite", FLAG, "Replace files that exist.")
_ALLOW_LOSS = SettingSpec("allow_loss", FLAG, "Go on without what the other tool cannot carry.")
_SECTION = SettingSpec("section", TEXT, "The part of a GenAI model. Unset, it is decoder.")


def _file(key: str, help: str) -> SettingSpec:
    return SettingSpec(key, PATH, help, writes=True)


_MEASURING = (
    _MODEL,
    _INPUTS,
    _file("report", "An HTML page with plots. Needs the report extra."),
    _OVERWRITE,
)

APPLY = Verb(
    "",
    "Apply a profile and print its settings. With model=, run the model once.",
    "apply:apply",
    (_MODEL, _INPUTS, _file("output", "An .npz file for the outputs."), _OVERWRITE, *GENERATING),
)

_NAMED = (
    Verb("list", "List the profiles.", "reference:list_profiles", takes_settings=False),
    Verb(
        "explain",
        "Describe a setting, or list those of a section.",
        "reference:explain",
        takes_settings=False,
        word="KEY",
    ),
    Verb(
        "check",
        "Report every problem in a folder of profiles, or in one.",
        "check:check",
        (
            SettingSpec("depth", Choice("files", "runtime"), "files needs no runtime or device."),
            _MODEL,
            SettingSpec(
                "shapes.*", GENERATING[0].kind, "A size to compare with a tuned profile's."
            ),
            SettingSpec("strict", FLAG, "Warnings are errors."),
            SettingSpec("against", PATH, "A Triton, GenAI or Olive file that must say the same."),
            _ALLOW_LOSS,
            _SECTION,
        ),
    ),
    Verb("doctor", "Describe the runtime and the machine.", "doctor:doctor", takes_settings=False),
    Verb("cache", "List the optimized models, or clear them.", "cache:cache", word="clear"),
    Verb(
        "bench",
        "Measure profiles side by side on a model.",
        "measure:bench",
        (
            SettingSpec("profiles", ListOf(ListOf(TEXT)), "The profiles, the baseline first."),
            _file("output", "A JSON file for the raw samples."),
            *_MEASURING,
            *BENCH,
        ),
    ),
    Verb(
        "tune",
        "Search for a better profile, and confirm it.",
        "measure:tune",
        (
            _file("output", "A YAML file for the profile, or a .json file for the raw samples."),
            _file("samples", "A JSON file for the raw samples, beside a profile."),
            *_MEASURING,
            SettingSpec("space.*", _Unread(), "The values to try for a key."),
            *TUNE,
        ),
    ),
    Verb(
        "export",
        "Write a profile in another tool's format.",
        "exchange:export",
        (
            SettingSpec(
                "to", Choice("triton", "genai", "olive", "perf_test", "json"), "The format."
            ),
            _ALLOW_LOSS,
            _SECTION,
            _file("output", "A file, in place of standard output."),
            _OVERWRITE,
        ),
    ),
    Verb(
        "import",
        "Make a profile from a Triton, GenAI or Olive file.",
        "exchange:import_",
        (
            SettingSpec("source", PATH, "config.pbtxt, genai_config.json or model_config.json."),
            _SECTION,
            _file("output", "A YAML file, in place of standard output."),
            _OVERWRITE,
        ),
        takes_settings=False,
    ),
)

VERBS = {verb.name: verb for verb in _NAMED}
