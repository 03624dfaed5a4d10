"""The blocks world, driven in the test's own process."""

import numpy as np

from robotrial.core.trial import Job
from robotrial.core.world import WorldOptions
from robotrial.policies.choice import make_actor
from robotrial.rollout.loop import Loop
from robotrial.runner.config import RunConfig
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.episode import Block, BlocksEpisode
from robotrial.worlds.blocks.physics.cpu import CpuPhysics
from robotrial.worlds.blocks.task import BlocksTask
from robotrial.worlds.blocks.world import BlocksWorld


def scene(goal, edge=0.04, **places):
    """Each keyword names a block and gives its (x, y), with its level in a tower and its orientation if wanted."""
    blocks = []
    for name, place in places.items():
        x, y, level, orientation = (*place, *(0, 1)[len(place) - 2 :])
        quaternion = tuple(workcell.ORIENTATION_QUATERNIONS[orientation - 1])
        blocks.append(Block.named(f"block_{name}", (x, y, workcell.TABLE_TOP + (level + 0.5) * edge), quaternion))
    return BlocksEpisode(index=0, pddl_goal=goal, blocks=tuple(blocks), edge=edge)


def sampled(problem, count):
    source = BlocksTask(RunConfig(problem=problem)).source()
    return [source.load(index) for index in range(count)]


def started(episodes, physics=None, **options):
    """A world with one episode in each slot, and the slots."""
    world, slots = BlocksWorld(physics or CpuPhysics(len(episodes), 1), **options), np.arange(len(episodes))
    world.reset(slots, episodes)
    return world, slots


def play(episodes, policy="oracle", num_envs=None, **options):
    """The trials of these episodes, in their order. `policy` is a name or an actor."""
    config = RunConfig(problem="stack2", **options)
    task = BlocksTask(config)
    actor = make_actor(policy, config, task) if isinstance(policy, str) else policy
    world = task.make_world(WorldOptions(num_envs or len(episodes), control_mode=actor.control_mode))
    loop, trials = Loop(world, actor, config, task.control_hz), []
    jobs, begun = [Job(number, episode, 0) for number, episode in enumerate(episodes)], 0
    while len(trials) < len(jobs):
        new = jobs[begun : len(trials) + world.num_envs]
        begun += len(new)
        loop.add(new)
        trials += loop.play_round()
    return sorted(trials, key=lambda trial: trial.id)
