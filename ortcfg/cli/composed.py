"""A command's composed config, as `--cfg` prints it and a sweep records it."""

from typing import Any

from ortcfg.cli.launch import overrides_of
from ortcfg.cli.outcome import Outcome
from ortcfg.cli.request import Command, read_request
from ortcfg.errors import ArgumentError
from ortcfg.profiles.compose.hydra_keys import is_for_hydra
from ortcfg.profiles.compose.yaml_writing import dump_yaml
from ortcfg.profiles.files import ProfileFiles


def show_config(
    command: Command, lines: list[str], part: str, resolve: bool, package: str | None
) -> Outcome:
    """Carry out `--cfg`.

    Args:
        command: The command, which is not run.
        lines: Its overrides.
        part: "job" for our config, "hydra" for Hydra's own, or "all".
        resolve: Whether to resolve interpolations.
        package: The dotted key of the only part to show.
    """
    config: Any = {}
    if part != "job":
        # Imported late: Hydra's sweepers and launchers are slow to load.
        from ortcfg.profiles.compose.sweep import hydra_node

        config |= hydra_node(profile_files(command, lines), lines, resolve)
    if part != "hydra":
        config |= job_config(command, [line for line in lines if not is_for_hydra(line)], resolve)
    if package is not None and package != "_global_":
        for name in package.split("."):
            if not isinstance(config, dict) or name not in config:
                raise ArgumentError(f"The config has no package '{package}'.")
            config = config[name]
    return Outcome(config, [dump_yaml(config).rstrip()])


def job_config(command: Command, lines: list[str], resolve: bool = True) -> dict[str, Any]:
    """The settings and arguments of one job, as nested data. Raises if they are wrong."""
    return read_request(command, lines).config(resolve, command.verb.unless_named)


def stored_job_config(command: Command, lines: list[str]) -> dict[str, Any]:
    """The same for a job's folder, where a variable's text must not go."""
    return read_request(command, lines).config_for_sharing(command.verb.unless_named)


def profile_files(command: Command, lines: list[str]) -> ProfileFiles:
    """Where the command's profiles are. No other override is read, so they may be swept."""
    return read_request(command, overrides_of("config_dir", lines)).files
