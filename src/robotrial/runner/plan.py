"""What a run will do: its list of trials and its protocol. Bad input is refused here, before any work."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from robotrial.config.text import split_list
from robotrial.core.episode import Episode, EpisodeSource
from robotrial.core.selection import check_count, first_of_each_object, first_of_each_task, select
from robotrial.core.task import Task
from robotrial.core.trial import Job
from robotrial.core.variation import Setting
from robotrial.helpers import extras
from robotrial.policies.choice import check_policy, is_server
from robotrial.policies.options import BUILT_IN_POLICIES
from robotrial.policies.two_level.choice import NONE, ORACLE, SERVER
from robotrial.results.variations import describe_variation
from robotrial.rollout.metrics import UserMetrics
from robotrial.runner import machine
from robotrial.runner.benchmarks.joined import own_indices, split_index
from robotrial.runner.benchmarks.lineup import Lineup, open_lineup, refuse_shared_episodes
from robotrial.runner.config import RunConfig
from robotrial.runner.duplicates import settle_duplicates
from robotrial.runner.idle_options import idle_in_mode, idle_in_world
from robotrial.runner.parts import OpenPart, Part

CHECKED_EPISODES = 256
"""How many episodes of a task are read before the run. A later one that cannot be run ends as an error."""


@dataclass(frozen=True)
class Plan:
    """A run's trials and protocol. A trial's id is its place in the list, which is ordered by episode and seed."""

    config: RunConfig
    """The run's options, with the task's defaults filled in unless it runs a benchmark or a mix."""
    task: Task
    """The run's task, or the first of its tasks."""
    source: EpisodeSource
    episode_indices: list[int]
    first_episodes: dict[int, Episode]
    """The episodes that were read and checked beforehand, by index."""
    protocol: dict[str, Any]
    notes: list[str]
    """What a reader of the results should know."""
    parts: tuple[Part, ...] = ()
    """The tasks of a benchmark or a mix, which take turns in the episodes' indices. Empty for a plain task."""
    vary: tuple[Setting, ...] = ()
    """How the episodes of a plain task are varied. Each part has its own."""
    warnings: tuple[str, ...] = ()
    """Those of the notes that are about options which do not do what they seem to. A run begins by showing them."""

    @property
    def num_trials(self) -> int:
        """How many trials the run has: one for each episode under each policy seed."""
        return len(self.episode_indices) * len(self.config.policy_seed)

    @property
    def trial_ids(self) -> Iterable[int]:
        """The ids of the trials that are to be played."""
        return range(self.num_trials)

    @property
    def tasks(self) -> list[Task]:
        """All tasks of the run."""
        return [part.task for part in self.parts] or [self.task]

    @property
    def name(self) -> str:
        """The run's name in tables and in the name of its folder."""
        return self.name_with(name_of_policy(self.config))

    def name_with(self, policy: str) -> str:
        """The run's name if its policy is called `policy`, as in "HIGH over LOW on EPISODES".

        One policy that is both levels is named once.
        """
        low_level = ORACLE if self.config.ll_oracle else policy
        high_level = self.config.high_level
        if high_level in (None, SERVER, NONE):
            high_level = policy

        episodes = self.source.name
        variation = describe_variation(self.protocol)
        if variation is not None:
            episodes += f" with {variation}"

        if high_level == low_level:
            return f"{low_level} on {episodes}"
        return f"{high_level} over {low_level} on {episodes}"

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
        if not self.parts:
            return Job(trial_id, episode, policy_seed, vary=self.vary)
        part = self.parts[self.place_of(trial_id)]
        return Job(trial_id, episode, policy_seed, task_options=part.options_beyond(self.config), vary=part.vary)

    def place_of(self, trial_id: int) -> int:
        """The place of a trial's task among the run's tasks."""
        if len(self.parts) < 2:
            return 0
        episode_index, _ = self.key(trial_id)
        _, place = split_index(episode_index, len(self.parts))
        return place

    def scene_of(self, trial_id: int) -> Hashable:
        """The key of a trial's scene among those of its task."""
        episode_index, _ = self.key(trial_id)
        if not self.parts:
            return self.source.scene_of(episode_index)
        own_index, place = split_index(episode_index, len(self.parts))
        return self.parts[place].source.scene_of(own_index)

    def of_first_task(self) -> "Plan":
        """The plan for running the first task that has episodes in this run alone, on those episodes."""
        if not self.parts:
            return self
        by_place = own_indices(self.episode_indices, len(self.parts))
        place = next(place for place, indices in enumerate(by_place) if indices)
        return _plan_of_task(self.parts[place], by_place[place])


