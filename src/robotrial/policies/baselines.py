"""The policies `zero` and `random`, which a real policy has to beat. Each exists as an actor and for a server."""

from typing import Any

import numpy as np

from robotrial.config.common import ControlMode
from robotrial.core.actor import Actor, Chunk, Turn
from robotrial.core.policy import SEED, BasePolicy
from robotrial.core.world import World
from robotrial.helpers.errors import InputError

_CHUNK_STEPS = 25

# The served policies move an arm with seven joints and a gripper.
_ARM = slice(0, 7)
_GRIPPER = 7
_ACTION_SIZE = 8
_JOINT_NOISE_RAD = 0.2


class ZeroActor(Actor):
    """An actor that holds still, in any world."""

    is_memoryless = True

    def __init__(self, control_mode: ControlMode | None = None) -> None:
        self.control_mode = control_mode

    def act(self, world: World, turn: Turn) -> Chunk:
        """Repeat the action with which the world holds each robot still."""
        still = world.hold(turn.slots)
        return Chunk(np.tile(still, (_CHUNK_STEPS, 1, 1)))


class RandomActor(ZeroActor):
    """An actor that draws every action uniformly from the world's action space."""

    def act(self, world: World, turn: Turn) -> Chunk:
        """Draw a chunk from each trial's seed. A column without bounds stays within 1 of the still action."""
        chunks = []
        for seed, still in zip(turn.seeds, world.hold(turn.slots), strict=True):
            lowest, highest = world.action_space.random_range(still)
            rng = np.random.default_rng(seed)
            chunks.append(rng.uniform(lowest, highest, (_CHUNK_STEPS, len(lowest))))
        return Chunk(np.stack(chunks, axis=1))


class ZeroPolicy(BasePolicy):
    """The policy `zero` for a server. It asks for the joint positions that it is shown, with the gripper open.

    It finds them in an untransformed observation, in ManiFlow's and in DROID's, batched or not.
    """

    reproducible = True

    @property
    def metadata(self) -> dict[str, Any]:
        """Asks the world to read the actions as absolute joint targets."""
        return {"control_mode": "arm_joint_gripper_binary"}

    def infer(self, obs: dict[str, Any]) -> dict[str, Any]:
        """Return a chunk of the present joint positions."""
        open_gripper = 1
        if "agent" in obs:
            joints = obs["agent"]["joint_pos"]
        elif "agent_pos" in obs:
            joints = obs["agent_pos"][..., -1, :]
        elif "observation/joint_position" in obs:
            joints = obs["observation/joint_position"]
            open_gripper = 0
        else:
            raise InputError("Send the joints as agent.joint_pos, agent_pos or observation/joint_position.")

        batch_shape = np.shape(joints)[:-1]
        actions = np.full((_CHUNK_STEPS, *batch_shape, _ACTION_SIZE), open_gripper, dtype=np.float32)
        actions[..., _ARM] = np.asarray(joints)[..., _ARM]
        return {"actions": actions}


class RandomPolicy(ZeroPolicy):
    """The policy `random` for a server: joint targets within 0.2 rad of the present ones, and a random gripper."""

    def infer(self, obs: dict[str, Any]) -> dict[str, Any]:
        """Return a chunk that is drawn from each environment's seed."""
        actions = super().infer(obs)["actions"]
        batch_shape = actions.shape[1:-1]
        seeds = np.broadcast_to(obs.get(SEED, 0), batch_shape).ravel()

        draws = [np.random.default_rng(seed).uniform(-1, 1, (_CHUNK_STEPS, _ACTION_SIZE)) for seed in seeds]
        noise = np.stack(draws, axis=1).reshape(actions.shape)
        actions[..., _ARM] += _JOINT_NOISE_RAD * noise[..., _ARM]
        actions[..., _GRIPPER] = noise[..., _GRIPPER]
        return {"actions": actions}
