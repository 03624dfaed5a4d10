"""Questions about a trial that are answered by playing its episode again, in new environments."""

from collections.abc import Sequence
from contextlib import closing
from functools import cached_property
from typing import Any

import numpy as np

from robotrial.worlds.gym.simulation import Ending, Recipe, Simulation
from robotrial.worlds.gym.spaces import ActionCodec

_TRIES_WITHOUT_REPEATING = 5
"""With so many tries, a crash that strikes at random passes for a rejection at most once in 4 ** 5 times."""
_COMPARED_STEPS = 3
"""How many steps of two environments are compared to see whether an episode repeats."""
_SURVEYED_EPISODES = 8
"""How many episodes must end in their first step for the task to count as one of a single step."""


class Probes:
    """Tests how an environment behaves. No test touches a trial's own environment, so none can change a score."""

    def __init__(self, recipe: Recipe, codec: ActionCodec) -> None:
        self._recipe = recipe
        self._codec = codec

    def repeats(self, seed: int) -> bool | None:
        """Whether an episode's first steps are the same in two environments. `None` if it cannot be played."""
        actions = [self._codec.decode(self._codec.still)] * _COMPARED_STEPS
        try:
            first = self._play(seed, actions)
            second = self._play(seed, actions)
        except Exception:
            return None
        return np.array_equal(first.state, second.state)

    def is_rejected(self, trial: Simulation, row: np.ndarray) -> bool:
        """Whether a trial's last step raised an exception because its action, `row`, lies outside the space.

        Many policies overshoot a little in every step, so lying outside proves nothing. The step must fail again
        with the action as it is, and must work with the action clipped.
        """
        clipped_row = self._codec.clipped(row)
        if np.array_equal(clipped_row, row):
            return False

        try:
            earlier_actions = trial.actions
            tries = 1
            replayed = self._play(trial.seed, earlier_actions)
            if not np.array_equal(replayed.state, trial.state):
                earlier_actions = []  # The trial cannot be played again, so the action is tried as the first.
                tries = _TRIES_WITHOUT_REPEATING

            for _ in range(tries):
                if not self._step_raises(trial.seed, earlier_actions, row):
                    return False
                if self._step_raises(trial.seed, earlier_actions, clipped_row):
                    return False
        except Exception:  # The environment also fails without that action.
            return False
        return True

    def outcome_at_start(self, trial: Simulation) -> bool | None:
        """A trial's success if its first step decides it in the same way whatever the action, and otherwise `None`."""
        if trial.first_ending is Ending.NONE:
            return None

        try:
            if trial.first_ending is not Ending.FAILURE and self._starts_at_its_goal(trial):
                return True
            ending = self._common_first_ending(trial)
        except Exception:  # An episode that some action breaks is not the same for all of them.
            return None

        if ending is Ending.SUCCESS:
            return True
        if ending is Ending.FAILURE and (self._codec.probes_are_all or not self.lasts_one_step):
            return False
        return None

    @cached_property
    def lasts_one_step(self) -> bool:
        """Whether episodes end in their first step by design. Then only the right action wins, which probes miss."""
        actions = [self._codec.decode(self._codec.still)]
        try:
            return all(self._play(seed, actions).is_over for seed in range(_SURVEYED_EPISODES))
        except Exception:
            return False

    def _starts_at_its_goal(self, trial: Simulation) -> bool:
        with closing(Simulation(self._recipe, trial.seed)) as probe:
            return np.array_equal(probe.state, trial.first_state) and probe.evaluates_to_success()

    def _common_first_ending(self, trial: Simulation) -> Ending:
        """The ending that the trial's first action and all probing actions share, or `Ending.NONE`."""
        endings = set()
        if trial.first_ending is not None:
            endings.add(trial.first_ending)

        for row in self._codec.probes:
            probe = self._play(trial.seed, [self._codec.decode(row)])
            endings.add(probe.first_ending or Ending.NONE)
            has_same_start = np.array_equal(probe.first_state, trial.first_state)
            if not has_same_start or len(endings) > 1 or Ending.NONE in endings:
                return Ending.NONE
        return endings.pop()

    def _step_raises(self, seed: int, earlier_actions: Sequence[Any], row: np.ndarray) -> bool:
        """Whether a new environment that has played the earlier actions raises an exception for `row`."""
        with closing(Simulation(self._recipe, seed)) as probe:
            probe.play(earlier_actions)
            try:
                probe.step(self._codec.decode(row))
            except Exception:
                return True
        return False

    def _play(self, seed: int, actions: Sequence[Any]) -> Simulation:
        """A new simulation that has played these actions, and is closed."""
        with closing(Simulation(self._recipe, seed)) as probe:
            probe.play(actions)
        return probe
