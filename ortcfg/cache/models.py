"""Opening a model through the cache of optimized graphs."""

import os
from contextlib import closing
from pathlib import Path

from ortcfg.cache.digests import digest, remembered
from ortcfg.cache.folder import CacheFolder, key_of
from ortcfg.cache.store import MODEL_FILE, WEIGHTS_FILE, Store
from ortcfg.core.library import runtime
from ortcfg.core.session import NativeSession, open_native
from ortcfg.errors import OrtError
from ortcfg.machine import processor
from ortcfg.model.description import Description
from ortcfg.model.source import Model
from ortcfg.settings.areas.diagnostics import PROFILING
from ortcfg.settings.areas.graph import LEVEL
from ortcfg.settings.areas.model_files import (
    SAVE_PREPACKED,
    SAVED_MODEL,
    SAVED_WEIGHTS,
    WEIGHTS_FOLDER,
)
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.conflicts import why_not_cached
from ortcfg.settings.values import Settings
from ortcfg.support.log import warn

DEFAULT_MAX_SIZE = 10 * 2**30


def open_cached(model: Model, settings: Settings) -> NativeSession:
    """Whatever goes wrong with the cache, the caller gets a correct session."""
    if why_not_cached(settings) or model.is_ort_format():
        return open_native(model, settings)
    try:
        return _CachedModel(model, settings).open()
    except (OSError, OrtError) as error:
        reason = str(error)
    session = open_native(model, settings)  # if the model itself is at fault, this says so
    warn(f"Loaded the model {model} without the cache: {reason}")
    return session


class _CachedModel:
    def __init__(self, model: Model, settings: Settings) -> None:
        self.model, self.settings = model, settings
        self.cache = CacheFolder.at(settings.get("cache.dir")).open()
        self.store = Store(self.cache)
        self.key = self._key()

    def open(self) -> NativeSession:
        if session := self._open_entry():
            return session
        with self.store.exclusive():
            if session := self._open_entry():  # another process built it meanwhile
                return session
            self._build()
            if session := self._open_entry():
                return session
        raise OSError("its entry did not load")

    def _open_entry(self) -> NativeSession | None:
        found = self.store.lookup(self.key)
        try:
            return self._load(*found) if found else None
        except OrtError:  # evicted since the lookup
            return None

    def _load(self, path: Path, description: Description | None) -> NativeSession:
        done = [WEIGHTS_FOLDER, *self.settings.keys_under("free_dimensions")]
        settings = self.settings.changed({LEVEL: "disabled"} | dict.fromkeys(done))
        if description is None:
            settings = _quiet(settings)
        return NativeSession(Model(path), settings, description)

    def _build(self) -> None:
        max_size = self.settings.get("cache.max_size", DEFAULT_MAX_SIZE)
        if self.model.path and self.model.path.stat().st_size > max_size:
            raise OSError("it is larger than cache.max_size")
        with self.store.draft() as draft:
            saving = {SAVED_MODEL: str(draft / MODEL_FILE), SAVED_WEIGHTS: WEIGHTS_FILE}
            prepacked = CATALOGUE[SAVE_PREPACKED].since <= runtime().minor
            settings = _quiet(self.settings).changed(saving | {SAVE_PREPACKED: prepacked or None})
            with closing(NativeSession(self.model, settings)) as original:
                description = original.description
            # ORT does not notice a full disk, so load what it wrote before anyone relies on it.
            with closing(self._load(draft / MODEL_FILE, None)) as copy:
                if _interface(copy.description) != _interface(description):
                    raise OSError("its optimized form has other inputs or outputs")
            if self._key() != self.key:
                raise OSError("it changed while it was being loaded")
            self.store.publish(self.key, str(self.model.path or "(bytes)"), description, max_size)

    def _key(self) -> str:
        graph_settings = {
            k: v for k, v in self.settings.plain().items() if CATALOGUE[k].shapes_graph
        }
        libraries = map(Path, self.settings.get("custom_ops_libraries", ()))
        return key_of(
            self._model_digests(),
            [digest(self.cache, library) for library in libraries],
            sorted(graph_settings.items()),
            [runtime().version, runtime().path.stat().st_size],
            processor.features(),
            sorted(item for item in os.environ.items() if _may_shape_graph(item[0])),
        )

    def _model_digests(self) -> list[str]:
        if isinstance(source := self.model.source, bytes):
            own, names = self.model.sha256(), self.model.weight_file_names()
        else:
            own = digest(self.cache, source)
            names = remembered(self.cache, source, "weight files", self.model.weight_file_names)
        weights = self.model.weight_files(names, self.settings.get(WEIGHTS_FOLDER))
        return [
            own,
            *(digest(self.cache, path) if os.path.isfile(path) else "" for path in weights),
        ]


def _quiet(settings: Settings) -> Settings:
    """For the sessions that only build the entry: they leave no trace and log no advice."""
    return settings.changed({PROFILING: None, "session.log_severity_level": 4})


def _interface(description: Description) -> list[list[tuple[str, str]]]:
    return [[node[:2] for node in nodes] for nodes in description[:3]]


def _may_shape_graph(variable: str) -> bool:
    harmless = variable.endswith(("_NUM_THREADS", "_TELEMETRY"))
    return variable.startswith(("ORT_", "MLAS_")) and not harmless
