"""`list` and `explain`: what there is to choose from."""

from ortcfg.cli.outcome import Cell, Outcome, Table
from ortcfg.cli.request import Request
from ortcfg.errors import ArgumentError, ProfileError
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import SettingSpec

_NUMERICS = {"no": "unchanged", "rounding": "may round differently", "yes": "changed"}


def list_profiles(request: Request) -> Outcome:
    profiles = []
    rows: list[list[Cell]] = []
    for name in request.files.names():
        try:
            path, tone = request.files.require(name), None
            description = request.load([name], []).description
        except ProfileError:
            path, description, tone = None, "Has errors: see ortcfg check.", "worse"
        shipped = path is not None and path.is_relative_to(request.files.folders[-1])
        file = path and str(path)
        profiles.append(
            {"name": name, "description": description, "file": file, "shipped": shipped}
        )
        rows.append([name, ("shipped", "quiet") if shipped else "yours", (description, tone)])
    return Outcome({"profiles": profiles}, [Table(None, rows)])


def explain(request: Request) -> Outcome:
    key = request.word or ""
    if setting := CATALOGUE.find(key) or CATALOGUE.find(f"{key}.*"):
        facts = {
            "takes": setting.kind.expected,
            "reaches": setting.route.value,
            "needs": f"ONNX Runtime 1.{setting.since} or later",
            "results": _NUMERICS[setting.numerics],
        } | ({"also spelt": setting.alias} if setting.alias else {})
        table = Table(None, [[(name, "quiet"), fact] for name, fact in facts.items()])
        return Outcome(_data(setting), [(setting.key, "strong"), setting.help, table])
    if key and key not in CATALOGUE.sections:
        hint = CATALOGUE.suggest(key) or "'ortcfg explain' lists them all."
        raise ArgumentError(f"There is no setting '{key}'. {hint}")
    found = [
        s for name, s in sorted(CATALOGUE.settings.items()) if not key or name.startswith(f"{key}.")
    ]
    return Outcome(
        {"keys": list(map(_data, found))}, [Table(None, [[s.key, s.help] for s in found])]
    )


def _data(setting: SettingSpec) -> dict[str, str]:
    return {
        "key": setting.key,
        "help": setting.help,
        "expected": setting.kind.expected,
        "route": setting.route.value,
        "since": f"1.{setting.since}",
        "changes_numerics": setting.numerics,
    }
