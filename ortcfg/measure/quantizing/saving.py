"""Writing a tuned profile together with the variants that it names."""

import os
import shutil
from pathlib import Path

from ortcfg.errors import ArgumentError, ExistingFileError
from ortcfg.measure.workers.private_folder import PrivateFolder
from ortcfg.model.interface import interface_of
from ortcfg.model.source import Model
from ortcfg.profiles.profile import Profile
from ortcfg.profiles.saving import profile_yaml
from ortcfg.settings.areas.rules import is_replacement_key, split_rule_key
from ortcfg.support.files import (
    StrPath,
    file_errors,
    is_stream,
    replacing,
    require_writable,
    write_text,
)

STAMP = "ortcfg.quantized_from"  # In a variant's metadata, it holds the SHA-256 of its source.


class ProfileWithVariants(Profile):
    """Until it is saved, its variants lie in a temporary folder that lasts as long as it does."""

    variants_folder: PrivateFolder | None = None
    private_rules: frozenset[str] = frozenset()  # those whose source not everybody may read

    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the profile, and each variant beside it as NAME.RULE.int8.onnx.

        Args:
            path: The profile's file.
            overwrite: Whether files that exist may be replaced. Of models, only a variant ever is.
        """
        if is_stream(path):
            raise ArgumentError(
                f"This profile comes with models, so save it to a file and not to {path}."
            )
        require_writable(path, overwrite)
        profile_file, temporary = (
            Path(path).absolute(),
            self.variants_folder and self.variants_folder.path,
        )
        places = {
            key: profile_file.with_name(f"{profile_file.stem}.{_rule_of(key)}.int8.onnx")
            for key in filter(is_replacement_key, self)
            if Path(self[key]).parent == temporary
        }
        for place in places.values():
            _require_replaceable(place, overwrite)
        for key, place in places.items():
            mode = 0o600 if _rule_of(key) in self.private_rules else 0o666
            with file_errors("write", place):
                place.parent.mkdir(parents=True, exist_ok=True)
                with open(self[key], "rb") as variant, replacing(place, mode) as file:
                    shutil.copyfileobj(variant, file)
        settings = self._settings.changed({key: str(place) for key, place in places.items()})
        write_text(path, profile_yaml(settings, self._notes, profile_file.parent), overwrite)


def _rule_of(key: str) -> str:
    parts = split_rule_key(key)
    assert parts
    return parts[0]


def _require_replaceable(place: Path, overwrite: bool) -> None:
    if not os.path.lexists(place):
        return
    interface = interface_of(Model(place)) if place.is_file() and not place.is_symlink() else None
    if not interface or STAMP not in interface.metadata:
        raise ExistingFileError(f"'{place}' is not a variant that ortcfg wrote. Move it away.")
    require_writable(place, overwrite)