def name_of_policy(config: RunConfig) -> str:
    """What a run's policy is called unless the user names it."""
    if config.replay:
        return "replay"
    if config.serve:
        return "served policy"
    return str(config.policy)


def make_plan(config: RunConfig, fixed_indices: list[int] | None = None, open_part: OpenPart = Part.open) -> Plan:
    """Open the task, choose its episodes, and check all that can be checked without a worker.

    Args:
        config: The run's options.
        fixed_indices: The episodes of a run that has begun. They take the place of `--episode-indices`.
        open_part: Opens each of the run's tasks.

    Raises:
        InputError: For bad input.
    """
    if config.smoke_test:  # Its defaults come before the task's own.
        config = config.with_defaults()
    warnings: list[str] = []
    if fixed_indices is None:
        config, warnings = settle_duplicates(config)
        warnings += idle_in_mode(config)

    lineup = open_lineup(config, open_part)
    if lineup is None:
        part = open_part(config)
        plan = _plan_of_task(part, _choose_episodes(part.config, part.source, fixed_indices))
    else:
        plan = _plan_of_lineup(lineup, lineup.choose_episodes(fixed_indices))

    config = plan.config
    UserMetrics(config.metric)  # It refuses a metric that cannot be loaded.
    machine.check_gpus(config.gpus)
    notes = warnings + plan.notes + check_diagnostics(config)
    wants_gpu = bool(config.gpus) or config.physics == "gpu"
    if wants_gpu and not config.ray_address and not machine.gpus():
        notes.append("No GPU was found. Work that was meant for one runs on the CPU, many times slower.")
    return replace(plan, notes=notes, warnings=tuple(warnings))


def _plan_of_task(part: Part, indices: list[int]) -> Plan:
    first_episodes = part.read(indices[:CHECKED_EPISODES])
    _check_policies(part.config, part.task)
    protocol = part.protocol(indices, first_episodes)
    notes = idle_in_world(part.config, part.task) + part.task.notes(list(first_episodes.values()))
    return Plan(part.config, part.task, part.source, indices, first_episodes, protocol, notes, vary=part.vary)


def _plan_of_lineup(lineup: Lineup, indices: list[int]) -> Plan:
    """The plan of a benchmark or a mix, joined from those of its tasks that have episodes in it."""
    plans = {}
    by_place = own_indices(indices, len(lineup.parts))
    for entry, part, own in zip(lineup.entries, lineup.parts, by_place, strict=True):
        if own:
            with lineup.naming(entry):
                plans[entry.name] = _plan_of_task(part, own)

    protocols = {name: plan.protocol for name, plan in plans.items()}
    refuse_shared_episodes({name: plan.first_episodes for name, plan in plans.items()}, protocols)
    tasks = [plan.task for plan in plans.values()]
    notes = _joined_notes({name: plan.notes for name, plan in plans.items()})

    config = lineup.config
    kinds_of_dataset = {(type(task.columns()), task.control_hz) for task in tasks}
    if config.save_lerobot and len(kinds_of_dataset) > 1:
        config = replace(config, save_lerobot=False)
        notes.append("No dataset is written, as the tasks differ in their simulator or their control rate.")

    return Plan(
        config=config,
        task=tasks[0],
        source=lineup.source,
        episode_indices=indices,
        first_episodes={index: lineup.source.load(index) for index in indices[:CHECKED_EPISODES]},
        protocol=lineup.protocol(indices, protocols),
        notes=notes,
        parts=tuple(lineup.parts),
    )


def _joined_notes(by_task: Mapping[str, list[str]]) -> list[str]:
    """Each note of the tasks once. One that is not about all of them begins with their names."""
    notes = []
    for note in dict.fromkeys(chain.from_iterable(by_task.values())):
        names = [name for name, own_notes in by_task.items() if note in own_notes]
        if len(names) < len(by_task):
            note = f"{', '.join(names)}: {note}"
        notes.append(note)
    return notes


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
    count = config.num_episodes
    if count is None and source.indices is None:
        count = config.episodes_per_task
    indices = select(source.indices, listed, count)
    indices = first_of_each_task(source, indices, config.episodes_per_task)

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
