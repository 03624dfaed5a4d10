"""Choosing the actor that a worker runs, from `--policy` and the flags beside it."""

from typing import Any

from robotrial.config.text import flag
from robotrial.core.actor import Actor
from robotrial.core.capabilities import HasLevels, HasOracle, ReplaysActions, oracle_has_levels
from robotrial.core.levels import LowLevel
from robotrial.core.task import Task
from robotrial.helpers import plugins
from robotrial.helpers.errors import InputError
from robotrial.policies import loaders, transforms
from robotrial.policies.baselines import RandomActor, ZeroActor
from robotrial.policies.clients import Client, LocalClient, Wrap, build_policy
from robotrial.policies.connecting import check_address, connect, is_server
from robotrial.policies.model.actor import ModelActor
from robotrial.policies.options import BUILT_IN_POLICIES
from robotrial.policies.padding import padded
from robotrial.policies.toyblocks import has_high_level, is_maniflow
from robotrial.policies.two_level import choice as two_level
from robotrial.policies.two_level.options import BUILT_IN_HIGH_LEVELS, NONE, ORACLE, SERVER, HighLevelOptions
from robotrial.policies.vla_eval import hello as vla_eval_hello

_BASELINES = {"zero": ZeroActor, "random": RandomActor}


def check_policy(config: HighLevelOptions, task: Task) -> None:
    """Raise `InputError` for what is wrong with the policy's flags, without loading a model or reaching a server."""
    if config.replay:
        return
    if config.obs_transform is not None:
        plugins.load("transform", config.obs_transform, transforms.BUILT_IN)
    two_level.check_high_level(config, task)

    policy = config.policy
    _check_model_options(config)
    if policy is None:
        if config.serve is None:
            raise InputError(
                "Name a --policy (oracle, zero, random, lerobot:PATH, ws://HOST:PORT, package.module:Class) "
                "or --serve. For a dataset's own actions, use --replay."
            )
    elif is_server(policy):
        if config.serve:
            policy = policy.replace("{port}", "1")  # The real port is chosen when the server starts.
        check_address(policy)
    elif config.serve is not None:
        raise InputError(f"--serve starts the policy to evaluate. Leave out --policy {policy}.")
    elif policy in BUILT_IN_POLICIES:
        needs_model = policy == ORACLE and config.high_level not in (None, *BUILT_IN_HIGH_LEVELS)
        if not needs_model:
            make_actor(policy, config, task)
    else:
        loaders.check_name(policy, BUILT_IN_POLICIES)


def _check_model_options(config: HighLevelOptions) -> None:
    """Refuse the options for building a model where the run builds none. They would be recorded without effect."""
    for name in ("policy_args", "pad_batches"):
        if not config.is_given(name):
            continue
        if config.policy in BUILT_IN_POLICIES:
            raise InputError(f"The policy {config.policy} has no model. Leave out {flag(name)}.")
        if config.serve is not None or is_server(config.policy or ""):
            raise InputError(f"{flag(name)} cannot reach a server. Give it to robotrial serve.")


def is_replaced(config: HighLevelOptions) -> bool:
    """Whether both levels come from elsewhere, so that `--policy` is never asked."""
    return config.ll_oracle and config.high_level not in (None, SERVER)


def fetch_metadata(config: HighLevelOptions, url: str | None = None) -> dict[str, Any]:
    """Fetch the metadata of the server at `url`, or else of the server that `--policy` names."""
    client = connect(url or str(config.policy), config.policy_timeout_s)
    client.close()
    return client.metadata


def make_actor(
    policy: str,
    config: HighLevelOptions,
    task: Task,
    wrap: Wrap | None = None,
    wrap_high: Wrap | None = None,
    models: dict[str, Client | LowLevel] | None = None,
) -> Actor:
    """Build the actor for a policy. This loads its model or connects to its server.

    Args:
        policy: A built-in's name, a server's address or the name of a model.
        config: The run's options.
        task: The task, which supplies the oracles and the recorded actions.
        wrap: Applied to the policy's client.
        wrap_high: Applied to the client of a separate high level.
        models: What earlier calls have loaded or connected to, by `policy`. It is used again, and added to.
    """
    if config.replay:
        return ReplaysActions.of(task).make_replayer()

    if policy == ORACLE and not oracle_has_levels(task):
        return HasOracle.of(task).make_oracle()
    if policy == ORACLE or is_replaced(config):
        return two_level.over_scripted(_low_oracle(task), config, task, wrap=wrap_high)
    if policy in _BASELINES:
        return _baseline_actor(policy, config)

    if models is None:
        models = {}
    if policy not in models:
        models[policy] = _open_model(policy, config, wrap)

    model = models[policy]
    if isinstance(model, LowLevel):
        low = _low_oracle(task) if config.ll_oracle else model
        return two_level.over_scripted(low, config, task, wrap=wrap_high)
    return _client_actor(model, config, task, wrap_high)


def _open_model(policy: str, config: HighLevelOptions, wrap: Wrap | None) -> Client | LowLevel:
    """Connect to a policy's server, or build it in this process."""
    if is_server(policy):
        client = connect(policy, config.policy_timeout_s)
    else:
        built = build_policy(policy, None, LowLevel, **config.policy_arguments)
        if isinstance(built, LowLevel):
            return built
        client = LocalClient(padded(built, config.pad_batches))

    if wrap is None:
        return client
    return wrap(client)


def _low_oracle(task: Task) -> LowLevel:
    return HasLevels.of(task).make_low_oracle()


def _baseline_actor(policy: str, config: HighLevelOptions) -> Actor:
    if config.high_level not in (None, NONE) or config.ll_oracle:
        raise InputError(f"The policy {policy} takes no commands and gives none. Name another --policy.")
    two_level.refuse_without_high_level(config)
    return _BASELINES[policy](config.control_mode)


def _client_actor(client: Client, config: HighLevelOptions, task: Task, wrap_high: Wrap | None) -> Actor:
    """The actor that uses a model as a high level, as a low level or as the whole policy."""
    if config.ll_oracle:
        return two_level.over_scripted(_low_oracle(task), config, task, client, wrap_high)
    if two_level.high_level_of(config, client.metadata) != NONE:
        return two_level.over_model(client, config, task, wrap_high)

    if has_high_level(client.metadata) and is_maniflow(client.metadata):
        raise InputError("This server always follows commands. Use --high-level server or --high-level oracle.")
    two_level.refuse_without_high_level(config)
    if vla_eval_hello.KEY in client.metadata:
        from robotrial.policies.vla_eval.actor import VlaEvalActor  # It imports SciPy.

        return VlaEvalActor(client, config, task)
    return ModelActor(client, config, task)
