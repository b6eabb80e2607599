"""The native parts of the build, and ortcfg.pth. Everything else is in pyproject.toml."""

import runpy
import sysconfig
from pathlib import Path

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

# One build serves every Python from 3.11 on, except the free-threaded ones: they have no limited
# API, and each gets a build of its own.
USES_LIMITED_API = not sysconfig.get_config_var("Py_GIL_DISABLED")
if USES_LIMITED_API:
    MACROS = [("Py_LIMITED_API", "0x030B0000")]
    WHEEL_OPTIONS = {"py_limited_api": "cp311"}
else:
    MACROS = [("Py_GIL_DISABLED", "1")]  # On Windows, Python's own headers do not define it.
    WHEEL_OPTIONS = {}

# A wrapper such as opentelemetry-instrument puts its own sitecustomize before that of `ortcfg run`,
# and a script may replace PYTHONPATH. Python runs a .pth file all the same. Outside `run` and
# `record`, this one only looks at two variables.
START = """
import os, sys
finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
found = (finder.find_spec("ortcfg", None) for finder in finders)
package = next((spec for spec in found if spec and spec.origin), None)
folder = package and os.path.join(os.path.dirname(package.origin), "launch", "startup")
if folder and os.path.exists(os.path.join(folder, "_ortcfg_start.py")):
    sys.path.insert(0, folder)
    try:
        import _ortcfg_start
    finally:
        del sys.path[0]
    _ortcfg_start.start()
"""
PTH_LINE = (
    "import os, sys; ('_ORTCFG_RUN' in os.environ or '_ORTCFG_RECORD' in os.environ) "
    f"and not sys.flags.ignore_environment and exec({START!r}, {{}})\n"
)


class BuildWithPth(build_py):
    def run(self) -> None:
        super().run()
        # An editable wheel takes nothing from the build's folder.
        install = self.get_finalized_command("install")
        folder = Path(install.install_lib if self.editable_mode else self.build_lib)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "ortcfg.pth").write_text(PTH_LINE, "utf-8")


class BuildNativeParts(build_ext):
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

    def run(self) -> None:
        super().run()
        preload = runpy.run_path("native/preload/building.py")
        if preload["can_be_built"]():
            root = Path() if self.inplace else Path(self.build_lib)
            preload["build"](Path(self.build_temp, "preload"), root / "ortcfg/backends/preload")


setup(
    cffi_modules=["native/ffi_build.py:builder"],
    cmdclass={"build_ext": BuildNativeParts, "build_py": BuildWithPth},
    ext_modules=[
        Extension(
            "ortcfg.backends.capi._run",
            sources=sorted(path.as_posix() for path in Path("native/run").glob("*.c")),
            depends=["native/run/run.h", "native/run/runner.h", "ortcfg/backends/capi/table.py"],
            define_macros=MACROS,
            py_limited_api=USES_LIMITED_API,
        )
    ],
    options={"bdist_wheel": WHEEL_OPTIONS},
)
