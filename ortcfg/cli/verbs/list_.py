"""`list`: the profiles that there are to choose from."""

from ortcfg.cli.outcome import Cell, Outcome, Table
from ortcfg.cli.request import Request
from ortcfg.errors import ProfileError


def list_(request: Request) -> Outcome:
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
