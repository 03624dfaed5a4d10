"""An episode's start as the scoring sees it, without a simulation."""

from functools import lru_cache, partial

import numpy as np

from robotrial.goals.batch import GoalBatch
from robotrial.goals.goal import Goal
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.physics.indices import DRIVEN_JOINTS
from robotrial.worlds.blocks.physics.state import BlocksState
from robotrial.worlds.blocks.scoring.predicates import Predicates


def start_state(episode: BlocksEpisode) -> BlocksState:
    """The state of one slot that has been reset to this episode."""
    positions = np.array([[block.position for block in episode.blocks]], dtype=float)
    return BlocksState(
        joint_pos=np.array([[*episode.joints, episode.finger]]),
        joint_vel=np.zeros((1, DRIVEN_JOINTS)),
        block_pos=positions,
        block_quat=np.array([[block.quaternion for block in episode.blocks]], dtype=float),
        block_lin_vel=np.zeros_like(positions),
        block_ang_vel=np.zeros_like(positions),
        edge=np.array([episode.edge]),
        table_top=np.array([episode.table_top], dtype=float),
    )


def conjuncts_in(state: BlocksState, goal: Goal, predicates: Predicates) -> np.ndarray:
    """For each conjunct of a goal, whether it holds in the state of one slot."""
    (values,) = _batch_of(goal).evaluate(partial(predicates.holds, state))
    return values.astype(bool)


@lru_cache(maxsize=1024)
def _batch_of(goal: Goal) -> GoalBatch:
    return GoalBatch([goal])
