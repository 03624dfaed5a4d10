"""`zero` and `random`: what a policy has to beat."""

from typing import Any

import numpy as np

from robotrial.config.common import ControlMode
from robotrial.core.actor import Actor, Chunk, Turn
from robotrial.core.policy import SEED, BasePolicy
from robotrial.core.world import World
from robotrial.helpers.errors import InputError

_CHUNK = 25
_NO_BOUND = 1e30
"""Spaces also write the largest float32 or float64 where they mean infinity."""


class ZeroActor(Actor):
    """Holds still, in any world."""

    def __init__(self, control_mode: ControlMode | None = None) -> None:
        self.control_mode = control_mode

    def act(self, world: World, turn: Turn) -> Chunk:
        return Chunk(np.tile(world.hold(turn.slots), (_CHUNK, 1, 1)))


class RandomActor(ZeroActor):
    """Draws every action uniformly from the world's action space, and near the still action where that has no end."""

    def act(self, world: World, turn: Turn) -> Chunk:
        low, high = world.action_space.low, world.action_space.high
        is_bounded = (np.abs(low) < _NO_BOUND) & (np.abs(high) < _NO_BOUND)
        chunks = []
        for seed, still in zip(turn.seeds, world.hold(turn.slots).clip(low, high), strict=True):
            lowest = np.where(is_bounded, low, np.maximum(low, still - 1))
            highest = np.where(is_bounded, high, np.minimum(high, still + 1))
            chunks.append(np.random.default_rng(seed).uniform(lowest, highest, (_CHUNK, len(low))))
        return Chunk(np.stack(chunks, axis=1))


class ZeroPolicy(BasePolicy):
    """`zero` for a server: it asks for the joint positions that it is shown, with the gripper open.

    It takes the blocks world's observations, ManiFlow's and DROID's, batched or not.
    """

    reproducible = True

    @property
    def metadata(self) -> dict[str, Any]:
        return {"control_mode": "arm_joint_gripper_binary"}

    def infer(self, obs: dict[str, Any]) -> dict[str, Any]:
        open_gripper = 1
        if "agent" in obs:
            joints = obs["agent"]["joint_pos"]
        elif "agent_pos" in obs:
            joints = obs["agent_pos"][..., -1, :]
        elif "observation/joint_position" in obs:
            joints, open_gripper = obs["observation/joint_position"], 0
        else:
            raise InputError("Send the joints as agent.joint_pos, agent_pos or observation/joint_position.")
        actions = np.full((_CHUNK, *np.shape(joints)[:-1], 8), open_gripper, dtype=np.float32)
        actions[..., :7] = np.asarray(joints)[..., :7]
        return {"actions": actions}


class RandomPolicy(ZeroPolicy):
    """`random` for a server: joint targets within 0.2 rad of the present ones, and a random gripper."""

    def infer(self, obs: dict[str, Any]) -> dict[str, Any]:
        actions = super().infer(obs)["actions"]
        seeds = np.broadcast_to(obs.get(SEED, 0), actions.shape[1:-1]).ravel()
        noise = np.stack([np.random.default_rng(seed).uniform(-1, 1, (_CHUNK, 8)) for seed in seeds], axis=1)
        noise = noise.reshape(actions.shape)
        actions[..., :7] += 0.2 * noise[..., :7]
        actions[..., 7] = noise[..., 7]
        return {"actions": actions}
