"""Finding a provider: among those that a runtime has built in, or as a plugin."""

import os
from collections.abc import Iterable
from importlib import import_module

from ortcfg.errors import LibraryError
from ortcfg.plan.plan import PlannedProvider
from ortcfg.support.guest import find_spec, own_imports, raise_if_the_programs


def built_in_name(provider: PlannedProvider, available: Iterable[str]) -> str | None:
    """The runtime's own name for the provider, if this build has it. Our table may not."""
    if provider.library:
        return None
    wanted = f"{provider.name}executionprovider"
    return next((name for name in available if name.lower() == wanted), None)


def plugin_library(provider: PlannedProvider) -> str:
    if provider.library:
        return os.path.realpath(provider.library)
    module = provider.plugin_module
    if not find_spec(module):
        raise LibraryError("this runtime does not have it, and no plugin supplies it")
    try:
        return os.path.realpath(str(import_module(module).get_library_path()))
    except Exception as error:
        raise_if_the_programs(error)
        raise LibraryError(f"the package {module} is broken: {error}") from error


def load_dependencies(provider: PlannedProvider) -> None:
    """Load the libraries that pip has put where the provider would not find them."""
    if provider.name in ("cuda", "tensorrt"):
        with own_imports():
            from ortcfg.machine.cuda_libraries import preload

        preload(provider.name)


def installed_plugins() -> list[str]:
    """The short names of the providers whose plugins are installed."""
    # Imported late: only `doctor` asks.
    import pkgutil

    from ortcfg.plan.planner.providers import PLUGIN_PREFIX, plugin_module
    from ortcfg.settings.providers import KNOWN_PROVIDERS

    names = {plugin_module(name): name for name in KNOWN_PROVIDERS}
    return sorted(
        names.get(module.name, module.name.removeprefix(PLUGIN_PREFIX))
        for module in pkgutil.iter_modules()
        if module.name in names or module.name.startswith(PLUGIN_PREFIX)
    )
