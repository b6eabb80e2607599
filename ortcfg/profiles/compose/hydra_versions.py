"""All that differs between Hydra 1.3 with OmegaConf 2.3, and Hydra 1.4 with OmegaConf 2.4."""

from importlib import import_module
from typing import Any

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf

_IS_1_3 = hydra.__version__.startswith("1.3.")


def choose_current_behaviour() -> None:
    """Hydra 1.3 behaves like 1.1 unless it is told otherwise. Telling 1.4 draws a warning."""
    if _IS_1_3:
        from hydra import version

        version.setbase("1.3")


def with_overrides(arguments: dict[str, Any], lines: list[str]) -> dict[str, Any]:
    """The arguments of Hydra's loader, with other overrides. Hydra 1.4 also wants them parsed."""
    changed = arguments | {"overrides": lines}
    if not _IS_1_3:
        changed["parsed_overrides"] = OverridesParser.create().parse_overrides(lines)
    return changed


def set_override_dirname(config: DictConfig, overrides: list[Override]) -> None:
    """Fill in `hydra.job.override_dirname`, which Hydra 1.4 works out when it is read."""
    if _IS_1_3:
        from hydra._internal.config_loader_impl import get_overrides_dirname

        naming = config.hydra.job.config.override_dirname
        config.hydra.job.override_dirname = get_overrides_dirname(
            overrides, naming.exclude_keys, naming.item_sep, naming.kv_sep
        )


def resolve_for_display(node: DictConfig) -> None:
    """Resolve Hydra's node in place. OmegaConf 2.4 raises at a value that only a job has."""
    if _IS_1_3:
        OmegaConf.resolve(node)
    else:
        import_module("hydra._internal.hydra")._resolve_for_cfg_output(node)


def extends_a_list(override: Override) -> bool:
    """Whether this is `KEY=extend_list(...)`, which Hydra 1.4 added."""
    return override.type.name == "EXTEND_LIST"


def key_text(key: Any) -> str:
    """The key of a `${key}` as it was written. OmegaConf 2.4 hands it over as an object."""
    return key if isinstance(key, str) else str(key.raw)
