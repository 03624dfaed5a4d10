"""The trials whose rows make up one file of a dataset, with what several of its columns are derived from."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from robotrial.core.columns import joined, lengths_of
from robotrial.core.trial import Rollout
from robotrial.worlds.blocks.episodes.content import from_content
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.recordings import state_layout


class Trials:
    """Some trials of the blocks world, with one row for each of their states, one trial after the other.

    Attributes:
        rollouts: The trials as they are stored.
        episodes: The episode of each trial.
        lengths: The number of rows of each trial.
        first_rows: The row with which each trial begins.
        robot_states: The robot's part of each row's state.
    """

    def __init__(self, rollouts: Sequence[Rollout]) -> None:
        self.rollouts = rollouts
        self.episodes = [from_content(rollout.episode) for rollout in rollouts]
        self.lengths = lengths_of(rollouts)
        self.first_rows = self.lengths.cumsum() - self.lengths
        self.robot_states = joined([rollout.states for rollout in rollouts], state_layout.ROBOT_WIDTH)

    @property
    def joints(self) -> np.ndarray:
        """(rows, 7): the arm's angles."""
        return self.robot_states[:, state_layout.ARM_ANGLES]

    @cached_property
    def hand_pose(self) -> tuple[np.ndarray, np.ndarray]:
        """The position (rows, 3) and the rotation matrix (rows, 3, 3) of the gripper's base."""
        return kinematics.hand_pose(self.joints)

    @cached_property
    def previous_rows(self) -> np.ndarray:
        """For each row, the one before it. A trial's first row stands for itself."""
        previous = np.arange(self.lengths.sum()) - 1
        previous[self.first_rows] = self.first_rows
        return previous

    @cached_property
    def step_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the rows before and after its action. A closing row repeats the step that led to it."""
        last_rows = self.first_rows + self.lengths - 1
        after = np.arange(self.lengths.sum()) + 1
        after[last_rows] = last_rows
        return self.previous_rows[after], after
