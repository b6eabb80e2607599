"""The keys of a rule under `models:`. Beside these, a rule takes any setting."""

from ortcfg.settings.declaration import SettingSpec
from ortcfg.settings.kinds import PATH, TEXT, ListOf, Text

RULES = "models"
MATCH, PROFILE, REPLACE = "match", "profile", "replace"

# These keys are relative to `models.NAME.`.
SETTINGS = (
    SettingSpec(
        "match.path",
        Text("a glob, as '*_det_*.onnx'", r"(?s).+"),
        "The rule is for models at these paths. Without a /, the file's name is matched. "
        "'match: GLOB' is short for this.",
    ),
    SettingSpec(
        "match.sha256",
        Text("4 to 64 hexadecimal digits", r"[0-9a-fA-F]{4,64}"),
        "The rule is for the model whose SHA-256 starts so.",
    ),
    SettingSpec(
        "match.weights_sha256",
        Text("4 to 64 hexadecimal digits", r"[0-9a-fA-F]{4,64}"),
        "The rule is for the model whose external weights have a SHA-256 that starts so. Their "
        "files are joined in the order of their names.",
    ),
    SettingSpec(
        "match.opened_by",
        Text("the dotted name of a module or package, or a file's name", r"[\w+-]+(\.[\w+-]+)*"),
        "The rule is for models opened while this module or package is on the call stack. In "
        "another language, it is the file name of the executable or of a library there.",
    ),
    SettingSpec(
        PROFILE,
        ListOf(TEXT),
        "Profiles to apply to the matching models. The rule's own settings win over them.",
    ),
    SettingSpec(
        REPLACE,
        PATH,
        "Another model to open in place of the matching ones. In a profile's file, the path starts "
        "at that file's folder.",
        numerics="yes",
    ),
)


def split_rule_key(key: str) -> tuple[str, str] | None:
    """`models.vad.cache.enabled` as `vad` and `cache.enabled`, or None outside a rule."""
    if not key.startswith(f"{RULES}."):
        return None
    name, _, rest = key.removeprefix(f"{RULES}.").partition(".")
    return (name, rest) if name else None


def is_replacement_key(key: str) -> bool:
    parts = split_rule_key(key)
    return parts is not None and parts[1] == REPLACE


def spelt_in_full() -> list[SettingSpec]:
    """A rule's own keys as the reference shows them."""
    return [spec._replace(key=f"{RULES}.NAME.{spec.key}") for spec in SETTINGS]
