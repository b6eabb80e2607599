"""`export` and `import`."""

from typing import Any

from ortcfg.cli.outcome import Outcome
from ortcfg.cli.outputs import may_overwrite, require_free
from ortcfg.cli.request import Request
from ortcfg.formats import exchange
from ortcfg.support.files import write_text


def export(request: Request) -> Outcome:
    arguments, to = request.arguments, request.required("to", "|".join(exchange.WRITABLE))
    if "output" in arguments:
        exchange.require_no_whole_file(arguments["output"])
    require_free(request)
    settings, lossy = request.profile()._settings, arguments.get("allow_loss", False)
    text, lost, notes = exchange.export(settings, to, lossy, arguments.get("section"))
    data = {"to": to, "lost": list(dict.fromkeys(loss.key for loss in lost))}
    losses = [f"Lost from {loss.key}: {loss.message}." for loss in lost]
    return _deliver(request, text, data, [*losses, *notes])


def import_(request: Request) -> Outcome:
    source = request.required("source", "FILE")
    require_free(request)
    imported = exchange.import_file(source, request.arguments.get("section"))
    data = {"from": imported.tool.title, "settings": imported.profile._settings.plain()}
    return _deliver(request, imported.profile._yaml(), data, imported.notes)


def _deliver(request: Request, text: str, data: dict[str, Any], notes: list[str]) -> Outcome:
    if output := request.arguments.get("output"):
        write_text(output, text, may_overwrite(request))
    view = [f"Wrote {output}." if output else text.rstrip("\n")]
    return Outcome(data | {"text": text, "notes": notes}, view, notes)
