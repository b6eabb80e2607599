"""From a model to the file of its optimized form. The caller supplies the runtime."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ortcfg.cache import records
from ortcfg.cache.building import NotCached, Saver, Sources, build
from ortcfg.cache.digests import Digest, digest_of, digest_of_bytes
from ortcfg.cache.entries import CachedModel, Entries
from ortcfg.cache.folder import CacheFolder
from ortcfg.cache.sealing import name_of
from ortcfg.model.source import Model
from ortcfg.support import dependencies
from ortcfg.support.dependencies import Dependencies
from ortcfg.support.files import is_readable_by_all
from ortcfg.support.guest import raise_if_the_programs


class Recipe(NamedTuple):
    """All that an optimized model depends on."""

    model: Model
    weights_folder: str | None
    libraries: Sequence[Path]
    conditions: object  # plain data: the settings, the runtime and the processor


def optimized_model(
    cache: CacheFolder, recipe: Recipe, savers: Sequence[Saver], max_size: int
) -> CachedModel | NotCached:
    """The entry for this recipe, built now if there is none."""
    model, entries = recipe.model, Entries(cache)
    try:
        sources = _sources(cache.open(), recipe)
        found = entries.lookup(sources.key) or build(
            cache, sources, savers, str(model.path or "(bytes)"), max_size
        )
    except OSError as error:
        raise_if_the_programs(error)
        dependencies.expire()
        return NotCached(str(error).rstrip("."))
    if isinstance(found, CachedModel):
        files = [path for digest in sources.digests[:2] for path in digest.states]
        is_public = model.path is not None and all(map(is_readable_by_all, files))
        entries.set_readers(sources.key, is_public)
    return found


def _sources(cache: CacheFolder, recipe: Recipe) -> Sources:
    model = recipe.model
    if isinstance(model.source, bytes):
        own = digest_of_bytes(model.source)
        own_size = len(model.source)
    else:
        own = digest_of(cache, [model.source])
        own_size = own.size
    own.depend_on()
    names = _weight_file_names(cache, model, own)
    weights = digest_of(cache, model.weight_files(names, recipe.weights_folder))
    digests = [own, weights, digest_of(cache, recipe.libraries)]
    for digest in digests:
        digest.depend_on()
    key = name_of(([digest.value for digest in digests], recipe.conditions))
    return Sources(key, own_size + weights.size, digests)


def _weight_file_names(cache: CacheFolder, model: Model, digest: Digest) -> list[str]:
    """The record goes by the model's content, so it also serves a copy of the cache."""
    key = "weight files", digest.value
    names: list[str] | None = records.read(str(cache.path), key)
    if names is None:
        names = model.weight_file_names()
        if digest.is_current():
            records.write(str(cache.path), key, names, Dependencies())
    return names
