"""What a pool of workers does, and how large it is."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from robotrial.core.task import Task
from robotrial.policies.choice import is_replaced, is_server
from robotrial.policies.loaders import LEROBOT
from robotrial.policies.model.settings import has_users_transform, is_batched
from robotrial.policies.options import BUILT_IN_POLICIES
from robotrial.policies.probes.prober import is_base_policy
from robotrial.policies.toyblocks import MAX_TWO_LEVEL_ENVS, has_high_level, is_exclusive, may_remember_rows
from robotrial.policies.two_level.options import BUILT_IN_HIGH_LEVELS
from robotrial.policies.vla_eval import hello
from robotrial.runner import machine
from robotrial.runner.config import RunConfig
from robotrial.runner.messages import Message, Order
from robotrial.runner.plan import replicas

_ENVS_FOR_UNBATCHED = {"per_slot": 2, "batched": 8}
"""With a server that takes one trial at a time, one trial can wait for it while another is simulated.

A few more keep a batched world from paying the cost of a step for a single slot, should the server be quick.
"""
_GPU_PHYSICS_ENVS = 2048
"""A step of so many worlds takes the card little longer than one of half as many. More would take much memory."""
_GPU_PHYSICS_WORKERS = 6
"""About three keep the card busy while they step. A trial's reset and record take as long again."""
_GPU_PHYSICS_TRIALS_PER_WORKER = 1024
"""A short run gets one worker for every so many trials."""
_EARLY_STOPPING_WAVES = 8
"""A run that may stop early starts its trials in at least this many waves, or a decision would spare none."""


class Pool(Protocol):
    """A run's workers, which are known by number. One that dies can be started again under the same number."""

    size: int
    """How many workers the pool aims at. On a cluster this changes during a run."""
    num_envs: int
    """How many trials each worker plays at once."""
    waiting: set[int]
    """The workers that have reported, and wait for an order."""

    def fill(self) -> None:
        """Start the workers that do not run."""

    def send(self, number: int, order: Order) -> None:
        """Give a worker an order, without waiting for it to be read."""

    def kill(self, number: int, reason: str) -> None:
        """Stop a worker at once. The next message from it is a `Died` with this reason."""

    def receive(self, timeout_s: float = 1) -> Iterator[tuple[int, Message]]:
        """The messages that have arrived, each with its worker's number, after a wait of at most `timeout_s`."""


def serves_model(config: RunConfig) -> bool:
    """Whether the run starts a server for the model that `--policy` names. A cluster's workers could not reach it."""
    is_checkpoint = (config.policy or "").startswith(LEROBOT)
    return is_checkpoint and _is_policy_asked(config) and config.ray_address is None


def is_served(config: RunConfig) -> bool:
    """Whether the workers ask a server for the policy's actions."""
    has_server = config.serve is not None or serves_model(config) or is_server(config.policy or "")
    return has_server and _is_policy_asked(config)


def _is_policy_asked(config: RunConfig) -> bool:
    return not config.replay and not is_replaced(config)


def loads_model(config: RunConfig) -> bool:
    """Whether each worker holds a model of its own, as the policy or as the high level."""
    models = []
    is_built_in_workers = _is_policy_asked(config) and not serves_model(config)
    if is_built_in_workers and config.policy is not None and config.policy not in BUILT_IN_POLICIES:
        models.append(config.policy)
    if config.high_level is not None and config.high_level not in BUILT_IN_HIGH_LEVELS:
        models.append(config.high_level)
    return any(not is_server(model) for model in models)


def overlaps(config: RunConfig, policy: dict[str, Any] | None) -> bool:
    """Whether workers with several trials will simulate while the policy's server, of this metadata, thinks."""
    can_overlap = is_served(config) and not loads_model(config) and not may_remember_rows(policy or {})
    return config.overlap and can_overlap


