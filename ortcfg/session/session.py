"""Session: a model, opened with a profile."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from ortcfg.errors import ArgumentError
from ortcfg.model.description import ModelMetadata, NodeArg
from ortcfg.model.source import Model, ModelLike
from ortcfg.profiles.resolver import ProfileLike, settings_of
from ortcfg.session.opening import open_session
from ortcfg.support.files import StrPath


class Session:
    """Stands in for `onnxruntime.InferenceSession`. Any number of threads may share one."""

    def __init__(
        self, model: ModelLike, profile: ProfileLike = None, *, config_dir: StrPath | None = None
    ) -> None:
        """Open a model, given as a path or bytes.

        A profile's name means a registered handler, or else a profile file. With no profile,
        the registered default handler applies, or else the `default` profile.
        """
        settings = settings_of(profile, config_dir)
        self._native = open_session(Model.of(model), settings)
        self._run = self._native.runner.run

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: None = None,
    ) -> list[Any]:
        """Compute the named outputs, or all of them."""
        if run_options is not None:
            raise ArgumentError("Run options come from the profile: set its run.* keys.")
        return self._run(output_names, input_feed)

    def get_inputs(self) -> list[NodeArg]:
        return _copies(self._native.description.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return _copies(self._native.description.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return _copies(self._native.description.overridable_initializers)

    def get_modelmeta(self) -> ModelMetadata:
        metadata = self._native.description.metadata
        return metadata._replace(custom_metadata_map=dict(metadata.custom_metadata_map))

    def get_providers(self) -> list[str]:
        return list(self._native.providers)

    def end_profiling(self) -> str:
        """Finish the trace that `session.enable_profiling` began, and return its path."""
        return self._native.end_profiling()

    def close(self) -> None:
        """Release the model, once any runs under way have returned. Outputs stay valid."""
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise ArgumentError("A session cannot be pickled. Send its profile, and open it there.")


def _copies(nodes: list[NodeArg]) -> list[NodeArg]:
    return [NodeArg(node.name, node.type, list(node.shape)) for node in nodes]
