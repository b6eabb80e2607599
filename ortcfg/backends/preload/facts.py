"""The facts of an opening in another process, from the lines that its library has sent."""

from ortcfg.backends.preload.calls import program_options
from ortcfg.machine import processor
from ortcfg.machine.facts import RuntimeBuild
from ortcfg.machine.here import this_machine
from ortcfg.plan.facts import C_API, Facts, Refusal

Lines = dict[str, list[list[str]]]


def facts_from(lines: Lines, model_bytes: bytes) -> Facts:
    """This process is the program's child, so it has the same share of the same machine."""
    [[version, size, linking]] = lines["runtime"]
    [[path, as_given]] = lines.get("model", [[None, None]])
    machine = this_machine()
    refusals = [_refusal(*fields) for fields in lines.get("refusal", ())]
    features = {name: present == "1" for name, present in lines.get("feature", ())}
    if any(present != (name in processor.features()) for name, present in features.items()):
        refusals.append(Refusal("cache", "the program runs on an emulated processor"))
        usable = [name for name, present in features.items() if present]
        machine = machine._replace(block_layout=processor.block_layout(usable))
    libraries = [name for [name] in lines.get("provider_library", ())]
    return Facts(
        api=C_API._replace(is_static=linking == "static"),
        runtime=RuntimeBuild(version, int(size)),
        machine=machine,
        model_path=path,
        model_as_given=as_given,
        model_bytes=model_bytes or None,
        callers=tuple(name for [name] in lines.get("caller", ())),
        program=program_options(lines.get("call", ()), libraries),
        refusals=tuple(refusals),
    )


def _refusal(subject: str, reason: str = "", name: str = "", number: str = "0") -> Refusal:
    if subject == "key":
        reason = f"ORT refused it: {reason}"
    return Refusal(subject, reason, name, int(number))  # type: ignore[arg-type]
