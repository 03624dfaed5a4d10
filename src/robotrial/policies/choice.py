"""From the value of `--policy` to the actor that a worker runs."""

from collections.abc import Callable
from typing import Any

from robotrial import extras, plugins
from robotrial.config import RunConfig
from robotrial.errors import InputError
from robotrial.policies.actor import Actor
from robotrial.policies.baselines import RandomActor, ZeroActor
from robotrial.policies.clients import Client, LocalClient, build_policy
from robotrial.policies.gr00t.address import endpoint_of, is_gr00t
from robotrial.policies.model import ModelActor
from robotrial.policies.transforms import BUILT_IN as BUILT_IN_TRANSFORMS
from robotrial.policies.websocket import WebSocketClient, check_url
from robotrial.worlds.base import Task

BUILT_IN = ("oracle", "zero", "random")


def is_server(policy: str) -> bool:
    return "://" in policy


def check_policy(config: RunConfig, task: Task) -> None:
    """Refuse what is wrong with the policy's flags, without loading a model or reaching a server."""
    if config.obs_transform is not None:
        plugins.load("transform", config.obs_transform, BUILT_IN_TRANSFORMS)
    policy = config.policy
    if policy is None:
        if config.serve is None:
            raise InputError(
                "Name a --policy (oracle, zero, random, ws://HOST:PORT, gr00t://HOST:PORT, package.module:Class) "
                "or --serve."
            )
    elif is_server(policy):
        _check_address(policy.replace("{port}", "1") if config.serve else policy)
    elif config.serve is not None:
        raise InputError(f"--serve starts the policy to evaluate. Leave out --policy {policy}.")
    elif policy in BUILT_IN:
        make_actor(policy, config, task)
    else:
        plugins.locate("policy", policy, dict.fromkeys(BUILT_IN, ""))


def _check_address(url: str) -> None:
    if is_gr00t(url):
        endpoint_of(url)
        extras.require("gr00t")
    else:
        check_url(url)


def connect(url: str, timeout_s: float) -> Client:
    """The client for a server of either protocol."""
    _check_address(url)
    if not is_gr00t(url):
        return WebSocketClient(url, timeout_s)
    from robotrial.policies.gr00t.client import Gr00tClient

    return Gr00tClient(url, timeout_s)


def greet(config: RunConfig) -> dict[str, Any]:
    """The metadata of the server that `--policy` names."""
    client = connect(str(config.policy), config.policy_timeout_s)
    client.close()
    return client.metadata


def make_actor(policy: str, config: RunConfig, task: Task, wrap: Callable[[Client], Client] | None = None) -> Actor:
    if policy == "oracle":
        return task.make_oracle()
    if policy in BUILT_IN:
        return (ZeroActor if policy == "zero" else RandomActor)(config.control_mode)
    client = connect(policy, config.policy_timeout_s) if is_server(policy) else LocalClient(build_policy(policy))
    return ModelActor(wrap(client) if wrap else client, config)
