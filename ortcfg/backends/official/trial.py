"""A session of ortcfg's own, through the official API."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ortcfg.backends.official import history, private
from ortcfg.backends.official.options import run_options
from ortcfg.backends.official.private import OpenArguments
from ortcfg.errors import OrtError
from ortcfg.plan.facts import Facts
from ortcfg.plan.plan import Plan
from ortcfg.support.guest import raise_if_the_programs

_GENERAL_FAILURE = 1  # ORT_FAIL, for an official error, which carries no code


class OfficialTrial:
    def __init__(
        self, plan: Plan, facts: Facts, options: Any, arguments: OpenArguments, theirs: Any
    ) -> None:
        """`theirs` are the program's own options, with which it may cancel the load."""
        self._options, self._theirs = options, theirs
        self._run_options = run_options(plan.run_steps)
        with self._as_ort_error():
            model = facts.model_path or facts.model_bytes or b""
            self._native = private.new_native(model, options, arguments)
        self.description = private.describe_native(self._native)

    def run(self, feed: Mapping[str, Any]) -> list[Any]:
        with self._as_ort_error():
            names = [output.name for output in self.description.outputs]
            return list(self._native.run(names, feed, self._run_options))

    def stop(self) -> None:
        self._run_options.terminate = True

    def close(self) -> None:
        self._native = None

    @contextmanager
    def _as_ort_error(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # The official API's errors share no narrower base.
            raise_if_the_programs(error)
            if self._theirs is not None and history.is_cancelled(self._theirs):
                raise  # This is no fault of the model's, so the cache must not remember it.
            raise OrtError(_GENERAL_FAILURE, str(error)) from None