def asks_alone(task: Task, policy: dict[str, Any]) -> bool:
    """Whether each trial is a group of its own while it overlaps, so that a user's transform may remember it."""
    return task.step_cost == "per_slot" and has_users_transform(task.config, policy)


def choose_size(
    config: RunConfig,
    trials: int,
    policy: dict[str, Any] | None = None,
    high_level: dict[str, Any] | None = None,
    *,
    tasks: Sequence[Task] = (),
) -> tuple[int, int]:
    """Choose the size of a pool, as far as the options leave it open.

    Args:
        config: The run's options.
        trials: How many trials are to run.
        policy: The metadata of the policy's server, if it has been asked.
        high_level: The metadata of the high level's server, if it has been asked.
        tasks: The run's tasks, which say how many trials a worker can hold.

    Returns:
        How many workers there are, and how many environments each has.
    """
    exclusive_servers = [metadata for metadata in (policy, high_level) if metadata and is_exclusive(metadata)]

    num_workers = _wanted_workers(config, trials, has_exclusive_server=bool(exclusive_servers))
    if not config.num_workers and not is_exclusive(high_level or {}):
        num_workers = max(num_workers, len(replicas(config)))
    num_workers = max(1, min(num_workers, trials))

    num_envs = _wanted_envs(config, tasks, policy, num_workers)
    if any(has_high_level(metadata) for metadata in exclusive_servers):
        num_envs = min(num_envs, MAX_TWO_LEVEL_ENVS)

    trials_each = max(1, math.ceil(trials / num_workers))
    num_waves = 1
    if not config.num_envs:  # The waves are made equal, or the last would keep only some of the workers busy.
        num_waves = math.ceil(trials_each / num_envs)
        if config.stop_when_decided:
            num_waves = max(num_waves, _EARLY_STOPPING_WAVES)
    trials_at_once = math.ceil(trials_each / num_waves)
    return num_workers, min(num_envs, trials_at_once)


def _wanted_workers(config: RunConfig, num_trials: int, has_exclusive_server: bool) -> int:
    if config.num_workers:
        return config.num_workers
    if config.gpus:
        return len(config.gpus)
    if has_exclusive_server:  # It takes one client at a time.
        return 1
    if config.server_per_worker or loads_model(config):  # Each worker would load its own copy of a model.
        return 1
    if config.physics == "gpu":
        useful_workers = math.ceil(num_trials / _GPU_PHYSICS_TRIALS_PER_WORKER)
        return min(_GPU_PHYSICS_WORKERS, machine.room_for_workers(), useful_workers)
    return machine.room_for_workers()


def _wanted_envs(config: RunConfig, tasks: Sequence[Task], policy: dict[str, Any] | None, num_workers: int) -> int:
    if config.num_envs:
        return config.num_envs
    if config.physics == "gpu":
        return _GPU_PHYSICS_ENVS
    return min((_useful_envs(config, task, policy, num_workers) for task in tasks), default=Task.max_envs)


def _useful_envs(config: RunConfig, task: Task, policy: dict[str, Any] | None, num_workers: int) -> int:
    """How many trials of a task keep a worker or the policy's server busy, whichever is the slower."""
    if task.config.num_envs:  # The task has filled in a default of its own.
        return task.config.num_envs

    is_per_slot = task.step_cost == "per_slot"
    if not overlaps(config, policy):
        return 1 if is_per_slot else task.max_envs
    if task.step_cost == "fixed" or policy is None:
        return task.max_envs

    is_foreign = not is_base_policy(policy) and hello.KEY not in policy
    is_alone = num_workers == 1 or config.server_per_worker
    if is_foreign and is_per_slot and is_alone:
        return 1  # A server that remembers one trial cannot say so. Its users keep to that with one worker for it.

    takes_batches = is_batched(task.config, policy) and hello.KEY not in policy  # vla-eval has a connection a trial.
    if takes_batches and not asks_alone(task, policy):
        return task.max_envs
    return min(task.max_envs, _ENVS_FOR_UNBATCHED[task.step_cost])
