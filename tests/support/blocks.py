"""The blocks world, driven in the test's own process."""

import numpy as np

from robotrial.core.trial import Job
from robotrial.core.world import WorldOptions
from robotrial.policies.choice import make_actor
from robotrial.rollout.loop import Loop
from robotrial.runner.config import RunConfig
from robotrial.variations.drawing import draw_variation
from robotrial.variations.settings import read_settings
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.episode import Block, BlocksEpisode
from robotrial.worlds.blocks.exact_world import ExactBlocksWorld
from robotrial.worlds.blocks.physics.cpu import CpuPhysics
from robotrial.worlds.blocks.task import BlocksTask
from robotrial.worlds.blocks.world import BlocksWorld


def scene(goal, edge=0.04, **places):
    """Return an episode with these blocks.

    Each keyword names a block and gives its (x, y), with its level in a tower and its orientation if wanted.
    """
    blocks = tuple(_block(name, edge, *place) for name, place in places.items())
    return BlocksEpisode(index=0, pddl_goal=goal, blocks=blocks, edge=edge)


def _block(name, edge, x, y, level=0, orientation=1):
    z = workcell.TABLE_TOP + (level + 0.5) * edge
    quaternion = tuple(workcell.ORIENTATION_QUATERNIONS[orientation - 1])
    return Block.named(f"block_{name}", (x, y, z), quaternion)


def sampled(problem, count):
    """Return the first episodes of a problem."""
    source = BlocksTask(RunConfig(problem=problem)).source()
    return [source.load(index) for index in range(count)]


def variation(episode, vary):
    """Return what a `--vary` makes of an episode."""
    task = BlocksTask(RunConfig(problem="stack2"))
    return draw_variation(read_settings(vary, task), episode, task)


def varied(episode, vary):
    """Return the scene that a `--vary` makes of an episode. It must be valid."""
    result = variation(episode, vary)
    assert result.left_out is None
    return result.scene


def started(episodes, physics=None, **options):
    """Return a world with one episode in each slot, and the slots."""
    world_class = BlocksWorld if physics else ExactBlocksWorld
    world = world_class(physics or CpuPhysics(len(episodes), 1), **options)
    slots = np.arange(len(episodes))
    world.reset(slots, episodes)
    return world, slots


def play(episodes, policy="oracle", num_envs=None, **options):
    """Return the trials of these episodes, in their order. `policy` is a name or an actor."""
    config = RunConfig(problem="stack2", **options)
    task = BlocksTask(config)
    actor = make_actor(policy, config, task) if isinstance(policy, str) else policy
    world = task.make_world(WorldOptions(num_envs or len(episodes), control_mode=actor.control_mode))
    loop = Loop(world, actor, config, task.control_hz)

    jobs = [Job(number, episode, 0) for number, episode in enumerate(episodes)]
    trials = []
    num_started = 0
    while len(trials) < len(jobs):
        jobs_for_free_slots = jobs[num_started : len(trials) + world.num_envs]
        num_started += len(jobs_for_free_slots)
        loop.add(jobs_for_free_slots)
        trials += loop.play_round()
    return sorted(trials, key=lambda trial: trial.id)
