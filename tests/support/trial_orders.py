"""LIBERO trials that share a world in a shuffled order, beside the same trials in a new process each.

    python -m support.trial_orders TASKS STARTS STEPS [OPTIONS]     in the libero environment

It prints the hash of each trial in both ways, as JSON. OPTIONS is a JSON object of further options of a run.
"""

import hashlib
import json
import multiprocessing
import random
import sys

import numpy as np

from robotrial import RunConfig
from robotrial.core.world import Sensors, WorldOptions
from robotrial.helpers import nested
from robotrial.worlds.registry import open_task
from support.fast_stepping import wander

_SLOTS = 3
_STEPS_BETWEEN_PICTURES = 8
_KNOB_ON = 1.5


def open_world(task, options):
    return open_task(RunConfig(task=task, **options)).make_world(WorldOptions(_SLOTS))


def episodes_of(task, starts, options):
    source = open_task(RunConfig(task=task, **options)).source()
    return [source.load(index) for index in source.indices[:starts]]


def play(world, slot, episode, steps):
    """Play a trial, and yield after each step. The last value is the hash of its states, verdicts and observations."""
    slots = np.array([slot])
    assert not world.reset(slots, [episode])
    env = world.envs[slot]
    if episode.seed % 2 and "flat_stove_1_button" in env.sim.model.joint_names:  # A lit stove changes the model.
        env.sim.data.set_joint_qpos("flat_stove_1_button", _KNOB_ON)

    trial_hash = hashlib.sha256()
    space = world.action_space
    for step, action in enumerate(wander(space.low, space.high, steps, seed=episode.index), 1):
        yield None
        assert not world.step(slots, action[None])
        yield None
        sensors = Sensors(cameras=step % _STEPS_BETWEEN_PICTURES == 0, state=True, image_size=(64, 64))
        state = world.record()[slot]
        evaluation = world.evaluate()
        verdicts = [evaluation.success[slot], *(flags[slot] for flags in evaluation.stages.values())]
        observed = [leaf for _, leaf in nested.leaves(world.observe(slots, sensors))]
        for values in (state[~np.isnan(state)], verdicts, *observed):
            trial_hash.update(np.asarray(values).tobytes())
    yield trial_hash.hexdigest()


def play_alone(episode, steps, options):
    *_, trial_hash = play(open_world(episode.task, options), 0, episode, steps)
    return trial_hash


def play_shuffled(episodes, steps, options):
    """The hashes of trials that take the slots in a random order, and take turns at random."""
    chance = random.Random(0)
    waiting = chance.sample(list(enumerate(episodes)), len(episodes))
    world = open_world(episodes[0].task, options)
    running = {}
    hashes = {}
    while len(hashes) < len(episodes):
        slot = chance.randrange(_SLOTS)
        if slot not in running and waiting:
            number, episode = waiting.pop()
            running[slot] = (number, play(world, slot, episode, steps))
        if slot in running:
            number, trial = running[slot]
            trial_hash = next(trial)
            if trial_hash:
                hashes[number] = trial_hash
                del running[slot]
    return [hashes[number] for number in range(len(episodes))]


def main(tasks, starts, steps, options="{}"):
    options = json.loads(options)
    episodes = [episode for task in tasks.split(",") for episode in episodes_of(task, int(starts), options)]
    episodes.append(episodes[0])  # As under a second policy seed.

    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as processes:
        alone = processes.starmap(play_alone, [(episode, int(steps), options) for episode in episodes[:-1]], 1)
    print(json.dumps({"alone": [*alone, alone[0]], "shuffled": play_shuffled(episodes, int(steps), options)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
