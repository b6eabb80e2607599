"""Write the settings reference and the JSON Schema from the catalogue: make docs"""

import json
from pathlib import Path
from typing import Any

from ortcfg.settings.areas.rules import RULES, spelt_in_full
from ortcfg.settings.catalogue import AREAS, CATALOGUE
from ortcfg.settings.declaration import SettingSpec
from ortcfg.version import OLDEST_RUNTIME

FOLDER = Path(__file__).parent

_INTRODUCTION = f"""# Settings

`make docs` generates this page from the catalogue in `ortcfg/settings/`. `ortcfg explain KEY`
prints one entry.

**Since** is the first ONNX Runtime whose headers or library name the key, where that is later
than 1.{OLDEST_RUNTIME}. **Numerics** is `rounding` where a setting may change the last bits of a
result, and `yes` where it may change more. That column is model-labelled: it is a language
model's judgement of each setting, and neither a measurement nor a fact about your ONNX model.
"""


_FLAT_RULE_KEY = {"description": "A rule's key, written flat. 'ortcfg check' checks its value."}


def reference() -> str:
    parts = [_INTRODUCTION]
    for area, settings in (AREAS | {"Rules for models": spelt_in_full()}).items():
        rows = ["| Key | Takes | Does | Since | Numerics |", "| --- | --- | --- | --- | --- |"]
        parts.append("\n".join([f"## {area}\n", *rows, *map(_row, settings), ""]))
    return "\n".join(parts)


def _row(setting: SettingSpec) -> str:
    alias = f" Also spelt `{setting.alias}`." if setting.alias else ""
    cells = (
        f"`{setting.key.replace('*', 'NAME')}`",
        setting.kind.expected,
        setting.help.replace("*", r"\*") + alias,
        f"1.{setting.since}" if setting.since > OLDEST_RUNTIME else "",
        setting.numerics if setting.numerics != "no" else "",
    )
    return f"| {' | '.join(cells)} |"


def schema() -> str:
    """Each key may be written flat or nested, so each section lists all that is under it."""
    definitions = {key: _value(setting) for key, setting in CATALOGUE.settings.items()}
    definitions |= {name: _section(f"{name}.") for name in sorted(CATALOGUE.sections)}
    definitions |= _rules()
    root = _section("")
    root["patternProperties"][rf"^{RULES}\.[^.]+$"] = _link("rule")
    root["patternProperties"][rf"^{RULES}\.[^.]+\."] = _FLAT_RULE_KEY
    root["properties"]["defaults"] = {"description": "The profiles that this one inherits from."}
    header = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "An ortcfg profile"}
    lines = (f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in definitions.items())
    # One line for each definition keeps the file's diffs readable.
    return json.dumps(header | root)[:-1] + ',\n"definitions": {\n' + ",\n".join(lines) + "\n}}\n"


def _link(name: str) -> dict[str, str]:
    return {"$ref": f"#/definitions/{name}"}


def _rules() -> dict[str, Any]:
    """A rule takes its own keys, and all that a profile takes but for notes and more rules."""
    own = {key: _value(spec) for key, spec in CATALOGUE.rule_keys.items()}
    conditions = {key.partition(".")[2]: value for key, value in own.items() if "." in key}
    match = {"type": "object", "properties": conditions, "additionalProperties": False}
    rule = _section("")
    for group in ("properties", "patternProperties"):
        rule[group] = {
            name: link
            for name, link in rule[group].items()
            if not name.lstrip("^").startswith((RULES, "description", "tuned"))
        }
    rule["properties"] |= own | {"match": {"anyOf": [own["match.path"], match]}}
    rules = {
        "description": "Rules that give some models settings of their own.",
        "type": ["object", "null"],
        "patternProperties": {r"\.": _FLAT_RULE_KEY},
        "additionalProperties": _link("rule"),
    }
    return {RULES: rules, "rule": rule}


def _value(setting: SettingSpec) -> dict[str, Any]:
    interpolation = {"type": ["string", "null"], "pattern": r"\$\{"}
    nested = [{"type": "object"}] if setting.key == "unchecked.*" else []
    return {"description": setting.help, "anyOf": [setting.kind.schema(), interpolation, *nested]}


def _section(prefix: str) -> dict[str, Any]:
    aliases = {s.alias: s.key for s in CATALOGUE.settings.values() if s.alias}
    names = {name: name for name in sorted([*CATALOGUE.settings, *CATALOGUE.sections])} | aliases
    under = {
        name.removeprefix(prefix): _link(target)
        for name, target in names.items()
        if name.startswith(prefix)
    }
    return {
        "type": ["object", "null"],
        "properties": {name: link for name, link in under.items() if "*" not in name},
        "patternProperties": {
            "^" + name[:-1].replace(".", r"\."): link for name, link in under.items() if "*" in name
        },
        "additionalProperties": False,
    }


GENERATED = {"settings.md": reference, "profile.schema.json": schema}

if __name__ == "__main__":
    for name, text in GENERATED.items():
        (FOLDER / name).write_text(text(), "utf-8")
