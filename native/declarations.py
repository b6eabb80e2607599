"""The C declarations that cffi and the C code share, generated from the function table."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

# Read as a file, because the package cannot be imported before it is built.
TABLE = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[1] / "ortcfg/backends/capi/table.py"))
)

EXPORTS = """
typedef struct {
    void* const* (*GetApi)(uint32_t);
    const char* (*GetVersionString)(void);
} OrtApiBase;
const OrtApiBase* OrtGetApiBase(void);
OrtStatus* OrtSessionOptionsAppendExecutionProvider_CPU(OrtSessionOptions*, int);
void* const* ortcfg_unwrapped(void* const*);
"""


def declarations(functions=TABLE.FUNCTIONS, more_types=(), typedefs=()) -> str:
    lines = [
        f"typedef {'wchar_t' if sys.platform == 'win32' else 'char'} ORTCHAR_T;",
        *(f"typedef struct {name} {name};" for name in [*TABLE.OPAQUE_TYPES, *more_types]),
        *(f"typedef int {name};" for name in TABLE.ENUM_TYPES),
        *(f"typedef {typedef};" for typedef in typedefs),
        *(f"enum {{ {name} = {value} }};" for name, value in TABLE.CONSTANTS.items()),
        "typedef struct {",
        *(f"    {function.pointer(function.name)};" for function in functions),
        "} OrtcfgApi;",
    ]
    return "\n".join(lines) + "\n"
