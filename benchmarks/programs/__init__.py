"""Programs that use popular libraries as their manuals say, and know nothing of ortcfg.

Each module has `load(*files)`, which returns a function that serves one request and returns
arrays. `python -m benchmarks.programs` runs one.
"""

NAMES = ("embedding", "ocr", "file_types", "speech", "voice_activity")
