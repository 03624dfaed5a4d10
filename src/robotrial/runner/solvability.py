"""Having the oracle play each physically varied scene before the policy does.

Every such scene is tried, and not only those in which the policy fails. So which are left out does not depend on the
policy, and leaving them out cannot lift its rate.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from robotrial.config.common import MAX_EPISODE_SECONDS
from robotrial.config.options import Role
from robotrial.core.capabilities import has_oracle
from robotrial.core.episode import Episode
from robotrial.core.task import Task
from robotrial.core.trial import Job, Trial
from robotrial.core.variation import InvalidScene, Variation
from robotrial.core.world import World, WorldOptions
from robotrial.helpers.hashing import digest
from robotrial.policies.choice import make_actor
from robotrial.policies.two_level.options import ORACLE
from robotrial.results.causes import outcome_of
from robotrial.rollout.loop import Loop
from robotrial.runner.benchmarks.joined import own_job
from robotrial.runner.config import RunConfig
from robotrial.worlds.registry import open_task

_TIME_FACTOR = 2
"""The oracle gets this many times the run's time limit. A policy may be quicker than it is."""
_USEFUL_BATCH = 8
_SUCCESS = "success"
_NOT_FOR_THE_ORACLE = (
    *("replay", "replay_clip_stats", "episode_end", "metric", "save_step_metrics"),
    *("server_per_worker", "server_memory_gb"),
)
"""The options, besides the policy's, that have their defaults when the oracle tries a scene."""


class SolvabilityCheck:
    """Leaves out the varied scenes that the oracle fails in, if it solves them unvaried.

    Args:
        task: The task whose jobs are checked.
        options: Those of the worker's own world. The oracle gets a second one when it is first needed.
        on_progress: Called after each of the oracle's rounds.
    """

    def __init__(self, task: Task, options: WorldOptions, on_progress: Callable[[], None]) -> None:
        self._task = task
        self._options = options
        self._on_progress = on_progress
        self._world: World | None = None
        self._reasons: dict[str, str | None] = {}
        """Why each scene that was tried is left out, if it is. Its other policy seeds need no second try."""

        self._is_on = has_oracle(task) and task.config.check_solvable
        self._is_oracles_run = task.config.policy == ORACLE and task.config.high_level in (None, ORACLE)

    def should_wait(self, jobs: Sequence[Job], num_running: int) -> bool:
        """Whether these jobs should wait for more while others run. One scene alone takes as long as four."""
        if not self._is_on or self._is_oracles_run or len(jobs) >= min(_USEFUL_BATCH, num_running):
            return False
        return any(job.variation and _needs_check(job.variation) for job in jobs)

    def before_trials(self, jobs: list[Job]) -> list[Job]:
        """The jobs, with a reason in the variation of each that is to be left out."""
        if self._is_oracles_run:
            return jobs
        return self._checked(jobs)

    def after_trial(self, job: Job, trial: Trial) -> Trial:
        """A trial that has ended, or its refusal. The oracle's own run is checked only where it fails, to save time."""
        if not self._is_oracles_run or trial.record["success"] is not False:
            return trial
        (job,) = self._checked([job])
        if job.variation is None or job.variation.left_out is None:
            return trial
        return Trial.refused(own_job(job), InvalidScene(job.variation.left_out))

    def close(self) -> None:
        """Free the oracle's world."""
        if self._world is not None:
            self._world.close()

    def _checked(self, jobs: list[Job]) -> list[Job]:
        if not self._is_on:
            return jobs
        keys = {job.id: _key_of(job, job.variation) for job in jobs if job.variation and _needs_check(job.variation)}
        untried = {keys[job.id]: job for job in jobs if job.id in keys and keys[job.id] not in self._reasons}
        self._try(untried)

        checked = []
        for job in jobs:
            if job.id in keys and job.variation is not None:
                job = replace(job, variation=replace(job.variation, left_out=self._reasons[keys[job.id]]))
            checked.append(job)
        return checked

    def _try(self, jobs: Mapping[str, Job]) -> None:
        """Find out for each of these scenes, by its key, whether it is left out."""
        outcomes = dict(zip(jobs, self._play([job.scene for job in jobs.values()]), strict=True))
        failed_keys = [key for key, outcome in outcomes.items() if outcome != _SUCCESS]
        plain_outcomes = self._play([own_job(jobs[key]).episode for key in failed_keys])

        self._reasons |= dict.fromkeys(jobs)
        for key, plain_outcome in zip(failed_keys, plain_outcomes, strict=True):
            if plain_outcome == _SUCCESS:
                self._reasons[key] = f"The oracle solves the plain scene, and not the varied one ({outcomes[key]})."

    def _play(self, episodes: Sequence[Episode]) -> list[str]:
        """How the oracle's trial of each episode ends. They are at most as many as the world has slots."""
        if not episodes:
            return []
        self._loop.add([Job(number, episode, policy_seed=0) for number, episode in enumerate(episodes)])

        outcomes: dict[int, str] = {}
        while len(outcomes) < len(episodes):
            outcomes |= {trial.id: outcome_of(trial.record) for trial in self._loop.play_round()}
            self._on_progress()
        return [outcomes[number] for number in range(len(episodes))]

    @cached_property
    def _loop(self) -> Loop:
        task = open_task(oracle_config(self._task.config))
        oracle = make_actor(ORACLE, task.config, task)
        self._world = task.make_world(replace(self._options, control_mode=oracle.control_mode))
        return Loop(self._world, oracle, task.config, task.control_hz)


def _needs_check(variation: Variation) -> bool:
    return variation.affects("physics") and variation.left_out is None


def _key_of(job: Job, variation: Variation) -> str:
    levels = {change.axis.name: change.axis.level_in_protocol(change.level) for change in variation.changes}
    return digest([job.episode.digest(), levels])


def oracle_config(config: RunConfig) -> RunConfig:
    """The run's options, with the oracle in place of the policy."""
    declared = RunConfig.declared()
    of_policy = [name for name, option in declared.items() if option.role is Role.POLICY]
    defaults = {name: declared[name].default for name in (*of_policy, *_NOT_FOR_THE_ORACLE)}

    config = config.updated(
        defaults | {"policy": ORACLE, "expert_timeout_scale": 0, "verify_scene": False}
    ).with_defaults()
    assert config.episode_length_s is not None
    return replace(config, episode_length_s=min(_TIME_FACTOR * config.episode_length_s, MAX_EPISODE_SECONDS))
