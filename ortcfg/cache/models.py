"""From a model to the file of its optimized form. The caller supplies the runtime."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ortcfg.cache.building import Builder, NotCached, Sources, build
from ortcfg.cache.digests import Digest, digest_of, digest_of_bytes
from ortcfg.cache.folder import CacheFolder, key_of
from ortcfg.cache.store import CachedModel, Store
from ortcfg.model.source import Model


class Recipe(NamedTuple):
    """All that an optimized model depends on."""

    model: Model
    weights_folder: str | None
    libraries: Sequence[Path]
    conditions: Any  # JSON data: the settings, the runtime and the processor


def optimized_model(
    cache: CacheFolder, recipe: Recipe, builder: Builder, max_size: int
) -> CachedModel | NotCached:
    """The entry for this recipe, built now if there is none."""
    try:
        sources = _sources(cache.open(), recipe)
        if entry := Store(cache).lookup(sources.key):
            return entry
        return build(cache, sources, builder, str(recipe.model.path or "(bytes)"), max_size)
    except OSError as error:
        return NotCached(str(error).rstrip("."))


def _sources(cache: CacheFolder, recipe: Recipe) -> Sources:
    model = recipe.model
    if isinstance(model.source, bytes):
        own = digest_of_bytes(model.source)
        own_size = len(model.source)
    else:
        own = digest_of(cache, [model.source])
        own_size = own.size
    names = _weight_file_names(cache, model, own)
    weights = digest_of(cache, model.weight_files(names, recipe.weights_folder))
    digests = [own, weights, digest_of(cache, recipe.libraries)]
    key = key_of([digest.value for digest in digests], recipe.conditions)
    return Sources(key, own_size + weights.size, digests)


def _weight_file_names(cache: CacheFolder, model: Model, digest: Digest) -> list[str]:
    """The record goes by the model's content, so it also serves a copy of the cache."""
    key = key_of("weight files", digest.value)
    names: list[str] | None = cache.read(key)
    if names is None:
        names = model.weight_file_names()
        if digest.is_current():
            cache.write(key, names)
    return names
