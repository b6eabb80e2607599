"""--multirun: Hydra's own sweepers and launchers, over overrides that Hydra need not understand."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl, get_overrides_dirname
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from ortcfg.errors import ArgumentError, OrtcfgError
from ortcfg.profiles.compose.overrides import is_for_hydra, quoted_if_needed
from ortcfg.profiles.escaping import escape_interpolations
from ortcfg.profiles.files import GROUP, ProfileFiles

_NAME = "ortcfg"

# From a job's overrides to its config, as nested data. It raises if they are wrong.
Describe = Callable[[list[str]], dict[str, Any]]


class Job(NamedTuple):
    number: int
    overrides: list[str]
    folder: Path


class _Loader(ConfigLoaderImpl):
    """Hydra composes its own node, and ortcfg the rest."""

    def __init__(self, files: ProfileFiles, describe: Describe) -> None:
        search_path = create_config_search_path(f"pkg://{_NAME}.conf")
        if files.user:  # for the user's own hydra/launcher files
            search_path.prepend("command-line", f"file://{files.user.parent}")
        super().__init__(search_path)
        self._files, self._describe = files, describe

    def load_configuration(
        self, config_name: str | None, overrides: list[str], run_mode: RunMode, *_: Any, **__: Any
    ) -> DictConfig:
        config = super().load_configuration(
            config_name, list(filter(is_for_hydra, overrides)), run_mode
        )
        task = config.hydra.overrides.task = [o for o in overrides if not is_for_hydra(o)]
        parsed = OverridesParser.create(self).parse_overrides(task)
        for override in parsed:
            if override.is_discrete_sweep() and not any(override.sweep_string_iterator()):
                raise ArgumentError(f"{override.input_line} has no values, so no job would run.")
        naming = config.hydra.job.config.override_dirname
        config.hydra.job.override_dirname = get_overrides_dirname(
            parsed,
            naming.exclude_keys,
            naming.item_sep,
            naming.kv_sep,
        )
        if run_mode is RunMode.RUN:  # one job, whose overrides have single values
            with open_dict(config):
                config.merge_with(escape_interpolations(self._describe(task)))
        return config

    def get_group_options(self, group_name: str, *arguments: Any, **keywords: Any) -> list[str]:
        if group_name == GROUP:
            return self._files.names()
        return super().get_group_options(group_name, *arguments, **keywords)


def _task(run: Callable[[Job], Any], config: DictConfig) -> Any:
    hydra: Any = HydraConfig.get()
    overrides = OmegaConf.to_container(hydra.overrides.task)  # their ${...} are ours to resolve
    return run(Job(hydra.job.num, cast(list[str], overrides), Path(hydra.runtime.output_dir)))


def sweep(
    files: ProfileFiles, lines: list[str], describe: Describe, run: Callable[[Job], Any]
) -> list[Any]:
    """What `run` returned for each job. Both callables travel to the jobs, so they must pickle."""
    try:
        batches = _hydra(files, describe).multirun(
            _NAME, partial(_task, run), list(map(quoted_if_needed, lines))
        )
    except OrtcfgError:
        raise
    except (HydraException, OmegaConfBaseException, OSError, RuntimeError) as error:
        raise _ours(error) from error  # launchers raise the last two
    return [job.return_value for batch in batches or () for job in batch]


def hydra_node(files: ProfileFiles, lines: list[str], resolve: bool) -> dict[str, Any]:
    """Hydra's own configuration, as `--cfg hydra` shows it."""
    try:
        hydra = _hydra(files, lambda overrides: {})
        config = hydra.compose_config(_NAME, list(map(quoted_if_needed, lines)), RunMode.MULTIRUN)
        HydraConfig.instance().set_config(config)
        node = hydra.get_sanitized_hydra_cfg(config).hydra
        if resolve:
            OmegaConf.set_readonly(node, False)
            OmegaConf.resolve(node)
        return {"hydra": OmegaConf.to_container(node, enum_to_str=True)}
    except (HydraException, OmegaConfBaseException) as error:
        raise _ours(error) from error


def _hydra(files: ProfileFiles, describe: Describe) -> Hydra:
    version.setbase("1.3")
    return Hydra(_NAME, _Loader(files, describe))


def _ours(error: Exception) -> ArgumentError:
    message = str(error or error.__cause__).partition("Config search path:")[0].strip()
    hint = "\nInstall ortcfg with its 'submitit' extra." * ("launcher/submitit" in message)
    return ArgumentError(f"Hydra: {message or error.__cause__}{hint}")
