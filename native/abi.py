"""Prove the function table against ONNX Runtime's real headers.

Usage: python -m native.abi PREFIX...    where each PREFIX has onnxruntime-cpp installed
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from native.preload.slots import FUNCTIONS, OTHER_OPTION_CALLS, setters
from ortcfg.backends.capi.table import CONSTANTS, ENUM_TYPES, Function
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import entry_name
from ortcfg.settings.other_entries import is_other_entry


def find_header(prefix: Path) -> Path:
    return next(prefix.glob("include/**/onnxruntime_c_api.h"))


def api_version(header: Path) -> int:
    return int(re.findall(r"#define ORT_API_VERSION (\d+)", header.read_text("utf-8"))[0])


def _claims(header: Path, functions: Iterable[Function]) -> Iterator[tuple[str, str]]:
    """Each C expression that must be true, with the label that the compiler prints if not."""
    version, source = api_version(header), header.read_text("utf-8")
    for function in functions:
        name, offset = function.name, f"{function.slot} * sizeof(void*)"
        if function.since > version:
            yield f"sizeof(OrtApi) <= {offset}", f"first version of {name}"
        else:
            yield f"offsetof(OrtApi, {name}) == {offset}", f"slot of {name}"
            matches = f"_Generic(((OrtApi*)0)->{name}, {function.pointer()}: 1, default: 0)"
            yield matches, f"signature of {name}"
    for name, (slot, since) in OTHER_OPTION_CALLS.items():
        if since > version:
            yield f"sizeof(OrtApi) <= {slot} * sizeof(void*)", f"first version of {name}"
        else:
            yield f"offsetof(OrtApi, {name}) == {slot} * sizeof(void*)", f"slot of {name}"
    for name in ENUM_TYPES:
        if name in source:
            yield f"sizeof({name}) == sizeof(int)", f"size of {name}"
    for name, value in CONSTANTS.items():
        yield f"{name} == {value}", f"value of {name}"
    yield "offsetof(OrtApiBase, GetVersionString) == sizeof(void*)", "layout of OrtApiBase"
    # native/run/huge_pages.c declares these members itself, after the version.
    for slot, member in enumerate(("Alloc", "Free", "Info", "Reserve"), start=1):
        yield f"offsetof(OrtAllocator, {member}) == {slot} * sizeof(void*)", f"slot of {member}"


def mismatches(header: Path, functions: Iterable[Function] = FUNCTIONS) -> str:
    """The compiler's complaints about the table. There are none when it is right."""
    lines = [f'_Static_assert({claim}, "{label}");' for claim, label in _claims(header, functions)]
    program = "\n".join(["#include <stddef.h>", f"#include <{header.name}>", *lines])
    compiler = [os.environ.get("CC", "cc"), "-std=c11", "-fsyntax-only", "-xc", "-"]
    result = subprocess.run(
        [*compiler, f"-I{header.parent}"], input=program, text=True, capture_output=True
    )
    return result.stderr if result.returncode else ""


def unseen_option_calls(header: Path) -> list[str]:
    """The functions that change session options, and that the preloaded library does not wrap."""
    source = header.read_text("utf-8").partition("struct OrtApi {")[2].partition("\n};")[0]
    changing = re.findall(r"ORT_API2_STATUS\((\w+),\s*(?:_\w+_ )?OrtSessionOptions\* ", source)
    known = {*OTHER_OPTION_CALLS, *(function.name for function in setters())}
    return [name for name in changing if name not in known]


def header_keys(header: Path) -> set[str]:
    """The config keys that the headers beside this one declare, as a profile writes them."""
    keys = set()
    for kind, prefix in (("session", ""), ("run", "run.")):
        text = header.with_name(f"onnxruntime_{kind}_options_config_keys.h").read_text("utf-8")
        keys |= {prefix + key for key in re.findall(r'const k\w+ =\s*"([^"]+)";', text)}
    return keys


def main(prefixes: list[str]) -> int:
    failures = 0
    for header in map(find_header, map(Path, prefixes)):
        version, keys = api_version(header), header_keys(header)
        errors = mismatches(header)
        errors += "".join(
            f"the preload does not see {name}\n" for name in unseen_option_calls(header)
        )
        for key in sorted(keys):
            if CATALOGUE.find(key) and CATALOGUE[key].since > version:
                errors += f"{key} is older than the catalogue says\n"
        print(f"1.{version}: {errors or f'all {len(FUNCTIONS)} functions match'}")
        undeclared = sorted(key for key in keys if not CATALOGUE.find(key))
        lacking = [key for key in undeclared if not is_other_entry(entry_name(key))]
        print(f"1.{version}: keys that ortcfg does not know: {', '.join(lacking) or 'none'}")
        if errors:
            failures += 1
    return 1 if failures or not prefixes else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
