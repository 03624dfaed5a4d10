"""What --track-collisions costs in a step of the blocks world, and whether it weighs a cube rightly.

python benchmarks/contacts.py [--physics gpu] [--num-envs N]
"""

import time
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import tyro

from robotrial.core.world import WorldOptions
from robotrial.runner.config import RunConfig
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.physics import kinematics, scene
from robotrial.worlds.blocks.task import BlocksTask

_HAND_UP = (0, -np.pi / 4, 0, -np.pi / 4, 0, np.pi, 0)
_PALM_HEIGHT_M = 0.084
_GRAVITY = 9.81
_WARM_UP_STEPS = 10
_STEPS = 50


@dataclass(frozen=True)
class Arguments:
    """Hold a cube on the upturned palm, with and without --track-collisions."""

    physics: Literal["cpu", "gpu"] = "cpu"
    num_envs: int = 50


def with_cube_on_palm(episode: BlocksEpisode) -> BlocksEpisode:
    """Return an episode whose first block lies on the upturned palm."""
    hand, _ = kinematics.hand_pose(np.array(_HAND_UP))
    position = hand + np.array([0, 0, _PALM_HEIGHT_M + episode.edge / 2])
    first, *others = episode.blocks
    on_palm = replace(first, position=tuple(position), quaternion=(1, 0, 0, 0))
    return replace(episode, joints=_HAND_UP, blocks=(on_palm, *others))


def measure(arguments: Arguments, track_collisions: bool) -> None:
    """Print the steps per second, and if contacts are tracked, the largest error of a weight."""
    task = BlocksTask(RunConfig(problem="stack3", physics=arguments.physics, track_collisions=track_collisions))
    source = task.source()
    episodes = [with_cube_on_palm(source.load(index)) for index in range(arguments.num_envs)]
    world = task.make_world(WorldOptions(arguments.num_envs))
    slots = np.arange(arguments.num_envs)
    world.reset(slots, episodes)

    clock = time.process_time if arguments.physics == "cpu" else time.perf_counter
    for step in range(_WARM_UP_STEPS + _STEPS):
        if step == _WARM_UP_STEPS:
            start = clock()
        world.step(slots, world.hold(slots))
        stats = world.evaluate().stats
    print(f"track_collisions={track_collisions}: {_STEPS * len(slots) / (clock() - start):,.0f} steps/s")

    if track_collisions:
        weights = _GRAVITY * np.array([scene.cube_mass(episode) for episode in episodes])
        print(f"The largest error of a weight: {np.abs(stats['contact_force_norm'] / weights - 1).max():.3%}")


if __name__ == "__main__":
    parsed = tyro.cli(Arguments)
    measure(parsed, track_collisions=False)
    measure(parsed, track_collisions=True)
