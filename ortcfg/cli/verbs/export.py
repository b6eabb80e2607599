"""`export`: a profile in another tool's format."""

from ortcfg.cli.outcome import Outcome
from ortcfg.cli.outputs import deliver, require_free
from ortcfg.cli.request import Request
from ortcfg.formats import exchange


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
    return deliver(request, text, data, [*losses, *notes])
