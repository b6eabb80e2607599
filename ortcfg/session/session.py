"""Session: a model, opened with a profile."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NoReturn, Self

from ortcfg.backends.applying import open_session
from ortcfg.backends.capi.session import NativeSession
from ortcfg.backends.report import announce, short_text
from ortcfg.errors import ArgumentError
from ortcfg.model.description import ModelMetadata, NodeArg
from ortcfg.profiles.choosing import choose
from ortcfg.session.official_only import OfficialOnly
from ortcfg.session.opening import NativeBackEnd
from ortcfg.support.callers import callers_among
from ortcfg.support.forking import holding_off_forks

if TYPE_CHECKING:
    from ortcfg.model.source import ModelLike
    from ortcfg.profiles.resolver import ProfileLike
    from ortcfg.session.run_options import RunOptions
    from ortcfg.session.stoppable import StoppableRun
    from ortcfg.support.files import StrPath

_OFFICIAL_ARGUMENTS = ("sess_options", "providers", "provider_options", "disabled_optimizers")


class Session:
    """A model, opened with a profile, with a short and guarded path to each run.

    Any number of threads may share one. For I/O binding, device tensors and LoRA, use
    `ortcfg.InferenceSession`.
    """

    io_binding = OfficialOnly("I/O binding")
    run_with_iobinding = OfficialOnly("I/O binding")
    run_with_ort_values = OfficialOnly("OrtValue and device tensors")
    run_with_ortvaluevector = OfficialOnly("OrtValue and device tensors")

    def __init__(
        self,
        model: ModelLike,
        profile: ProfileLike = None,
        *,
        config_dir: StrPath | None = None,
        **unknown: NoReturn,
    ) -> None:
        """Open a model.

        Args:
            model: The path of an `.onnx` or `.ort` file, or its bytes.
            profile: A name, which means a registered handler or else a file; a list of names;
                or a `Profile`, mapping, `SessionOptions` or handler. None means the registered
                default handler, or else the profile of `patch` or `ortcfg run`, `ORTCFG_PROFILE`
                or `default`.
            config_dir: The folder that holds your `profile/` folder.
            unknown: Any other keyword is an error that says what to use.

        Raises:
            ProfileError: A setting is wrong, or cannot take effect here.
            OrtError: The runtime cannot load the model.
        """
        if unknown:
            raise _unknown_argument(next(iter(unknown)))
        started = time.perf_counter()
        with holding_off_forks():
            chosen = choose(profile, config_dir, strict=True)
            back_end = NativeBackEnd(model, callers_among(chosen.openers))
            self._session, plan = open_session(chosen, back_end)
        providers = self._native.providers
        self._ortcfg_report = announce(plan.described, providers, started, chosen, "ortcfg")

    @property
    def _native(self) -> NativeSession:
        return self._session.native

    # No parameter is keyword-only, because Python calls such a function by a slower path.
    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
        timeout: float | None = None,
        out: Mapping[str, Any] | None = None,
    ) -> list[Any]:
        """Compute outputs.

        Args:
            output_names: The outputs to return, in this order. None means all of them.
            input_feed: Each input's name and its value.
            run_options: An `ortcfg.RunOptions`, which applies on top of the profile's `run.*` keys.
            timeout: Seconds after which the run is stopped, before its next operator.
            out: Arrays to write outputs into, by name. They are returned in place of new ones.

        Raises:
            InputError: A name, an input or an array in `out` does not fit the model.
            RunTimeoutError: The run was stopped at its timeout. It is also a `TimeoutError`.
            OrtError: The runtime failed, or `run_options.terminate` stopped it.
        """
        if run_options is None and timeout is None:
            return self._session.run(output_names, input_feed, out)
        stoppable = _stoppable_run()(self._session.current, run_options, timeout)
        return stoppable.run(output_names, input_feed, out)

    async def arun(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
        timeout: float | None = None,
        out: Mapping[str, Any] | None = None,
    ) -> list[Any]:
        """Like `run`, in a thread of the loop's default executor. Cancelling it stops the run.

        Args:
            output_names: The outputs to return, in this order. None means all of them.
            input_feed: Each input's name and its value. Leave them unchanged until this returns.
            run_options: An `ortcfg.RunOptions`, which applies on top of the profile's `run.*` keys.
            timeout: Seconds after which the run is stopped. The wait for a thread counts.
            out: Arrays to write outputs into, by name. They are returned in place of new ones.
        """
        stoppable = _stoppable_run()(self._session.current, run_options, timeout)
        return await stoppable.run_in_thread(output_names, input_feed, out)

    def get_inputs(self) -> list[NodeArg]:
        """The name, type and shape of each input."""
        return _copies(self._native.description.inputs)

    def get_outputs(self) -> list[NodeArg]:
        """The name, type and shape of each output."""
        return _copies(self._native.description.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The weights that a run may replace, by giving them as inputs."""
        return _copies(self._native.description.overridable_initializers)

    def get_modelmeta(self) -> ModelMetadata:
        """What the model says about itself."""
        metadata = self._native.description.metadata
        return metadata._replace(custom_metadata_map=dict(metadata.custom_metadata_map))

    def get_providers(self) -> list[str]:
        """The session's execution providers, the preferred one first."""
        return list(self._native.providers)

    def end_profiling(self) -> str:
        """Finish the trace that `session.enable_profiling` began, and return its path."""
        return self._session.current().end_profiling()

    def close(self) -> None:
        """Release the model, once any runs under way have returned. Outputs stay valid."""
        self._session.close()

    def __repr__(self) -> str:
        return short_text(self._ortcfg_report, "ortcfg.Session")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise ArgumentError("A session cannot be pickled. Send its profile, and open it there.")


@cache
def _stoppable_run() -> type[StoppableRun]:
    """Imported at first need: most programs stop no run, and it would add to every start."""
    with holding_off_forks():
        from ortcfg.session.stoppable import StoppableRun
    return StoppableRun


def _unknown_argument(name: str) -> ArgumentError:
    message = f"Session takes no {name}=."
    if name in _OFFICIAL_ARGUMENTS:
        message += " Put it in the profile, or use ortcfg.InferenceSession, which takes it."
    return ArgumentError(message)


def _copies(nodes: list[NodeArg]) -> list[NodeArg]:
    return [NodeArg(node.name, node.type, list(node.shape)) for node in nodes]
