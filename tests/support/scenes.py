"""States of the blocks world made from poses alone, and what holds in them."""

from functools import partial

import numpy as np

from robotrial.goals.batch import GoalBatch
from robotrial.goals.goal import load_goal
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.physics.state import BlocksState
from robotrial.worlds.blocks.scoring.predicates import Predicates


def conjunct_values(goal, names, positions, quaternions=None, edge=0.04, table_top=(0, 0, 0), **options):
    """Return whether each conjunct holds in one motionless scene. `options` are those of `Predicates`."""
    positions = np.array([positions], dtype=float)
    state = BlocksState(
        joint_pos=np.array([[*workcell.HOME, 0]]),
        joint_vel=np.zeros((1, 8)),
        block_pos=positions,
        block_quat=np.array([quaternions or [(1, 0, 0, 0)] * len(names)], dtype=float),
        block_lin_vel=np.zeros_like(positions),
        block_ang_vel=np.zeros_like(positions),
        edge=np.array([edge]),
        table_top=np.array([table_top], dtype=float),
    )
    objects = tuple((name, ()) for name in names)
    batch = GoalBatch([load_goal(goal, objects)])
    values = batch.evaluate(partial(Predicates(**options).holds, state))
    return values[0].astype(bool).tolist()


def holds_at_start(episode, goal, **options):
    """Return whether each conjunct of a goal holds in an episode's scene."""
    names = [block.name for block in episode.blocks]
    positions = [block.position for block in episode.blocks]
    quaternions = [block.quaternion for block in episode.blocks]
    return conjunct_values(goal, names, positions, quaternions, episode.edge, episode.table_top, **options)
