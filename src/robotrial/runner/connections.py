"""A worker's connections to the servers of its policy, and how many calls may be on them at once."""

from collections import Counter
from queue import SimpleQueue
from typing import Any

import numpy as np

from robotrial.core.policy import TRIAL_ID
from robotrial.core.task import Task
from robotrial.policies.clients import Client, LocalClient, Relay
from robotrial.policies.connecting import connect
from robotrial.policies.model.actor import ModelActor
from robotrial.policies.probes.prober import is_base_policy
from robotrial.policies.toyblocks import is_stateful, may_remember_rows
from robotrial.rollout.grouping import Grouping
from robotrial.runner.config import RunConfig
from robotrial.runner.pool import asks_alone, is_served

_CALLS_AT_ONCE = {"per_slot": 4, "batched": 2, "fixed": 0}
"""By the cost of a world's step. Smaller groups hide a longer wait, but each pays what a step costs only once."""


class Connections:
    """Keeps the clients of all levels of a worker's policy.

    Args:
        config: The run's options.
        num_envs: How many trials the worker plays at once.

    Attributes:
        repeated_calls: For each trial, how many calls about it may have reached a model twice.
    """

    def __init__(self, config: RunConfig, num_envs: int) -> None:
        self.repeated_calls: Counter[int] = Counter()
        self._config = config
        self._num_envs = num_envs
        self._servers: list[Client] = []
        self._must_take_turns = not config.overlap or num_envs == 1
        self._pool: _ClientPool | None = None
        self._num_threads = 1

    @property
    def has_servers(self) -> bool:
        """Whether any level is asked over a connection."""
        return bool(self._servers)

    @property
    def has_reconnected(self) -> bool:
        """Whether a server may have been replaced since the worker first reached it."""
        return any(client.reconnections for client in self._servers)

    def add(self, client: Client) -> Client:
        """Keep a level's client. Returns the client to call in its place."""
        if isinstance(client, LocalClient):  # It may share random generators, a GPU or OpenGL with the world.
            self._must_take_turns = True
            return client

        if may_remember_rows(client.metadata):
            self._must_take_turns = True
        self._pool = _ClientPool(self._counted(client))
        return self._pool

    def open_further(self, task: Task) -> None:
        """Connect once for each group of trials, if of all the levels only the policy has a server."""
        if self._must_take_turns or self._pool is None or len(self._servers) > 1:
            return
        if not is_served(self._config) or not _takes_parallel_calls(self._pool.metadata):
            return
        while self._num_threads < min(_CALLS_AT_ONCE[task.step_cost], self._num_envs):
            self._pool.add(self._counted(connect(str(self._config.policy), self._config.policy_timeout_s)))
            self._num_threads += 1

    def grouping(self, task: Task, model: ModelActor | None) -> Grouping | None:
        """How this task's trials form groups. `None` if its world and the policy take turns."""
        calls_at_once = min(self._num_threads, _CALLS_AT_ONCE[task.step_cost])
        if self._must_take_turns or not self._servers or calls_at_once == 0:
            return None

        if model is not None and asks_alone(task, model.metadata):
            return Grouping(self._num_envs, may_join=False, calls_at_once=calls_at_once)

        may_remember = model is not None and model.has_users_transform  # By row, so its groups stay as they are.
        gains_from_batches = model is None or model.is_batched
        may_join = gains_from_batches and not may_remember
        return Grouping(max(2, calls_at_once), may_join, calls_at_once)

    def _counted(self, client: Client) -> Client:
        self._servers.append(client)
        return _RepeatCounter(client, self.repeated_calls)


def _takes_parallel_calls(metadata: dict[str, Any]) -> bool:
    """Whether a worker may open further connections to a server.

    A foreign server may take only one. And a stateful server's restart must show at the very next call.
    """
    return is_base_policy(metadata) and not is_stateful(metadata)


class _RepeatCounter(Relay):
    """A client that counts its repeated calls for the trials that they were about."""

    def __init__(self, client: Client, by_trial: Counter[int]) -> None:
        super().__init__(client)
        self._by_trial = by_trial

    def infer(self, observation: dict[str, Any]) -> dict[str, Any]:
        trial_ids = np.atleast_1d(observation[TRIAL_ID]).tolist()
        repeated_before = self._client.repeated_calls
        reply = self._client.infer(observation)
        if self._client.repeated_calls > repeated_before:
            self._by_trial.update(trial_ids)
        return reply


class _ClientPool(Relay):
    """Clients of one server. Each call takes the one that has been idle the longest, and has it to itself."""

    def __init__(self, first: Client) -> None:
        super().__init__(first)
        self._clients: list[Client] = []
        self._idle: SimpleQueue[Client] = SimpleQueue()
        self.add(first)

    def add(self, client: Client) -> None:
        self._clients.append(client)
        self._idle.put(client)

    def infer(self, observation: dict[str, Any]) -> dict[str, Any]:
        client = self._idle.get()
        try:
            return client.infer(observation)
        finally:
            self._idle.put(client)

    def close(self) -> None:
        for client in self._clients:
            client.close()
