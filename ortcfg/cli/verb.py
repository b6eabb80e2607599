"""What a verb declares, and the arguments that several verbs share."""

from typing import NamedTuple

from ortcfg.settings.declaration import SettingSpec
from ortcfg.settings.kinds import FLAG, PATH, Choice


class Verb(NamedTuple):
    name: str
    summary: str
    arguments: tuple[SettingSpec, ...] = ()
    takes_settings: bool = True
    word: str | None = None  # what may follow the verb, other than overrides
    takes_program: bool = False  # whether `-- COMMAND ...` may end the line
    # Whether it stands in for that command, which then owns the process and its standard output.
    stands_in: bool = False
    unless_named: str | None = None  # its profile where none is named, if not the default one
    job_files: tuple[tuple[str, str], ...] = ()  # what each job of a sweep keeps, by argument
    epilogue: str = ""  # the last paragraph of its help

    @property
    def code(self) -> str:
        """The name of its module in `verbs`, and of the function there."""
        return {"": "apply", "list": "list_", "import": "import_"}.get(self.name, self.name)


COMMON = (
    SettingSpec("format", Choice("text", "json"), "json prints one document, and nothing else."),
    SettingSpec("config_dir", PATH, "The same as --config-dir."),
)

MODEL = SettingSpec("model", PATH, "An .onnx or .ort file.")
MODEL_DIR = SettingSpec("model_dir", PATH, "The folder that has the recording's models now.")
INPUTS = SettingSpec(
    "inputs",
    PATH,
    "An .npz or .npy file, a folder of them or a recording. Unset, they are generated.",
)
OVERWRITE = SettingSpec("overwrite", FLAG, "Replace files that exist.")


def output_file(key: str, help: str) -> SettingSpec:
    return SettingSpec(key, PATH, help, writes=True)
