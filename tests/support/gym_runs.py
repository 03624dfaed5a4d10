"""Playing Gymnasium tasks in the test's own process, which saves the start of workers."""

import numpy as np

from robotrial import RunConfig
from robotrial.core.world import WorldOptions
from robotrial.policies.choice import make_actor
from robotrial.rollout.loop import Loop
from robotrial.runner.plan import make_plan

ENVS = "support.gym_envs"
SEEKER = "support.gym_envs:Seeker"


def planned(task="Reach-v0", **options):
    """Return the plan of a short run on one of the environments of `gym_envs`."""
    options = {"policy": SEEKER, "num_episodes": 3} | options
    return make_plan(RunConfig(task=f"{ENVS}:{task}", **options))


def played(plan, num_envs=1):
    """Play a plan's trials in this process, the last first, and return them in their order."""
    world = plan.task.make_world(WorldOptions(num_envs))
    actor = make_actor(plan.config.policy, plan.config, plan.task)
    loop = Loop(world, actor, plan.config, plan.task.control_hz)

    waiting = list(range(plan.num_trials))
    trials = []
    while len(trials) < plan.num_trials:
        num_running = plan.num_trials - len(waiting) - len(trials)
        num_starting = min(num_envs - num_running, len(waiting))
        loop.add([plan.job(waiting.pop()) for _ in range(num_starting)])
        trials += loop.play_round()
    return sorted(trials, key=lambda trial: trial.id)


def records(task="Reach-v0", **options):
    """Plan and play a short run, and return its records."""
    return [trial.record for trial in played(planned(task, **options))]


def started(plan):
    """Return a world with the plan's first two episodes in its two slots."""
    world = plan.task.make_world(WorldOptions(2))
    world.reset(np.arange(2), [plan.source.load(index) for index in range(2)])
    return world
