"""High and low levels for scenes in which a block is pushed."""

import numpy as np

import robotrial
from robotrial.core.actor import Chunk
from robotrial.core.commands import Command
from robotrial.worlds.blocks.oracle.high_level import OracleHighLevel
from robotrial.worlds.blocks.oracle.low_level import OracleLowLevel
from robotrial.worlds.blocks.physics.control import OPEN
from robotrial.worlds.blocks.workcell import FRONT_CAMERA
from support.faulty_levels import planted

PUSHED, NEIGHBOUR, SPARE = range(3)
"""The blocks of the built-in problem."""


class SaysAct(robotrial.BasePolicy):
    """A served high level that speaks as ToyBlocks' oracle does: `act` at the first block, and then `done`."""

    reproducible = True

    @property
    def metadata(self):
        return {"obs_mode": "state"}

    def infer(self, obs):
        pixels = FRONT_CAMERA.project(obs["objects"]["pose"][:, PUSHED, :3])
        texts = [f"act {x:.0f},{y:.0f}" for x, y in pixels]
        answers = np.where(np.array(obs["hl_prev_action"]) == "", texts, "done")
        return {"hl_model_text": answers.tolist()}


class Listening(robotrial.BasePolicy):
    """A served low level that keeps what it is told, and holds still."""

    reproducible = True

    def __init__(self):
        self.requests = []

    @property
    def metadata(self):
        return {"obs_mode": "state", "language_mode": "action_goal"}

    def infer(self, obs):
        self.requests.append(obs)
        joints = obs["agent"]["joint_targets"][:, :7]
        return {"actions": np.column_stack([joints, np.full(len(joints), OPEN)])[None]}


class Unpaced(OracleLowLevel):
    """The oracle's motion, from a low level that does not say when a skill ends, as a model does not."""

    paces = False

    def __init__(self):
        super().__init__()
        self._skills = {}

    def execute(self, world, turn, commands, new):
        slots = turn.slots.tolist()
        skills = [command.skill for command in commands]
        has_changed = np.array([self._skills.get(slot) != skill for slot, skill in zip(slots, skills, strict=True)])
        self._skills.update(zip(slots, skills, strict=True))
        chunk = super().execute(world, turn, commands, has_changed)
        return Chunk(chunk.actions)


class WrongNeighbour(robotrial.HighLevel):
    """Says to push the block beside the spare one, in the episodes with a planted fault of the high level."""

    def __init__(self):
        self._oracle = OracleHighLevel()

    def command(self, world, turn):
        commands = list(self._oracle.command(world, turn))
        for row, slot in enumerate(turn.slots.tolist()):
            if planted(world.episodes[slot].index) not in ("high", "both"):
                continue
            point, _, target = map(tuple, FRONT_CAMERA.project(world.state.block_pos[slot, :3]))
            is_first = turn.steps[row] == 0
            commands[row] = Command("push", point, target=target) if is_first else Command("done")
        return commands


class TooHigh(OracleLowLevel):
    """Passes over the block, in the episodes with a planted fault of the low level."""

    _SHOULDER = 1

    def execute(self, world, turn, commands, new):
        chunk = super().execute(world, turn, commands, new)
        is_faulty = [planted(world.episodes[slot].index) in ("low", "both") for slot in turn.slots.tolist()]
        chunk.actions[:, is_faulty, self._SHOULDER] -= 0.25
        return chunk
