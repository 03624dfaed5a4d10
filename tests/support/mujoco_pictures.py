"""A program for the metaworld environment. It fails if a slot's picture changes when another environment goes away."""

import gc

import numpy as np

from robotrial import RunConfig
from robotrial.core.world import Sensors, WorldOptions
from robotrial.runner.plan import make_plan

SLOTS = np.arange(2)


def pictures(world):
    return world.observe(SLOTS, Sensors(cameras_demanded=True))["images"]["render"]["rgb"]


def main():
    arguments = {"width": 48, "height": 48}
    plan = make_plan(RunConfig(task="Reacher-v5", task_args=arguments, policy="zero", obs_mode="rgb", num_episodes=2))
    episodes = [plan.source.load(index) for index in SLOTS.tolist()]
    world = plan.task.make_world(WorldOptions(len(SLOTS)))
    world.reset(SLOTS, episodes)
    first = pictures(world)
    assert first.std() > 10
    assert not np.array_equal(first[0], first[1])

    for slot in (1, 0):
        world.reset(SLOTS[[slot]], [episodes[slot]])
        np.testing.assert_array_equal(pictures(world), first)
        gc.collect()
        np.testing.assert_array_equal(pictures(world), first)

    other_world = plan.task.make_world(WorldOptions(len(SLOTS)))
    other_world.reset(SLOTS, episodes)
    pictures(other_world)
    pictures(world)
    del other_world
    gc.collect()
    np.testing.assert_array_equal(pictures(world), first)


if __name__ == "__main__":
    main()
