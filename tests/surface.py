"""What programs can rely on, as lines of text. A release's lines are kept in tests/released/."""

import inspect
import re

import ortcfg

# Each runs in a folder with model.onnx, conf/profile/api.yaml and genai_config.json.
COMMANDS = {
    "apply": "+profile=default model=model.onnx output=out.npz",
    "list": "list",
    "explain": "explain session.logid",
    "explain section": "explain env",
    "check": "check --config-dir conf",
    "doctor": "doctor",
    "cache": "cache",
    "cache clear": "cache clear",
    "export": "export +profile=low_cpu to=json",
    "import": "import source=genai_config.json",
    "bench": "bench model=model.onnx rounds=2 duration=0.01",
    "tune": "tune model=model.onnx objective=memory space.session.logid=[a] only=[session.logid]",
    "trace": "trace model=model.onnx duration=0.01",
}
VERBS = ["", "list", "explain", "check", "doctor", "cache", "bench", "tune", "export", "import"]
VERBS += ["run", "record", "trace"]
# The keys of these objects are the user's own names or the machine's, and not fields.
_FREE_FORM = {"settings", "sources", "shapes", "assumed_shapes", "variables", "devices"}


def library():
    """Every public name, member and parameter."""
    for module in (ortcfg, ortcfg.registry):
        for name in module.__all__:
            yield from _describe(f"{module.__name__}.{name}", getattr(module, name))


def _describe(path, value):
    yield path
    if inspect.isfunction(value):
        yield from _parameters(path, value)
    elif inspect.isclass(value):
        bases = [base for base in value.__mro__[1:-1] if not base.__name__.startswith("_")]
        yield from (f"{path} is a {base.__name__}" for base in bases)
        members = {*dir(value), *getattr(value, "__dataclass_fields__", ())}
        # What comes from Python or from the official class differs between their versions.
        inherited = {*dir(OSError), *dir(ImportError)}
        for base in bases:
            if base.__module__.startswith("onnxruntime"):
                inherited.update(dir(base))
        for name in sorted(members - inherited | {"__init__"}):
            is_written_by_hand = name == "__init__" and not hasattr(value, "__dataclass_fields__")
            if is_written_by_hand or not name.startswith("_"):
                member = getattr(value, name, None)
                yield from _describe(f"{path}.{name}", getattr(member, "__func__", member))


def _parameters(path, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind is parameter.VAR_KEYWORD:
            continue
        yield f"{path} takes {parameter.name}"
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield f"{path} takes {parameter.name} at {position}"
        if parameter.default is not parameter.empty:
            yield f"{path} defaults {parameter.name} to {parameter.default!r}"


def required_parameters():
    """A new one of these breaks every existing call."""
    lines = list(library())
    defaulted = {
        re.sub(r" defaults (\w+) to .*", r" takes \1", line)
        for line in lines
        if " defaults " in line
    }
    return {line for line in lines if re.search(r" takes \w+$", line)} - defaulted


def arguments(cli):
    """The arguments and flags that each verb's help lists."""
    for verb in VERBS:
        text = cli(*verb.split(), "--help").out
        for word in re.findall(r"^  (\+?[a-z_.\dNAME]+=)|(--[a-z-]+)", text, re.MULTILINE):
            yield f"ortcfg {verb} takes {''.join(word)}"


def names(cli):
    for setting in cli("explain", "format=json").json["keys"]:
        yield f"setting {setting['key']}"
    for profile in cli("list", "format=json").json["profiles"]:
        yield f"profile {profile['name']}"


def fields(path, value):
    """Every field of a JSON document, by its path."""
    if isinstance(value, list):
        for item in value:
            yield from fields(f"{path}[]", item)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield f"{path}.{name}"
            if name not in _FREE_FORM:
                yield from fields(f"{path}.{name}", item)
