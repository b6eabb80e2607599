"""The parts of a GenAI model, and whose session options each one opens with."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ortcfg.errors import ArgumentError
from ortcfg.formats.file_format import Reading
from ortcfg.settings.entries import MAX_DEPTH, MAX_ENTRY_NAME

DECODER = "decoder"
# Each of these is loaded as a model of its own, and takes nothing from the decoder.
_WHOLE_MODELS = (DECODER, "draft", "mtp")
# GenAI opens the other stages of a vision pipeline with no options at all.
_VISION_STAGE_WITH_OPTIONS = "vision.pipeline.vision_attn"


class Part(NamedTuple):
    # GenAI applies these in order, so the last one wins.
    session_options: list[dict[str, Any]]
    run_options: dict[str, Any]


def chosen_part(model: dict[str, Any], reading: Reading) -> Part:
    """The options of the part that section= names, with those that it inherits."""
    parts = dict(_parts("", model, 0))
    name = reading.section or DECODER
    if name not in parts:
        raise ArgumentError(
            f"'{reading.source}' has no part '{name}'. "
            f"Choose with section=, from: {', '.join(parts) or 'none'}."
        )
    if others := [other for other in parts if other != name]:
        reading.notes.append(f"Read {name}. section= chooses {', '.join(others)}.")
    session_options = []
    for owner in _owners(name, parts[name], reading):
        options = parts.get(owner, {}).get("session_options")
        session_options.append(reading.typed("session_options", options, dict))
        if owner != name:
            reading.notes.append(f"{name} takes the session options of {owner}.")
        elif name == "joiner" and session_options[-1].get("provider_options"):
            reading.faults.append("GenAI 0.15 passes over a joiner's own provider_options.")
    return Part(session_options, reading.typed("run_options", parts[name].get("run_options"), dict))


def _owners(name: str, part: dict[str, Any], reading: Reading) -> list[str]:
    """The parts whose session options this one opens with."""
    has_its_own = "session_options" in part
    if name in _WHOLE_MODELS:
        return [name]
    if name.startswith("vision.pipeline."):
        runs_on_cpu = reading.typed("run_on_cpu", part.get("run_on_cpu", False), bool)
        if name != _VISION_STAGE_WITH_OPTIONS or runs_on_cpu:
            if has_its_own:
                reason = "GenAI applies them only to a vision_attn stage without run_on_cpu"
                reading.ignore(f"{name}'s session_options", reason)
            return []
    parent = "draft" if name.startswith("draft.") else DECODER
    if not has_its_own:
        return [parent]
    inherits = part.get("inherit_session_options", False)
    if reading.typed("inherit_session_options", inherits, bool):
        return [parent, name]
    return [name]


def _parts(name: str, node: Any, depth: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each part, by a name such as `vision` or `decoder.pipeline.embeddings`."""
    if depth >= MAX_DEPTH or len(name) > MAX_ENTRY_NAME:
        return
    if isinstance(node, list):
        for item in node:
            yield from _parts(name, item, depth + 1)
    elif isinstance(node, dict):
        is_part = name == DECODER or node.keys() & {"filename", "session_options", "run_options"}
        if name and is_part:
            yield name, node
        for key, child in node.items():
            yield from _parts(f"{name}.{key}" if name else key, child, depth + 1)
