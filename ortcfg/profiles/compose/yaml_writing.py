"""Writing YAML in which every text reads back as itself."""

import re
from typing import Any

import yaml

# PyYAML leaves 1e3 unquoted, and OmegaConf then reads it as a number.
_EXPONENT_FORM = re.compile(r"[-+]?[0-9_.]+[eE][-+]?[0-9]+")


class _Dumper(yaml.SafeDumper):
    def represent_data(self, data: Any) -> yaml.Node:
        if isinstance(data, str):
            return self._represent_text(str(data))
        if isinstance(data, int) and not isinstance(data, bool):
            return self.represent_int(int(data))  # It may be a member of an enum.
        return super().represent_data(data)

    def _represent_text(self, text: str) -> yaml.Node:
        if re.search("[\ud800-\udfff]", text):
            # A file name that is not UTF-8 holds surrogates, which YAML text may not.
            return self.represent_binary(text.encode("utf-8", "surrogatepass"))
        if not text.isprintable() or _EXPONENT_FORM.fullmatch(text):
            # Only double quotes keep every kind of line break.
            return self.represent_scalar("tag:yaml.org,2002:str", text, style='"')
        return self.represent_str(text)


def dump_yaml(data: Any) -> str:
    """Plain data as a YAML document, with its keys in their order."""
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)
