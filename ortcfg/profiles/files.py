"""Where profile files are, and which one a name means."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from ortcfg.errors import MissingFileError, Problem, ProfileError, ProfileNotFoundError, Source
from ortcfg.profiles import handlers
from ortcfg.support.dependencies import absolute, ask, variable
from ortcfg.support.files import StrPath
from ortcfg.support.spelling import did_you_mean

GROUP = "profile"
SUFFIXES = (".yaml", ".yml")
MAX_FILE_BYTES = 256 * 1024

_files_used: ContextVar[set[Path] | None] = ContextVar("files_used", default=None)


@contextmanager
def tracking_profile_files() -> Iterator[None]:
    """Keep track of every profile file that is used in this block, whoever names it."""
    token = _files_used.set(set())
    try:
        yield
    finally:
        _files_used.reset(token)


def profile_files_used() -> list[Path]:
    """The files that names have led to so far, inside `tracking_profile_files`."""
    return sorted(_files_used.get() or ())


def shipped_folder() -> Path:
    """The config folder that comes with the package."""
    return Path(import_module("ortcfg.conf").__path__[0])


class ProfileFiles(NamedTuple):
    """The user's profiles, if there are any, over the shipped ones."""

    user: Path | None  # the profile/ folder inside the user's config folder
    registered: tuple[Path, ...] = ()  # those of `register_profiles`

    @classmethod
    def at(cls, config_dir: StrPath | None) -> "ProfileFiles":
        """The profiles of a config folder. Without one, `ORTCFG_CONFIG_DIR` may name it."""
        registered = tuple(map(Path, handlers.folders))
        # What the program has registered wins over the variable, and the caller's own over both.
        named = config_dir or (None if registered else variable("ORTCFG_CONFIG_DIR"))
        if not named:
            return cls(None, registered)
        folder = Path(absolute(named))
        if not ask("is_folder", folder):
            raise MissingFileError(f"The config folder '{named}' does not exist.")
        if folder.name == GROUP and not ask("is_folder", folder / GROUP):
            raise MissingFileError(
                f"Profiles are read from DIR/{GROUP}/, so name '{folder.parent}' and not '{named}'."
            )
        return cls(folder / GROUP, registered)

    @property
    def folders(self) -> list[Path]:
        """Where to look, in order."""
        own = [self.user] if self.user else []
        return [*own, *self.registered, shipped_folder() / GROUP]

    def find(self, name: str) -> Path | None:
        """The file of a profile, or None if it has none."""
        places = [[folder / f"{name}{suffix}" for suffix in SUFFIXES] for folder in self.folders]
        for candidates in [[Path(absolute(name))]] if is_path(name) else places:
            found = [path for path in candidates if ask("content", path) is not None]
            if len(found) > 1:
                message = f"{found[1].name} beside it has the same name"
                remedy = "Remove or rename one of the two."
                raise ProfileError([Problem(message, remedy, Source(str(found[0]), 1))])
            if found:
                used = _files_used.get()
                if used is not None:
                    used.add(found[0])
                return found[0]
        return None

    def require(self, name: str) -> Path:
        """The file of a profile. Raises if it has none."""
        if path := self.find(name):
            return path
        raise ProfileNotFoundError(f"Configuration not found for '{name}'. {self.hint(name)}")

    def hint(self, name: str, other_than: str | None = None) -> str:
        """What to write in place of a name that has no file.

        Args:
            name: The name that was written.
            other_than: A profile not to offer, such as the one whose parent is sought.
        """
        names = [known for known in self.names() if known != other_than]
        if is_path(name):
            stem = Path(name).stem
            advice = f" For the profile of that name, write {stem}." if stem in names else ""
            return f"There is no file '{absolute(name)}'.{advice}"
        return did_you_mean(name, names) or f"The profiles are: {', '.join(names)}."

    def names(self) -> list[str]:
        return sorted({name for folder in self.folders for name in names_in(folder)})


def names_in(folder: Path) -> list[str]:
    """The profiles in a folder and its subfolders, without hidden ones."""
    names = set()
    for path in folder.rglob("*"):
        relative = path.relative_to(folder)
        is_hidden = any(part.startswith(".") for part in relative.parts)
        if path.suffix in SUFFIXES and not is_hidden and path.is_file():
            names.add(relative.with_suffix("").as_posix())
    return sorted(names)


def is_path(name: str) -> bool:
    """Whether this word, given where a name is taken, is the path of a file."""
    return name.lower().endswith(SUFFIXES)


def checked_name_or_path(name: object, source: Source) -> str:
    """For the command line, the library and the environment. Inside a profile, all are names."""
    if isinstance(name, str) and is_path(name) and "\0" not in name and "${" not in name:
        return name
    return checked_name(name, source)


def checked_name(name: object, source: Source) -> str:
    """A profile's name without its file suffix. Raises if it could leave its folder.

    Args:
        name: What was given as a name.
        source: Where it was given, for an error.
    """
    remedy = f"Name a file under DIR/{GROUP}/ and give DIR as the config folder, or a .yaml file."
    if not isinstance(name, str):
        message = f"the name of a profile is text, not {type(name).__name__}"
        raise ProfileError([Problem(message, remedy, source)])
    has_control_character = any(character < " " for character in name)
    if not name.strip() or has_control_character or "${" in name:
        raise ProfileError([Problem(f"{name!r:.80} is not the name of a profile", remedy, source)])
    path = PureWindowsPath(name)  # This syntax knows both kinds of slash, and drive letters.
    if path.anchor or ".." in path.parts:
        message = f"the profile name '{name}' leaves its folder"
        raise ProfileError([Problem(message, remedy, source)])
    return name.removesuffix(path.suffix) if path.suffix in SUFFIXES else name
