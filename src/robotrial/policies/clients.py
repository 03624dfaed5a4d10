"""The ways to reach a model. A client takes an observation and returns the model's reply."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from robotrial.core.policy import BasePolicy, announce
from robotrial.helpers import plugins
from robotrial.helpers.errors import InputError, PolicyCallError, describe

logger = logging.getLogger(__name__)

IDENTITY = ("policy_class", "checkpoint", "model_path", "ll_policy_class", "hl_policy_class")
"""The keys of a policy's metadata that say which model it is."""


class Client(ABC):
    metadata: dict[str, Any]
    reconnections: int = 0
    """How often it has connected again after losing its server, which may then have been another process."""
    repeated_calls: int = 0
    """How often the model may have been asked a second time for one request, by this client or by its server."""

    @abstractmethod
    def infer(self, observation: dict[str, Any]) -> dict[str, Any]:
        """Raises `PolicyCallError` if this call failed, and `PolicyUnavailableError` if all will."""

    def close(self) -> None:  # noqa: B027
        """Release any connection."""


Wrap = Callable[[Client], Client]
"""Gets a client that an actor is built with, and returns the one to use."""


class Relay(Client):
    """The base of a client that watches the calls to another."""

    def __init__(self, client: Client) -> None:
        self._client = client

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    def close(self) -> None:
        self._client.close()


class LocalClient(Client):
    """Calls a policy in this process."""

    def __init__(self, policy: BasePolicy) -> None:
        self._policy = policy
        self.metadata = announce(policy)

    def infer(self, observation: dict[str, Any]) -> dict[str, Any]:
        try:
            return self._policy.infer(observation)
        except Exception as error:
            logger.exception("The policy raised")
            raise PolicyCallError(f"The policy raised {describe(error)}") from error


def build_policy(
    name: str, built_in: dict[str, str] | None = None, also: type = BasePolicy, /, **arguments: Any
) -> Any:
    """Call the class or function that `name` stands for. It must give a `BasePolicy`, or an instance of `also`."""
    factory = plugins.load("policy", name, built_in)
    try:
        policy = factory(**arguments)
    except Exception as error:
        logger.debug("The policy could not be built", exc_info=True)
        raise InputError(
            f"Building the policy {name} failed with {describe(error).rstrip('.')}. "
            "Check its constructor, which gets arguments only from robotrial serve --policy-args."
        ) from error
    if not isinstance(policy, BasePolicy | also):
        raise InputError(f"{name} gave a {type(policy).__name__}. Make it a subclass of robotrial.BasePolicy.")
    return policy
