"""The shared libraries that opening a recorded session again would load, and so run."""

import os
import re
from collections.abc import Iterable, Iterator

from ortcfg.recording.layout import ADD_LIBRARY, Setup
from ortcfg.recording.stored import stored_settings
from ortcfg.settings.values import Settings

# The options and config entries through which TensorRT and QNN load further libraries.
_LIBRARY_OPTION = re.compile(r"(lib_paths?|library_path|backend_path|op_packages)$")


def libraries_of(setup: Setup) -> list[str]:
    """Each as an absolute path, or as a bare name that the system's loader searches for."""
    found: list[str] = []
    if setup.names_profile:  # Any other profile of the recording is not replayed.
        found += libraries_in(stored_settings(setup.report("settings", {})))
    if setup.options:
        for method, *arguments in setup.options.calls:
            if method == ADD_LIBRARY:
                found += [as_loaded(str(argument)) for argument in arguments]
        for options in (setup.options.entries, *setup.options.providers.values()):
            found += _in_options(options.items())
    return list(dict.fromkeys(found))


def libraries_in(settings: Settings) -> Iterator[str]:
    """Those that these settings name, in the same form."""
    yield from map(os.path.abspath, settings.get("custom_ops_libraries", ()))
    for provider in settings.get("providers", ()):
        if provider.library:
            yield os.path.abspath(provider.library)
        yield from _in_options(provider.options)
    yield from _in_options(settings.items())


def as_loaded(name: str) -> str:
    """The absolute path of a library, unless the loader would search for this name."""
    return os.path.abspath(name) if os.path.dirname(name) else name


def _in_options(options: Iterable[tuple[str, object]]) -> Iterator[str]:
    for key, value in options:
        if not _LIBRARY_OPTION.search(key):
            continue
        if key.endswith("op_packages"):  # Each is TYPE:PATH:SYMBOL, and may end with :TARGET.
            packages = [package.split(":") for package in str(value).split(",")]
            names = [parts[1] for parts in packages if len(parts) > 1]
        else:
            names = str(value).split(";")
        yield from (as_loaded(name) for name in names if name)
