"""--multirun: Hydra's own sweepers and launchers, over overrides that Hydra need not understand."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, cast

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, RangeSweep
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from ortcfg.errors import ArgumentError, OrtcfgError
from ortcfg.profiles.compose import hydra_versions
from ortcfg.profiles.compose.evaluation import SweepFacts, Unresolved, in_sweep
from ortcfg.profiles.compose.hydra_keys import is_for_hydra
from ortcfg.profiles.compose.overrides import quoted_if_needed
from ortcfg.profiles.compose.yaml_writing import dump_yaml
from ortcfg.profiles.escaping import escape_interpolations
from ortcfg.profiles.files import GROUP, ProfileFiles
from ortcfg.support.files import write_text

MAX_JOBS = 1000

_NAME = "ortcfg"

# Hydra learns these only when it launches a job, so the check before that uses stand-ins.
_BEFORE_LAUNCH = {"job.num": 0, "job.id": "0", "runtime.output_dir": "."}

_RAISED_BY_HYDRA_TOO = (AssertionError, AttributeError, OSError, RuntimeError, ValueError)

# From a job's overrides to its config, as nested data. It raises if they are wrong.
Describe = Callable[[list[str]], dict[str, Any]]


class Job(NamedTuple):
    """One combination of a sweep's values. It can be sent to another process."""

    number: int
    overrides: list[str]
    folder: Path
    config: DictConfig  # with Hydra's own settings under `hydra`
    sweep_started: datetime

    @contextmanager
    def resolvers(self) -> Iterator[None]:
        """Make `${hydra:}` and `${now:}` work for this job, in whichever process it runs."""
        setup_globals()
        with in_sweep(SweepFacts(self.sweep_started, partial(_hydra_value, self.config.hydra, {}))):
            yield

    def record_config(self, values: dict[str, Any]) -> None:
        """Replace Hydra's record of the job's config, which was made with stand-ins."""
        if subfolder := self.config.hydra.output_subdir:
            text = dump_yaml(escape_interpolations(values))
            write_text(self.folder / subfolder / "config.yaml", text, overwrite=True)


def sweep(
    files: ProfileFiles, lines: list[str], describe: Describe, run: Callable[[Job], Any]
) -> list[Any]:
    """Check every job, then run them, and return what `run` returned for each.

    Args:
        files: Where the profiles are.
        lines: The overrides, ours and Hydra's.
        describe: Gives a job's config. A launcher may send it elsewhere, so it must pickle.
        run: Runs one job. It must pickle too.
    """
    started = datetime.now()
    with _hydra_errors():
        hydra = _make_hydra(files, describe, started)
        task = partial(_task, run, started)
        batches = hydra.multirun(_NAME, task, list(map(quoted_if_needed, lines)))
    return [job.return_value for batch in batches or () for job in batch]


def hydra_node(files: ProfileFiles, lines: list[str], resolve: bool) -> dict[str, Any]:
    """Hydra's own configuration, as `--cfg hydra` shows it.

    Args:
        files: Where the profiles are, beside which the user may keep files for Hydra.
        lines: The overrides, ours and Hydra's.
        resolve: Whether to resolve interpolations.
    """
    with _hydra_errors():
        hydra = _make_hydra(files, lambda overrides: {}, datetime.now())
        config = hydra.compose_config(_NAME, list(map(quoted_if_needed, lines)), RunMode.MULTIRUN)
        HydraConfig.instance().set_config(config)
        node = hydra.get_sanitized_hydra_cfg(config).hydra
        if resolve:
            OmegaConf.set_readonly(node, False)
            hydra_versions.resolve_for_display(node)
        return {"hydra": OmegaConf.to_container(node, enum_to_str=True)}


