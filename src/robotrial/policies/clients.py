"""The ways to reach a model. A client takes an observation and returns the model's reply."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from robotrial.core.policy import BasePolicy, announce
from robotrial.helpers.errors import InputError, PolicyCallError, describe
from robotrial.policies import loaders

logger = logging.getLogger(__name__)

IDENTITY = ("policy_class", "checkpoint", "model_path", "ll_policy_class", "hl_policy_class")
"""The keys of a policy's metadata that say which model it is."""


class Client(ABC):
    """A connection to a model. A wire format is a subclass, registered under the scheme of its addresses.

    A wire format is built as `Kind(url, timeout_s)`, once to read its metadata and then in each worker. Its constructor
    sets `metadata`, and raises `PolicyUnavailableError` if no server answers. `timeout_s` is the deadline of a call.

    Example:
        class MyClient(Client):
            def __init__(self, url, timeout_s):
                self.session = my_protocol.connect(url, timeout_s)
                self.metadata = {"policy_class": "Mine", "supports_batched_obs": True}

            def infer(self, observation):
                return {"actions": self.session.predict(observation)}
    """

    metadata: dict[str, Any]
    """What the model says about itself, with the keys of `BasePolicy.metadata`.

    Unless `supports_batched_obs` is true, `infer` gets one environment at a time, without a batch axis.
    """
    reconnections: int = 0
    """How often the client has connected again after losing its server, which may then have been another process."""
    repeated_calls: int = 0
    """How often the model may have been asked a second time for one request, by this client or by its server."""

    @classmethod  # noqa: B027
    def check_address(cls, url: str) -> None:
        """Before a run: raise `InputError` for a malformed address or a missing package, without reaching a server."""

    @abstractmethod
    def infer(self, observation: dict[str, Any]) -> dict[str, Any]:
        """Send an observation to the model, and return its reply.

        Raises:
            PolicyCallError: If this call failed. Its trials start again.
            PolicyUnavailableError: If all calls will fail. The run stops.
        """

    def close(self) -> None:  # noqa: B027
        """Release any connection."""


Wrap = Callable[[Client], Client]
"""A function that gets the client which an actor is built with, and returns the client to use in its place."""


class Relay(Client):
    """The base of a client that watches the calls to another client, whose attributes it passes on."""

    def __init__(self, client: Client) -> None:
        self._client = client

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    def close(self) -> None:
        """Close the watched client."""
        self._client.close()


class LocalClient(Client):
    """A client that calls a policy in this process."""

    def __init__(self, policy: BasePolicy) -> None:
        self._policy = policy
        self.metadata = announce(policy)

    def infer(self, observation: dict[str, Any]) -> dict[str, Any]:
        """Call the policy. Whatever it raises is logged, and becomes a `PolicyCallError`."""
        try:
            return self._policy.infer(observation)
        except Exception as error:
            logger.exception("The policy raised")
            raise PolicyCallError(f"The policy raised {describe(error)}") from error


def build_policy(
    name: str, built_in: dict[str, str] | None = None, also: type = BasePolicy, /, **arguments: Any
) -> Any:
    """Build the policy that a name stands for, in this process.

    Args:
        name: A key of `built_in`, an entry point, `PREFIX:REST` for a model loader, or `package.module:Class`.
        built_in: The `package.module:Class` for each short name.
        also: A class whose instances are accepted besides those of `BasePolicy`.
        arguments: The keyword arguments of the policy's class, function or loader.

    Raises:
        InputError: If the name is unknown, if building fails, or if it gives no policy.
    """
    factory = loaders.find_factory(name, built_in)
    try:
        policy = factory(**arguments)
    except Exception as error:
        logger.debug("The policy could not be built", exc_info=True)
        if isinstance(error, InputError):  # It names the mend itself.
            raise
        raise InputError(
            f"Building the policy {name} failed with {describe(error).rstrip('.')}. "
            "Check its constructor, which gets its arguments from --policy-args."
        ) from error

    if not isinstance(policy, BasePolicy | also):
        raise InputError(f"{name} gave a {type(policy).__name__}. Make it a subclass of robotrial.BasePolicy.")
    return policy
