"""The verbs and their arguments. A verb's code is imported only when it runs."""

from ortcfg.cli.measuring_verbs import MEASURING_VERBS
from ortcfg.cli.verb import INPUTS, MODEL, MODEL_DIR, OVERWRITE, Verb, output_file
from ortcfg.measure.arguments import GENERATING, TOLERANCE
from ortcfg.settings.declaration import SettingSpec
from ortcfg.settings.kinds import FLAG, PATH, TEXT, Choice, ListOf, Size

_ALLOW_LOSS = SettingSpec("allow_loss", FLAG, "Go on without what the other tool cannot carry.")
_NATIVE = SettingSpec("native", FLAG, "False reaches only Python, and preloads no library.")
_SECTION = SettingSpec("section", TEXT, "The part of a GenAI model. Unset, it is decoder.")


APPLY = Verb(
    "",
    "Apply a profile and print its settings. With model=, run the model once.",
    (MODEL, INPUTS, output_file("output", "An .npz file for the outputs."), OVERWRITE, *GENERATING),
)

_NAMED = (
    Verb(
        "run",
        "Run any command, with a profile on every ONNX Runtime session of its processes.",
        (
            SettingSpec("strict", FLAG, "A key that cannot apply is an error, and not a warning."),
            SettingSpec("verbose", FLAG, "Print a line on standard error for each session."),
            SettingSpec("log", PATH, "A file to which each session adds a line of JSON."),
            _NATIVE,
        ),
        takes_program=True,
        stands_in=True,
        epilogue=(
            "To see that it took effect, add verbose=true. Each session then prints its model,\n"
            "profile, rules, settings and cache state. No line means that no session was reached.\n"
            "  ortcfg run +profile=fast_start verbose=true -- python app.py"
        ),
    ),
    Verb(
        "record",
        "Run any command, and say where its models' time goes and what is wrong.",
        (
            output_file("output", "A folder for the recording. Only you can read it."),
            output_file("report", "An HTML page with a timeline. Needs the report extra."),
            SettingSpec("keep_inputs", FLAG, "False keeps the inputs' shapes, and no values."),
            SettingSpec("max_size", Size(2**20), "The most that the folder may hold: 256MiB."),
            SettingSpec("fail_on", ListOf(TEXT), "Findings that make the exit status 1, by code."),
            _NATIVE,
            OVERWRITE,
        ),
        takes_program=True,
        stands_in=True,
        epilogue=(
            "Without a profile, the program runs as it always does. Stop a server with Ctrl-C.\n"
            "bench, tune, trace and check take the folder as recording=.\n"
            "  ortcfg record output=seen -- python app.py"
        ),
    ),
    Verb("list", "List the profiles.", takes_settings=False),
    Verb(
        "explain",
        "Describe a setting, or list those of a section.",
        takes_settings=False,
        word="KEY",
    ),
    Verb(
        "check",
        "Report every problem in a folder of profiles, or in one.",
        (
            SettingSpec("depth", Choice("files", "runtime"), "files needs no runtime or device."),
            MODEL,
            SettingSpec("recording", PATH, "A recording, whose kept calls it must answer alike."),
            MODEL_DIR,
            TOLERANCE,
            SettingSpec(
                "shapes.*", GENERATING[0].kind, "A size to compare with a tuned profile's."
            ),
            SettingSpec("strict", FLAG, "Warnings are errors."),
            SettingSpec("against", PATH, "A Triton, GenAI or Olive file that must say the same."),
            _ALLOW_LOSS,
            _SECTION,
        ),
    ),
    Verb("doctor", "Describe the runtime and the machine.", takes_settings=False),
    Verb("cache", "List the optimized models, or clear them.", word="clear"),
    *MEASURING_VERBS,
    Verb(
        "export",
        "Write a profile in another tool's format.",
        (
            SettingSpec(
                "to", Choice("triton", "genai", "olive", "perf_test", "json"), "The format."
            ),
            _ALLOW_LOSS,
            _SECTION,
            output_file("output", "A file, in place of standard output."),
            OVERWRITE,
        ),
    ),
    Verb(
        "import",
        "Make a profile from a Triton, GenAI or Olive file.",
        (
            SettingSpec("source", PATH, "config.pbtxt, genai_config.json or model_config.json."),
            _SECTION,
            output_file("output", "A YAML file, in place of standard output."),
            OVERWRITE,
        ),
        takes_settings=False,
    ),
)

VERBS = {verb.name: verb for verb in _NAMED}