class _Loader(ConfigLoaderImpl):
    """Hydra composes its own node, and ortcfg the rest."""

    def __init__(self, files: ProfileFiles, describe: Describe, started: datetime) -> None:
        search_path = create_config_search_path(f"pkg://{_NAME}.conf")
        if files.user:  # The user may have files such as hydra/launcher/NAME.yaml.
            search_path.prepend("command-line", f"file://{files.user.parent}")
        super().__init__(search_path)
        self._files, self._describe, self._started = files, describe, started

    def _load_configuration_impl(self, **arguments: Any) -> DictConfig:  # type: ignore[override]
        """Every way of composing leads here, in both versions of Hydra."""
        for_hydra = [line for line in arguments["overrides"] if is_for_hydra(line)]
        ours = [line for line in arguments["overrides"] if not is_for_hydra(line)]
        config = super()._load_configuration_impl(
            **hydra_versions.with_overrides(arguments, for_hydra)
        )
        config.hydra.overrides.task = ours
        parser = OverridesParser.create(self)
        parsed = parser.parse_overrides(ours)
        hydra_versions.set_override_dirname(config, parsed)
        if arguments["run_mode"] is RunMode.RUN:  # This is one job, with single values.
            facts = SweepFacts(self._started, partial(_hydra_value, config.hydra, _BEFORE_LAUNCH))
            with in_sweep(facts), open_dict(config):
                config.merge_with(escape_interpolations(self._describe(ours)))
        elif config.hydra.sweeper._target_.endswith(".BasicSweeper"):
            # Other sweepers draw samples from the values, and do not run every combination.
            params = config.hydra.sweeper.params or {}
            from_config = parser.parse_overrides([f"{key}={params[key]}" for key in params])
            _check_job_count(from_config + parsed)
        return config

    def get_group_options(self, group_name: str, *arguments: Any, **keywords: Any) -> list[str]:
        if group_name == GROUP:
            return self._files.names()
        return super().get_group_options(group_name, *arguments, **keywords)


def _check_job_count(overrides: list[Override]) -> None:
    last_by_key = {override.get_key_element(): override for override in overrides}
    swept = [override for override in last_by_key.values() if override.is_discrete_sweep()]
    if math.prod(map(_count_values, swept)) > MAX_JOBS:
        keys = ", ".join(override.key_or_group for override in swept)
        raise ArgumentError(
            f"The sweep over {keys} has more than the limit of {MAX_JOBS} jobs. "
            "Give fewer values, or split it into several sweeps."
        )


def _count_values(override: Override) -> int:
    """How many values an override sweeps over. Counting stops just past the limit."""
    value: Any = override.value()
    try:
        # Hydra's own iterator would build the whole of a shuffled range first.
        values = value.range() if isinstance(value, RangeSweep) else override.sweep_iterator()
        count = len(list(islice(values, MAX_JOBS + 1)))
    except (ArithmeticError, ValueError):
        raise ArgumentError(
            f"{override.input_line} is not a range. Write range(START,STOP,STEP), with finite "
            "numbers and a step other than 0."
        ) from None
    if count == 0:
        raise ArgumentError(f"{override.input_line} has no values, so no job would run.")
    return count


def _hydra_value(hydra: DictConfig, stand_ins: Mapping[str, Any], key: str) -> Any:
    """What `${hydra:KEY}` gives. Hydra's own resolver takes a misspelt key for null."""
    if key in stand_ins:
        return stand_ins[key]
    absent = object()
    value = OmegaConf.select(hydra, key, default=absent)
    if value is absent:
        remedy = "'ortcfg --cfg hydra' shows the keys, such as job.num."
        raise Unresolved(f"Hydra has no value for '{key}'", remedy)
    return OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value


def _task(run: Callable[[Job], Any], started: datetime, config: DictConfig) -> Any:
    hydra: Any = HydraConfig.get()
    # They are left unresolved, because their interpolations are ours to resolve.
    overrides = cast(list[str], OmegaConf.to_container(hydra.overrides.task, resolve=False))
    folder = Path(hydra.runtime.output_dir)
    return run(Job(hydra.job.num, overrides, folder, _portable(config, hydra), started))


def _portable(config: DictConfig, hydra: Any) -> DictConfig:
    """Both configs as one that pickles, which the classes of Hydra's plugins do not."""
    values: Any = OmegaConf.to_container(config)
    copy = OmegaConf.create({**values, "hydra": OmegaConf.to_container(hydra, enum_to_str=True)})
    OmegaConf.copy_cache(hydra._get_root(), copy)  # It holds the time in the sweep's folder name.
    return copy


def _make_hydra(files: ProfileFiles, describe: Describe, started: datetime) -> Hydra:
    hydra_versions.choose_current_behaviour()
    return Hydra(_NAME, _Loader(files, describe, started))


@contextmanager
def _hydra_errors() -> Iterator[None]:
    """Turn the errors of Hydra, and of its launchers, into ours."""
    try:
        yield
    except OrtcfgError:
        raise
    except (HydraException, OmegaConfBaseException, *_RAISED_BY_HYDRA_TOO) as error:
        message = str(error).partition("Config search path:")[0].strip() or str(error.__cause__)
        if "launcher/submitit" in message:
            message += "\nInstall ortcfg with its 'submitit' extra."
        raise ArgumentError(f"Hydra: {message}") from error
