"""What a vla-eval server declares in its `hello`."""

from collections.abc import Mapping
from typing import Any

import msgspec

from robotrial.helpers.errors import InputError

RAW = "raw"
"""The format of a component whose convention the server does not state."""
_IMAGE_FORMAT = "rgb_hwc_uint8"

KEY = "vla_eval"
"""The key under which the client's metadata holds the `hello`."""


class Component(msgspec.Struct, frozen=True):
    """One part of an action or an observation."""

    format: str = RAW
    dims: int = 0
    """How many numbers it has, or 0 if that is not stated."""


class Hello(msgspec.Struct, frozen=True):
    """What a server says about its model. It names no checkpoint."""

    model_server: str = ""
    """The name of the server's class."""
    observation_params: dict[str, Any] = {}
    """The arguments that it wants the benchmark to be built with."""
    action_spec: dict[str, Component] = {}
    observation_spec: dict[str, Component] = {}

    @classmethod
    def of(cls, metadata: Mapping[str, Any]) -> "Hello":
        """The `hello` in a client's metadata. That of another kind of policy gives an empty one."""
        try:
            return msgspec.convert(metadata.get(KEY, {}), cls)
        except msgspec.ValidationError as error:
            raise InputError(f"The server's hello cannot be read: {error}. Mend what the server declares.") from error

    @property
    def cameras(self) -> list[str]:
        """The names under which the server declares images."""
        return [name for name, component in self.observation_spec.items() if component.format == _IMAGE_FORMAT]

    def asks(self, parameter: str) -> bool:
        """Whether the server turns a switch of the benchmark on."""
        return bool(self.observation_params.get(parameter))
