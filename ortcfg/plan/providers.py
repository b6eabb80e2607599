"""What both back ends do about a provider that is a plugin, or that is missing."""

import os
from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

from ortcfg.errors import PROVIDER_MISSING, LibraryError, Problem, ProfileError
from ortcfg.settings.providers import KNOWN_PROVIDERS, Provider, short_name
from ortcfg.settings.values import Settings
from ortcfg.support.log import warn

CPU = KNOWN_PROVIDERS["cpu"].long_name
_PLUGIN_PREFIX = "onnxruntime_ep_"


class Failure(NamedTuple):
    """Why a provider cannot be used."""

    reason: str
    # The runtime's message is often the same for a bad option as for a missing library.
    works_without_options: bool = False


def unavailable(provider: Provider, failure: Failure, settings: Settings) -> Problem:
    name, reason = provider.name, failure.reason.strip().rstrip(".")
    if failure.works_without_options:
        remedy = f"It works without them, so correct or remove {', '.join(provider.option_texts)}."
        return settings.error("providers", f"{name} refused its options: {reason}", remedy)
    message = f"the provider {name} is not available: {reason}"
    return settings.error("providers", message, remedy_for(provider))._replace(
        code=PROVIDER_MISSING
    )


def report_unavailable(provider: Provider, failure: Failure, settings: Settings) -> None:
    """Raise, unless the profile marks this provider optional."""
    problem = unavailable(provider, failure, settings)
    if not provider.optional:
        raise ProfileError([problem])
    warn(f"Going on without an optional provider; {problem.message}.")


def remedy_for(provider: Provider) -> str:
    name, known = provider.name, KNOWN_PROVIDERS.get(provider.name)
    package = known.package if known else f"onnxruntime-ep-{name}"
    needed = "a working library and device" if provider.library else package
    return f"{name} needs {needed}. To go on without it, write {name}: {{optional: true}}."


def built_in_name(provider: Provider, available: Iterable[str]) -> str | None:
    """The runtime's own name for the provider, if this build has it. Our table may not."""
    if provider.library:
        return None
    return next((name for name in available if short_name(name) == provider.name), None)


def plugin_module(name: str) -> str:
    known = KNOWN_PROVIDERS.get(name)
    return (known and known.plugin) or _PLUGIN_PREFIX + name.replace("-", "_")


def installed_plugins() -> list[str]:
    """The short names of the providers whose plugins are installed."""
    import pkgutil  # Imported late: only `doctor` and `tune` ask.

    names = {plugin_module(name): name for name in KNOWN_PROVIDERS}
    return sorted(
        names.get(module.name, module.name.removeprefix(_PLUGIN_PREFIX))
        for module in pkgutil.iter_modules()
        if module.name in names or module.name.startswith(_PLUGIN_PREFIX)
    )


def plugin_library(provider: Provider) -> str:
    if provider.library:
        return os.path.realpath(provider.library)
    module = plugin_module(provider.name)
    if not find_spec(module):
        raise LibraryError("this runtime does not have it, and no plugin supplies it")
    try:
        return os.path.realpath(str(import_module(module).get_library_path()))
    except Exception as error:
        raise LibraryError(f"the package {module} is broken: {error}") from error
