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
from robotrial.helpers import extras
from robotrial.helpers.hashing import digest
from robotrial.policies.choice import check_policy, is_server
from robotrial.policies.options import BUILT_IN_POLICIES
from robotrial.policies.two_level.choice import NONE, ORACLE, SERVER
from robotrial.rollout.metrics import UserMetrics
from robotrial.runner import machine
from robotrial.runner.config import RunConfig
from robotrial.worlds.registry import open_task

CHECKED_EPISODES = 256
"""How many episodes are read before the run. A later one that cannot be run ends as an error of its trials."""


@dataclass(frozen=True)
class Plan:
    """A run's trials and protocol. A trial's id is its place in the list, which is ordered by episode and seed."""

    config: RunConfig
    """The run's options, with the task's defaults filled in."""
    task: Task
    source: EpisodeSource
    episode_indices: list[int]
    first_episodes: dict[int, Episode]
    """The episodes that were read and checked beforehand, by index."""
    protocol: dict[str, Any]
    notes: list[str]
    """What a reader of the results should know."""

    @property
    def num_trials(self) -> int:
        """How many trials the run has: one for each episode under each policy seed."""
        return len(self.episode_indices) * len(self.config.policy_seed)

    @property
    def name(self) -> str:
        """The run's name in tables and in the name of its folder."""
        if self.config.replay:
            return self.name_with("replay")
        if self.config.serve:
            return self.name_with("served policy")
        return self.name_with(str(self.config.policy))

    def name_with(self, policy: str) -> str:
        """The run's name if its policy is called `policy`, as in "HIGH over LOW on EPISODES".

        One policy that is both levels is named once.
        """
        low_level = ORACLE if self.config.ll_oracle else policy
        high_level = self.config.high_level
        if high_level in (None, SERVER, NONE):
            high_level = policy

        if high_level == low_level:
            return f"{low_level} on {self.source.name}"
        return f"{high_level} over {low_level} on {self.source.name}"

    def key(self, trial_id: int) -> tuple[int, int]:
        """A trial's episode index and policy seed."""
        seeds = sorted(self.config.policy_seed)
        episode_place, seed_place = divmod(trial_id, len(seeds))
        return self.episode_indices[episode_place], seeds[seed_place]

    def job(self, trial_id: int) -> Job:
        """What a worker needs to run a trial. Raises `InputError` if its episode cannot be loaded."""
        episode_index, policy_seed = self.key(trial_id)
        episode = self.first_episodes.get(episode_index)
        if episode is None:
            episode = self.source.load(episode_index)
        return Job(trial_id, episode, policy_seed)


def make_plan(config: RunConfig, fixed_indices: list[int] | None = None) -> Plan:
    """Open the task, choose its episodes, and check all that can be checked without a worker.

    Args:
        config: The run's options.
        fixed_indices: The episodes of a run that has begun. They take the place of `--episode-indices`.

    Raises:
        InputError: For bad input.
    """
    if config.smoke_test:  # Its defaults come before the task's own.
        config = config.with_defaults()
    task = open_task(config)
    config = task.config.with_defaults()
    source = task.source()

    indices = _choose_episodes(config, source, fixed_indices)
    first_episodes = {index: source.load(index) for index in indices[:CHECKED_EPISODES]}

    rules = Rules.of(config, task.control_hz)
    for episode in first_episodes.values():
        rules.step_limit(episode)  # It refuses an episode for which the rules give no time limit.
    _check_policies(config, task)
    UserMetrics(config.metric)  # It refuses a metric that cannot be loaded.
    machine.check_gpus(config.gpus)

    protocol: dict[str, Any] = {
        "episodes": _episodes_protocol(config, source, indices, first_episodes),
        "scoring": rules.protocol(),
        "world": task.protocol(),
    }
    unstated_rules = _unstated_rules(config, task)
    if unstated_rules:
        protocol["options"] = unstated_rules

    notes = task.notes(list(first_episodes.values())) + check_diagnostics(config)
    wants_gpu = bool(config.gpus) or config.physics == "gpu"
    if wants_gpu and not config.ray_address and not machine.gpus():
        notes.append("No GPU was found. Work that was meant for one runs on the CPU, many times slower.")
    return Plan(config, task, source, indices, first_episodes, protocol, notes)


def replicas(config: RunConfig) -> list[str]:
    """The addresses of the servers that `--policy` names. The list is empty for a policy that is not served."""
    if config.policy and is_server(config.policy):
        return split_list(config.policy)
    return []


def check_diagnostics(config: RunConfig) -> list[str]:
    """Refuse diagnostic plots or W&B if their extra is missing. Returns notes for the results."""
    if config.save_diagnostic_plots:
        extras.require("plots")
    if config.wandb:
        extras.require("wandb")

    saves_inputs = config.save_first_batch_data or config.save_diagnostic_plots
    if saves_inputs and config.policy in BUILT_IN_POLICIES:
        return [f"The policy {config.policy} is built in, and nothing is sent to it. There are no inputs to save."]
    return []


def _choose_episodes(config: RunConfig, source: EpisodeSource, fixed_indices: list[int] | None) -> list[int]:
    if config.expected_episodes is not None:
        check_count(source, config.expected_episodes)

    listed = config.episode_indices
    if fixed_indices is not None:
        listed = ",".join(map(str, fixed_indices))
    indices = select(source.indices, listed, config.num_episodes)

    if config.per_object is not None:
        return first_of_each_object(source, indices, config.per_object)
    return indices


def _check_policies(config: RunConfig, task: Task) -> None:
    """Check the policy, or each of its replicas."""
    urls = replicas(config)
    if not urls:
        check_policy(config, task)
    for url in urls:
        check_policy(replace(config, policy=url), task)


def _episodes_protocol(
    config: RunConfig, source: EpisodeSource, indices: list[int], first_episodes: dict[int, Episode]
) -> dict[str, Any]:
    """The part of the protocol that identifies the episodes. The source's fingerprint stands in for unread ones."""
    has_unread_episodes = len(first_episodes) < len(indices)
    fingerprint = source.fingerprint() if has_unread_episodes else None
    episode_hashes = [episode.digest() for episode in first_episodes.values()]
    protocol = {"count": len(indices), "sha256": digest([indices, episode_hashes, fingerprint])}

    if fingerprint is not None or config.replay:  # An episode's hash leaves out its recorded actions.
        content_sha256 = source.content_sha256(indices)
        if content_sha256:
            protocol["content_sha256"] = content_sha256
    if source.hashed_whole:
        protocol["set_sha256"] = source.fingerprint()
    return protocol


def _unstated_rules(config: RunConfig, task: Task) -> dict[str, Any]:
    """The rules of a task of the user's own, which may heed them and leave them out of its protocol.

    The options that the task declares are always listed, as their defaults may change.
    """
    if type(task).__module__.startswith("robotrial."):
        return {}

    scoring_rules = {field.name for field in fields(Rules)}
    values = config.to_json()
    rules = {}
    for name, option in config.declared().items():
        if option.role is not Role.RULES or name in scoring_rules:
            continue
        is_declared_by_task = name not in RunConfig.declared()
        if is_declared_by_task or config.is_given(name):
            rules[name] = values[name]
    return rules
