"""The tasks that a worker has opened. Each has an actor of its own, and all actors share one model."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from robotrial.core.actor import Actor
from robotrial.core.levels import LowLevel
from robotrial.core.task import Task
from robotrial.policies.choice import make_actor
from robotrial.policies.clients import Client, Wrap
from robotrial.runner.config import RunConfig
from robotrial.worlds.registry import open_task


@dataclass(eq=False)
class OpenTask:
    """A task, with the options of its trials."""

    config: RunConfig
    actor: Actor | None = None
    """It is built when the task is first played, as a worker that only draws videos needs none."""

    @cached_property
    def task(self) -> Task:
        """The task that the options name."""
        return open_task(self.config)


class WorkerTasks:
    """Opens each task of a run when its first order comes, and keeps it.

    Args:
        config: The run's options.
        wrap: Applied to the policy's client.
        wrap_high: Applied to the client of a separate high level.
    """

    def __init__(self, config: RunConfig, wrap: Wrap, wrap_high: Wrap) -> None:
        self._config = config
        self._wraps = (wrap, wrap_high)
        self._opened: dict[frozenset[tuple[str, Any]], OpenTask] = {}
        self._models: dict[str, Client | LowLevel] = {}

    def get(self, task_options: Mapping[str, Any]) -> OpenTask:
        """The task of the jobs with these `task_options`."""
        key = frozenset((name, repr(value)) for name, value in task_options.items())
        if key not in self._opened:
            config = self._config.updated(task_options) if task_options else self._config
            self._opened[key] = OpenTask(config)
        return self._opened[key]

    def actor_of(self, opened: OpenTask) -> Actor:
        """A task's actor. The first one loads the policy, or connects to it."""
        if opened.actor is None:
            config = opened.config
            opened.actor = make_actor(str(config.policy), config, opened.task, *self._wraps, self._models)
        return opened.actor

    def close(self) -> None:
        """Close the connections to the policy."""
        for opened in self._opened.values():
            if opened.actor is not None:
                opened.actor.close()
