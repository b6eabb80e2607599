"""Builds ortcfg.backends.capi._ffi, so that no C is parsed at import."""

import runpy

from cffi import FFI

_shared = runpy.run_path("native/declarations.py")

builder = FFI()
builder.cdef(_shared["declarations"]() + _shared["EXPORTS"])
builder.set_source("ortcfg.backends.capi._ffi", None)
