"""The plan of a round of branches, which the ordinary coordinator and workers play."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from robotrial.core.trial import Branch, Job
from robotrial.core.variation import SceneAxis
from robotrial.results.branches import BranchStore, action_spread
from robotrial.runner.plan import Plan
from robotrial.runner.solvability import oracle_config
from robotrial.variations.registry import find_axis


@dataclass(frozen=True, kw_only=True)
class BranchPlan(Plan):
    """Branches of a run's trials, under the ids that their store has for them."""

    of_run: Plan
    store: BranchStore
    ids: list[int]
    _oracle_options: dict[int, Mapping[str, Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, plan: Plan, store: BranchStore, ids: list[int]) -> "BranchPlan":
        """The plan for playing these branches of the trials of `plan`."""
        return cls(**vars(plan), of_run=plan, store=store, ids=ids)

    @property
    def num_trials(self) -> int:
        """One more than the highest id."""
        return max(self.ids) + 1

    @property
    def trial_ids(self) -> Iterable[int]:
        """The ids of the round's branches."""
        return self.ids

    def key(self, trial_id: int) -> tuple[int, int]:
        """The episode index and the policy seed of the trial that a branch leaves."""
        return self.store.specs[trial_id].origin.key

    def job(self, trial_id: int) -> Job:
        """What a worker needs to play a branch. Raises `InputError` if its episode cannot be loaded."""
        spec = self.store.specs[trial_id]
        actions = self.store.rollout_of(spec.origin.trial_id).actions
        branch = Branch(
            actions=actions[: spec.step],
            seed=spec.seed,
            asked_at=spec.asked_at,
            noise=spec.noise_level * action_spread(actions) if spec.noise_level else None,
            noise_level=spec.noise_level,
            skips_calls=spec.skips_calls,
            is_takeover=spec.by_oracle,
            control_mode=spec.control_mode,
        )
        job = replace(self.of_run.job(spec.origin.trial_id), id=trial_id, branch=branch)
        if spec.by_oracle:
            return self._for_oracle(job)
        return job

    def _for_oracle(self, job: Job) -> Job:
        """The oracle meets the varied scene, and none of the axes that act on a policy's observations and actions."""
        place = self.place_of(job.id)
        task = self.tasks[place]
        if place not in self._oracle_options:
            self._oracle_options[place] = oracle_config(task.config).changes_from(self.config)
        of_scene = tuple(setting for setting in job.vary if isinstance(find_axis(setting.axis, task), SceneAxis))
        return replace(job, task_options=self._oracle_options[place], vary=of_scene)
