"""Where profile files are, and which one a name means."""

import os
from importlib import import_module
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from ortcfg.errors import (
    MissingFileError,
    Problem,
    ProfileError,
    ProfileNotFoundError,
    Source,
    did_you_mean,
)
from ortcfg.support.files import StrPath

GROUP = "profile"
SUFFIXES = (".yaml", ".yml")
MAX_FILE_BYTES = 256 * 1024


def shipped_folder() -> Path:
    return Path(import_module("ortcfg.conf").__path__[0])


class ProfileFiles(NamedTuple):
    """The user's profiles, if there are any, over the shipped ones."""

    user: Path | None

    @classmethod
    def at(cls, config_dir: StrPath | None) -> "ProfileFiles":
        named = config_dir or os.environ.get("ORTCFG_CONFIG_DIR")
        if not named:
            return cls(None)
        folder = Path(named).expanduser().absolute()
        if not folder.is_dir():
            raise MissingFileError(f"The config folder '{named}' does not exist.")
        if folder.name == GROUP and not (folder / GROUP).is_dir():
            raise MissingFileError(
                f"Profiles are read from DIR/{GROUP}/, so name '{folder.parent}' and not '{named}'."
            )
        return cls(folder / GROUP)

    @property
    def folders(self) -> list[Path]:
        return [*([self.user] if self.user else []), shipped_folder() / GROUP]

    def find(self, name: str) -> Path | None:
        for folder in self.folders:
            found = [folder / f"{name}{suffix}" for suffix in SUFFIXES]
            found = [path for path in found if os.path.isfile(path)]
            if len(found) > 1:
                message = f"{found[1].name} beside it has the same name"
                raise ProfileError([Problem(message, "Remove one.", Source(str(found[0]), 1))])
            if found:
                return found[0]
        return None

    def require(self, name: str) -> Path:
        if path := self.find(name):
            return path
        raise ProfileNotFoundError(f"Configuration not found for '{name}'. {self.hint(name)}")

    def hint(self, name: str) -> str:
        names = self.names()
        return did_you_mean(name, names) or f"The profiles are: {', '.join(names)}."

    def names(self) -> list[str]:
        return sorted({name for folder in self.folders for name in names_in(folder)})


def names_in(folder: Path) -> list[str]:
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.suffix in SUFFIXES)
    visible = (path for path in files if not any(part.startswith(".") for part in path.parts))
    return sorted(
        {path.with_suffix("").as_posix() for path in visible if (folder / path).is_file()}
    )


def checked_name(name: object, source: Source) -> str:
    """A profile's name without its file suffix. It cannot leave its folder."""
    if not isinstance(name, str) or not name.strip() or min(name) < " " or "${" in name:
        message = f"{name!r:.80} is not the name of a profile"
    elif (path := PureWindowsPath(name)).anchor or ".." in path.parts:  # the stricter syntax
        message = f"the profile name '{name}' leaves its folder"
    else:
        return name.removesuffix(path.suffix) if path.suffix in SUFFIXES else name
    remedy = f"Name a file under DIR/{GROUP}/, and give DIR as the config folder."
    raise ProfileError([Problem(message, remedy, source)])
