"""A plan's steps, applied to native session and run options."""

from collections.abc import Iterable

from ortcfg.backends.capi.environment import environment_for
from ortcfg.backends.capi.library import Pointer, address, runtime
from ortcfg.backends.capi.providers import append_providers
from ortcfg.errors import OrtError
from ortcfg.plan.facts import Refusal, Refused
from ortcfg.plan.plan import Plan, Step


class NativeOptions:
    """An `OrtSessionOptions` and an `OrtRunOptions`."""

    def __init__(self, plan: Plan) -> None:
        # Without an environment there is no logger, and a setter that warns aborts the process.
        self.environment = environment_for(plan.environment)
        self.session = runtime().own("CreateSessionOptions")
        self.run = NativeRunOptions(plan.run_steps)
        _take_steps(self.session, plan.steps)
        self.providers = append_providers(self.session, self.environment, plan)


class NativeRunOptions:
    """An `OrtRunOptions`."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self._handle = runtime().own("CreateRunOptions")
        self.address = address(self._handle)
        _take_steps(self._handle, steps)

    def terminate(self) -> None:
        """Stop every run that has these options, at its next operator. Any thread may call it."""
        runtime().call("RunOptionsSetTerminate", self._handle)


def _take_steps(options: Pointer, steps: Iterable[Step]) -> None:
    for key, function, arguments in steps:
        try:
            runtime().call(function, options, *arguments)
        except OrtError as error:
            raise Refused(Refusal("key", f"ORT refused it: {error}", str(key))) from None
