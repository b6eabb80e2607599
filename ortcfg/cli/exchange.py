"""`export` and `import`."""

from typing import Any

from ortcfg.cli.outcome import Outcome
from ortcfg.cli.outputs import may_overwrite, require_free
from ortcfg.cli.request import Request
from ortcfg.formats import exchange
from ortcfg.support.files import is_stream, write_text


def export(request: Request) -> Outcome:
    """Write a profile in another tool's format."""
    arguments = request.arguments
    to = request.required("to", "|".join(exchange.WRITABLE))
    settings = request.profile()._settings
    if "output" in arguments:
        exchange.require_only_an_export(arguments["output"], to)
    require_free(request)
    allow_loss = arguments.get("allow_loss", False)
    text, lost, notes = exchange.export(settings, to, allow_loss, arguments.get("section"))
    data = {"to": to, "lost": list(dict.fromkeys(loss.key for loss in lost))}
    losses = [f"Lost from {loss.key}: {loss.message}." for loss in lost]
    return _deliver(request, text, data, [*losses, *notes])


def import_(request: Request) -> Outcome:
    """Make a profile from another tool's file."""
    source = request.required("source", "FILE")
    require_free(request)
    imported = exchange.import_file(source, request.arguments.get("section"))
    data = {"from": imported.tool.title, "settings": imported.profile._settings.plain()}
    return _deliver(request, imported.profile._yaml(), data, imported.notes)


def _deliver(request: Request, text: str, data: dict[str, Any], notes: list[str]) -> Outcome:
    """Write the text to output=, or else show it."""
    output = request.arguments.get("output")
    if output is None:
        view = [text.rstrip("\n")]
    else:
        write_text(output, text, may_overwrite(request))
        # The stream may be standard output, where a remark would spoil the text.
        view = [] if is_stream(output) else [f"Wrote {output}."]
    return Outcome(data | {"text": text, "notes": notes}, view, notes)
