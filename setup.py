"""The native parts of the build. Everything else is in pyproject.toml."""

import runpy
import sysconfig
from pathlib import Path

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# One build serves every Python from 3.11 on, except the free-threaded ones: they have no limited
# API, and each gets a build of its own.
USES_LIMITED_API = not sysconfig.get_config_var("Py_GIL_DISABLED")
if USES_LIMITED_API:
    MACROS = [("Py_LIMITED_API", "0x030B0000")]
    WHEEL_OPTIONS = {"py_limited_api": "cp311"}
else:
    MACROS = [("Py_GIL_DISABLED", "1")]  # On Windows, Python's own headers do not define it.
    WHEEL_OPTIONS = {}


class BuildWithHeader(build_ext):
    def build_extension(self, ext: Extension) -> None:
        folder = Path(self.build_temp)
        folder.mkdir(parents=True, exist_ok=True)
        declarations = runpy.run_path("native/declarations.py")["declarations"]
        (folder / "ortcfg_api.h").write_text(declarations(), "utf-8")
        ext.include_dirs += [str(folder), numpy.get_include()]
        if self.compiler.compiler_type == "unix":
            ext.extra_compile_args += ["-std=c11", "-O2", "-Wall", "-Wextra", "-fvisibility=hidden"]
            # The runtime's C++ exceptions pass through the allocator in huge_pages.c.
            ext.extra_compile_args += ["-fexceptions"]
        super().build_extension(ext)


setup(
    cffi_modules=["native/ffi_build.py:builder"],
    cmdclass={"build_ext": BuildWithHeader},
    ext_modules=[
        Extension(
            "ortcfg.core._run",
            sources=sorted(path.as_posix() for path in Path("native").glob("*.c")),
            depends=["native/run.h", "native/runner.h", "ortcfg/core/table.py"],
            define_macros=MACROS,
            py_limited_api=USES_LIMITED_API,
        )
    ],
    options={"bdist_wheel": WHEEL_OPTIONS},
)
