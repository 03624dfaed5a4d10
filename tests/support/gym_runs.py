"""Playing Gymnasium tasks in the test's own process, which saves the start of workers."""

import numpy as np

from robotrial import RunConfig
from robotrial.core.world import WorldOptions
from robotrial.policies.choice import make_actor
from robotrial.rollout.loop import Loop
from robotrial.runner.plan import make_plan

ENVS, SEEKER = "support.gym_envs", "support.gym_envs:Seeker"


def planned(task="Reach-v0", **options):
    return make_plan(RunConfig(task=f"{ENVS}:{task}", **{"policy": SEEKER, "num_episodes": 3} | options))


def played(plan, num_envs=1):
    """The plan's trials, run in this process."""
    world, actor = plan.task.make_world(WorldOptions(num_envs)), make_actor(plan.config.policy, plan.config, plan.task)
    loop, jobs, trials = Loop(world, actor, plan.config, plan.task.control_hz), list(range(plan.num_trials)), []
    while len(trials) < plan.num_trials:
        free = num_envs - (plan.num_trials - len(jobs) - len(trials))
        loop.add([plan.job(jobs.pop()) for _ in jobs[:free]])
        trials += loop.play_round()
    return sorted(trials, key=lambda trial: trial.id)


def records(task="Reach-v0", **options):
    return [trial.record for trial in played(planned(task, **options))]


def started(plan):
    world = plan.task.make_world(WorldOptions(2))
    world.reset(np.arange(2), [plan.source.load(index) for index in range(2)])
    return world
