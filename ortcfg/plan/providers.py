"""What both back ends do about a provider that is a plugin, or that is missing."""

import os
from importlib import import_module
from importlib.util import find_spec

from ortcfg.errors import PROVIDER_MISSING, LibraryError, Problem, ProfileError
from ortcfg.settings.providers import KNOWN_PROVIDERS, Provider
from ortcfg.settings.values import Settings
from ortcfg.support.log import warn

CPU = KNOWN_PROVIDERS["cpu"].long_name
PLUGIN_PREFIX = "onnxruntime_ep_"


def unavailable(provider: Provider, reason: str, settings: Settings) -> Problem:
    message = f"the provider {provider.name} is not available: {reason.rstrip('.')}"
    return settings.error("providers", message, remedy_for(provider))._replace(
        code=PROVIDER_MISSING
    )


def report_unavailable(provider: Provider, reason: str, settings: Settings) -> None:
    """Raise, unless the profile marks this provider optional."""
    problem = unavailable(provider, reason, settings)
    if not provider.optional:
        raise ProfileError([problem])
    warn(f"Going on without an optional provider; {problem.message}.")


def remedy_for(provider: Provider) -> str:
    known = KNOWN_PROVIDERS.get(provider.name)
    package = known.package if known else f"onnxruntime-ep-{provider.name}"
    needed = "a working library and device" if provider.library else package
    name = provider.name
    return f"{name} needs {needed}. To go on without it, write {name}: {{optional: true}}."


def plugin_library(provider: Provider) -> str:
    if provider.library:
        return os.path.realpath(provider.library)
    module = PLUGIN_PREFIX + provider.name.replace("-", "_")
    if not find_spec(module):
        raise LibraryError("this runtime does not have it, and no plugin supplies it")
    try:
        return os.path.realpath(str(import_module(module).get_library_path()))
    except Exception as error:
        raise LibraryError(f"the package {module} is broken: {error}") from error
