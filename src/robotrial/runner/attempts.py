"""The attempts at each trial, and whether its score can be trusted after a restart.

A policy that does not repeat gets a new draw with every restart. If its faults strike the tries that were going
wrong, or only the long ones, the restarts lift its rate. So such a score is kept, but counts as in doubt.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from robotrial.core.actor import Actor
from robotrial.core.record import Attempt
from robotrial.core.task import Task
from robotrial.core.trial import Job, Trial
from robotrial.policies.options import BUILT_IN_POLICIES
from robotrial.policies.two_level.options import BUILT_IN_HIGH_LEVELS
from robotrial.results.store import RunStore
from robotrial.runner.config import RunConfig

_INTERRUPTED = Attempt("The run stopped while the trial was under way.")


class AttemptLog:
    """The coordinator's account of the attempts at the trials that have not ended. It is kept in the run's store."""

    def __init__(self, store: RunStore) -> None:
        self._store = store
        self._lost = store.attempts()

    def earlier(self, trial_id: int) -> tuple[Attempt, ...]:
        """The attempts that a trial has lost so far."""
        return self._lost.get(trial_id, ())

    def begin(self, trial_ids: Iterable[int]) -> None:
        """Store these trials as interrupted until they end, as a run that is killed cannot do so afterwards."""
        histories = {trial_id: (*self.earlier(trial_id), _INTERRUPTED) for trial_id in trial_ids}
        self._store.save_attempts(histories)

    def lose(self, attempts: Mapping[int, Attempt]) -> None:
        """Store the attempt that each of these trials has just lost."""
        histories = {trial_id: (*self.earlier(trial_id), attempt) for trial_id, attempt in attempts.items()}
        self._lost.update(histories)
        self._store.save_attempts(histories)


def is_known_to_repeat(config: RunConfig, task: Task, actor: Actor) -> bool:
    """Whether the world and every level of the policy are built in, or declare that they repeat."""
    if actor.metadata is not None:
        low_level_repeats = bool(actor.metadata.get("reproducible"))
    else:
        low_level_repeats = config.replay or config.ll_oracle or config.policy in BUILT_IN_POLICIES

    if actor.high_level_metadata is not None:
        high_level_repeats = bool(actor.high_level_metadata.get("reproducible"))
    else:
        high_level_repeats = config.high_level in (None, *BUILT_IN_HIGH_LEVELS)

    return task.repeats and low_level_repeats and high_level_repeats


def with_history(trial: Trial, job: Job, repeats: bool, repeated_calls: int, reconnected: bool) -> Trial:
    """Add to a trial's record which second chances it had, and whether they leave its score in doubt.

    A policy that is said to repeat is held to it: the trial must begin with the actions of its lost attempts.

    Args:
        trial: The trial that has ended.
        job: Its job, with the attempts that it lost.
        repeats: Whether the world and the policy are known to repeat.
        repeated_calls: How many of its calls to a server had to be sent again.
        reconnected: Whether its worker connected to the policy later than the run's first workers.
    """
    attempts_with_policy = [attempt for attempt in job.earlier_attempts if attempt.policy_asked]
    had_second_chance = bool(attempts_with_policy or repeated_calls)
    if not had_second_chance and not reconnected:
        return trial

    in_doubt = False
    if had_second_chance and trial.record.score is not None and trial.actions is not None:
        has_repeated = repeats and all(attempt.is_repeated_by(trial.actions) for attempt in attempts_with_policy)
        in_doubt = not has_repeated

    record = replace(trial.record, repeated_calls=repeated_calls, in_doubt=in_doubt, after_reconnect=reconnected)
    return replace(trial, record=record)
