"""The native parts of the build. Everything else is in pyproject.toml."""

import runpy
from pathlib import Path

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class BuildWithHeader(build_ext):
    def build_extension(self, ext: Extension) -> None:
        folder = Path(self.build_temp)
        folder.mkdir(parents=True, exist_ok=True)
        declarations = runpy.run_path("native/declarations.py")["declarations"]
        (folder / "ortcfg_api.h").write_text(declarations(), "utf-8")
        ext.include_dirs += [str(folder), numpy.get_include()]
        if self.compiler.compiler_type == "unix":
            ext.extra_compile_args += ["-std=c11", "-O2", "-Wall", "-Wextra", "-fvisibility=hidden"]
        super().build_extension(ext)


setup(
    cffi_modules=["native/ffi_build.py:builder"],
    cmdclass={"build_ext": BuildWithHeader},
    ext_modules=[
        Extension(
            "ortcfg.core._run",
            sources=sorted(path.as_posix() for path in Path("native").glob("*.c")),
            depends=["native/run.h", "ortcfg/core/table.py"],
            define_macros=[("Py_LIMITED_API", "0x030B0000")],
            py_limited_api=True,
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
