"""Methods of the official API that `Session` leaves to `ortcfg.InferenceSession`."""

from typing import NoReturn

from ortcfg.errors import OfficialOnlyError


class OfficialOnly:
    """An attribute that is missing, with an error that says where to find the feature.

    A `__getattr__` could do the same, but would slow down every attribute of its class.
    """

    def __init__(self, feature: str) -> None:
        self._feature = feature

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> NoReturn:
        raise OfficialOnlyError(
            f"ortcfg.{owner.__name__} has no {self._name}. "
            f"For {self._feature}, use ortcfg.InferenceSession."
        )
