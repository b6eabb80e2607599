"""`import`: a profile from another tool's file."""

from ortcfg.cli.outcome import Outcome
from ortcfg.cli.outputs import deliver, require_free
from ortcfg.cli.request import Request
from ortcfg.formats import exchange


def import_(request: Request) -> Outcome:
    """Make a profile from another tool's file."""
    source = request.required("source", "FILE")
    require_free(request)
    imported = exchange.import_file(source, request.arguments.get("section"))
    data = {"from": imported.tool.title, "settings": imported.profile._settings.plain()}
    return deliver(request, imported.profile._yaml(), data, imported.notes)
