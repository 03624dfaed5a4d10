"""From the value of `--policy` to the actor that a worker runs."""

from typing import Any

from robotrial.core.actor import Actor
from robotrial.core.levels import LowLevel
from robotrial.core.task import Task
from robotrial.helpers import plugins
from robotrial.helpers.errors import InputError
from robotrial.policies.baselines import RandomActor, ZeroActor
from robotrial.policies.clients import LocalClient, Wrap, build_policy
from robotrial.policies.connecting import check_address
from robotrial.policies.connecting import connect as connect
from robotrial.policies.connecting import is_server as is_server
from robotrial.policies.model import ModelActor
from robotrial.policies.toyblocks import has_high_level, is_maniflow
from robotrial.policies.transforms import BUILT_IN as BUILT_IN_TRANSFORMS
from robotrial.policies.two_level import choice as two_level
from robotrial.policies.two_level.options import HighLevelOptions

BUILT_IN = ("oracle", "zero", "random")


def check_policy(config: HighLevelOptions, task: Task) -> None:
    """Refuse what is wrong with the policy's flags, without loading a model or reaching a server."""
    if config.replay:
        return
    if config.obs_transform is not None:
        plugins.load("transform", config.obs_transform, BUILT_IN_TRANSFORMS)
    two_level.check_high_level(config, task)
    policy = config.policy
    if policy is None:
        if config.serve is None:
            raise InputError(
                "Name a --policy (oracle, zero, random, ws://HOST:PORT, gr00t://HOST:PORT, package.module:Class) "
                "or --serve. For a dataset's own actions, use --replay."
            )
    elif is_server(policy):
        check_address(policy.replace("{port}", "1") if config.serve else policy)
    elif config.serve is not None:
        raise InputError(f"--serve starts the policy to evaluate. Leave out --policy {policy}.")
    elif policy in BUILT_IN:
        if policy != "oracle" or config.high_level in (None, *two_level.BUILT_IN):
            make_actor(policy, config, task)
    else:
        plugins.locate("policy", policy, dict.fromkeys(BUILT_IN, ""))


def is_replaced(config: HighLevelOptions) -> bool:
    """Whether both levels come from elsewhere, so that `--policy` is never asked."""
    return config.ll_oracle and config.high_level not in (None, two_level.SERVER)


def greet(config: HighLevelOptions, url: str | None = None) -> dict[str, Any]:
    """The metadata of a server. Unset: of the one that `--policy` names."""
    client = connect(url or str(config.policy), config.policy_timeout_s)
    client.close()
    return client.metadata


def make_actor(
    policy: str, config: HighLevelOptions, task: Task, wrap: Wrap | None = None, wrap_high: Wrap | None = None
) -> Actor:
    """The policy's client passes through `wrap`, and that of a separate high level through `wrap_high`."""
    if config.replay:
        return task.make_replayer()
    if policy == "oracle" and not task.has_levels:
        return task.make_oracle()
    if policy == "oracle" or is_replaced(config):
        return two_level.over_scripted(task.make_low_oracle(), config, task, wrap=wrap_high)
    if policy in BUILT_IN:
        if config.high_level not in (None, two_level.NONE) or config.ll_oracle:
            raise InputError(f"The policy {policy} takes no commands and gives none. Name another --policy.")
        two_level.refuse_without_high_level(config)
        return (ZeroActor if policy == "zero" else RandomActor)(config.control_mode)
    if is_server(policy):
        client = connect(policy, config.policy_timeout_s)
    elif isinstance(built := build_policy(policy, None, LowLevel), LowLevel):
        return two_level.over_scripted(
            task.make_low_oracle() if config.ll_oracle else built, config, task, wrap=wrap_high
        )
    else:
        client = LocalClient(built)
    client = wrap(client) if wrap else client
    if config.ll_oracle:
        return two_level.over_scripted(task.make_low_oracle(), config, task, client, wrap_high)
    if two_level.high_level_of(config, client.metadata) != two_level.NONE:
        return two_level.over_model(client, config, task, wrap_high)
    if has_high_level(client.metadata) and is_maniflow(client.metadata):
        raise InputError("This server always follows commands. Use --high-level server or --high-level oracle.")
    two_level.refuse_without_high_level(config)
    return ModelActor(client, config, task)
