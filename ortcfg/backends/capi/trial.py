"""A session of ortcfg's own, through the C API."""

from collections.abc import Mapping
from typing import Any

from ortcfg.backends.capi.session import NativeSession
from ortcfg.errors import OrtError
from ortcfg.plan.facts import Facts, Refused
from ortcfg.plan.plan import Plan


class NativeTrial:
    def __init__(self, plan: Plan, facts: Facts) -> None:
        try:
            self._session = NativeSession(plan, facts)
        except Refused as error:
            if error.refusal.subject != "load" or error.refusal.name:
                raise
            raise OrtError(error.refusal.number, error.refusal.reason) from None
        self._run_options = self._session.new_run_options(())
        self.description = self._session.description

    def run(self, feed: Mapping[str, Any]) -> list[Any]:
        return self._session.runner.run(None, feed, None, self._run_options.address)

    def stop(self) -> None:
        self._run_options.terminate()

    def close(self) -> None:
        self._session.close()
