"""The oracles, with faults on known episodes."""

import numpy as np

import robotrial
from robotrial.core.commands import PICK, PLACE, Command
from robotrial.worlds.blocks.cameras import pointing
from robotrial.worlds.blocks.physics.control import OPEN
from robotrial.worlds.blocks.task import BlocksTask

PLANTED = ("high", "low", "both", None)
"""The culprit of each episode, in turn."""


def planted(index):
    """Return which level is at fault in an episode: high, low, both or `None`."""
    return PLANTED[index % len(PLANTED)]


def _task():
    return BlocksTask(robotrial.RunConfig())


class WrongBlock(robotrial.HighLevel):
    """Says to pick another block than the oracle would."""

    def __init__(self):
        self._oracle = _task().make_high_oracle()

    def command(self, world, turn):
        commands = list(self._oracle.command(world, turn))
        for row, slot in enumerate(turn.slots.tolist()):
            episode = world.episodes[slot]
            if commands[row].skill == PICK and planted(episode.index) in ("high", "both"):
                positions = world.state.block_pos[slot, : len(episode.blocks)]
                right = pointing.block_at(episode, positions, commands[row].point)
                wrong = (right + 1) % len(positions)
                commands[row] = Command(PICK, pointing.pixel_of(episode, positions[wrong]))
        return commands


class Dropping(robotrial.LowLevel):
    """Opens its hand once it has lifted a block to place it."""

    def __init__(self):
        self._oracle = _task().make_low_oracle()

    def execute(self, world, turn, commands, new):
        chunk = self._oracle.execute(world, turn, commands, new)
        faulty = [planted(world.episodes[slot].index) in ("low", "both") for slot in turn.slots.tolist()]
        placing = [command.skill == PLACE for command in commands]
        state = world.state
        lifted_height = state.table_top[:, 2] + 1.5 * state.edge
        is_high = state.block_pos[..., 2] > lifted_height[:, None]
        lifted = (state.grasped & is_high).any(axis=1)[turn.slots]
        chunk.actions[:, lifted & faulty & placing, 7] = OPEN
        return chunk


class Still(robotrial.BasePolicy):
    """Both levels in one server, with a play-mode low level. One says `done`, and the other holds still."""

    reproducible = True

    def __init__(self, checkpoint="first"):
        self._checkpoint = checkpoint

    @property
    def metadata(self):
        levels = {"hl_policy_class": "Done", "action_dim8": "play_mode", "obs_mode": "state"}
        return levels | {"checkpoint": self._checkpoint}

    def infer(self, obs):
        joints = obs["agent"]["joint_targets"][:, :7]
        actions = np.column_stack([joints, np.full((len(joints), 2), [OPEN, -1])])
        return {"actions": actions[None], "hl_model_text": ["done"] * len(joints)}
