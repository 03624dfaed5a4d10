"""What a run will do: its list of trials and its protocol. Bad input is refused here, before any work."""

from dataclasses import dataclass, fields, replace
from typing import Any

from robotrial.config.options import Role
from robotrial.config.text import split_list
from robotrial.core.episode import Episode, EpisodeSource
from robotrial.core.rules import Rules
from robotrial.core.selection import check_count, first_of_each_object, select
from robotrial.core.task import Task
from robotrial.core.trial import Job
from robotrial.helpers.hashing import digest
from robotrial.policies.choice import check_policy, is_server
from robotrial.policies.two_level.choice import NONE, ORACLE, SERVER
from robotrial.rollout.metrics import UserMetrics
from robotrial.runner import machine
from robotrial.runner.config import RunConfig
from robotrial.workflows.diagnostics import check_diagnostics
from robotrial.worlds.registry import open_task

CHECKED_EPISODES = 256
"""These are read before the run. A later one that cannot be run ends as an error of its trials."""


@dataclass(frozen=True)
class Plan:
    config: RunConfig
    task: Task
    source: EpisodeSource
    episode_indices: list[int]
    first_episodes: dict[int, Episode]
    protocol: dict[str, Any]
    notes: list[str]

    @property
    def num_trials(self) -> int:
        return len(self.episode_indices) * len(self.config.policy_seed)

    @property
    def name(self) -> str:
        if self.config.replay:
            return self.name_with("replay")
        return self.name_with("served policy" if self.config.serve else str(self.config.policy))

    def name_with(self, policy: str) -> str:
        """As in "HIGH over LOW on EPISODES". One policy that is both levels is named once."""
        high = policy if self.config.high_level in (None, SERVER, NONE) else self.config.high_level
        low = ORACLE if self.config.ll_oracle else policy
        return f"{low if high == low else f'{high} over {low}'} on {self.source.name}"

    def key(self, trial_id: int) -> tuple[int, int]:
        """A trial's episode index and policy seed."""
        episode, seed = divmod(trial_id, len(self.config.policy_seed))
        return self.episode_indices[episode], sorted(self.config.policy_seed)[seed]

    def job(self, trial_id: int) -> Job:
        index, seed = self.key(trial_id)
        return Job(trial_id, self.first_episodes.get(index) or self.source.load(index), seed)


def replicas(config: RunConfig) -> list[str]:
    """The addresses of the servers that `--policy` names."""
    return split_list(config.policy) if config.policy and is_server(config.policy) else []


def make_plan(config: RunConfig, fixed_indices: list[int] | None = None) -> Plan:
    """`fixed_indices` are the episodes of a run that has begun."""
    task = open_task(config.with_defaults() if config.smoke_test else config)
    config, source = task.config.with_defaults(), task.source()
    if config.expected_episodes is not None:
        check_count(source, config.expected_episodes)
    listed = config.episode_indices if fixed_indices is None else ",".join(map(str, fixed_indices))
    indices = select(source.indices, listed, config.num_episodes)
    if config.per_object is not None:
        indices = first_of_each_object(source, indices, config.per_object)
    first = {index: source.load(index) for index in indices[:CHECKED_EPISODES]}
    rules = Rules.of(config, task.control_hz)
    for episode in first.values():
        rules.step_limit(episode)
    for single in [replace(config, policy=url) for url in replicas(config)] or [config]:
        check_policy(single, task)
    UserMetrics(config.metric)
    machine.check_gpus(config.gpus)

    rest = source.fingerprint() if len(first) < len(indices) else None
    content = digest([indices, [episode.digest() for episode in first.values()], rest])
    protocol: dict[str, Any] = {
        "episodes": {"count": len(indices), "sha256": content},
        "scoring": rules.protocol(),
        "world": task.protocol(),
    }
    has_unhashed_parts = rest is not None or config.replay  # An episode's hash leaves out its recorded actions.
    if has_unhashed_parts and (content_sha256 := source.content_sha256(indices)):
        protocol["episodes"]["content_sha256"] = content_sha256
    if options := _unstated_rules(config, task):
        protocol["options"] = options
    if source.hashed_whole:
        protocol["episodes"]["set_sha256"] = source.fingerprint()
    notes = task.notes(list(first.values())) + check_diagnostics(config)
    if (config.gpus or config.physics == "gpu") and not (config.ray_address or machine.gpus()):
        notes.append("No GPU was found. Work that was meant for one runs on the CPU, many times slower.")
    return Plan(config, task, source, indices, first, protocol, notes)


def _unstated_rules(config: RunConfig, task: Task) -> dict[str, Any]:
    """The rules of a task of the user's own, which may heed them and leave them out of its protocol.

    The options that the task declares are always listed, as their defaults may change.
    """
    if type(task).__module__.startswith("robotrial."):
        return {}
    of_scoring = {item.name for item in fields(Rules)}
    values = config.to_json()
    return {
        name: values[name]
        for name, declared in config.declared().items()
        if declared.role is Role.RULES
        and name not in of_scoring
        and (config.is_given(name) or name not in RunConfig.declared())
    }
