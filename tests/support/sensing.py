"""Playing varied trials in the test's own process, under a policy that keeps what it is sent.

`python -m support.sensing TASK` checks each axis of every world on a task of another environment.
"""

import sys
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np

from robotrial import BasePolicy, RunConfig
from robotrial.core.world import WorldOptions
from robotrial.helpers import nested
from robotrial.policies.choice import make_actor
from robotrial.policies.clients import LocalClient
from robotrial.rollout.loop import Loop
from robotrial.runner.plan import make_plan
from robotrial.runner.varying import with_variation
from robotrial.variations.settings import read_settings

OF_IMAGES = ("image_noise=0.1", "blur=2", "brightness=1", "occlusion=0.3", "drop_camera=1")
OF_ACTIONS = ("action_noise=0.02", "delay=1")


class Spy(BasePolicy):
    """Keeps each row that it is sent, by trial and step. `act(obs)` gives its actions."""

    reproducible = True

    def __init__(self, act, **metadata):
        self.seen = {}
        self._act = act
        self._metadata = metadata

    @property
    def metadata(self):
        return self._metadata

    def infer(self, obs):
        size = len(obs["__step__"])
        for row, key in enumerate(zip(obs["__trial_id__"].tolist(), obs["__step__"].tolist(), strict=True)):
            leaves = nested.leaves(deepcopy(nested.row_of(obs, row, size)))
            self.seen[key] = {name: value for name, value in leaves if not name.startswith("__")}
        return {"actions": self._act(obs)}


def play(variations, policy, num_envs=None, episode=0, **options):
    """Play one episode once under each `--vary`, side by side. `policy` is a model, a low level or a name."""
    is_name = isinstance(policy, str)
    plan = make_plan(
        RunConfig(policy=policy if is_name else "support.toy:Seeker", episode_indices=[episode], **options)
    )
    models = {plan.config.policy: LocalClient(policy) if isinstance(policy, BasePolicy) else policy}
    actor = make_actor(plan.config.policy, plan.config, plan.task, models=None if is_name else models)
    world = plan.task.make_world(WorldOptions(num_envs or len(variations), control_mode=actor.control_mode))
    loop = Loop(world, actor, plan.config, plan.task.control_hz)

    jobs = [
        replace(plan.job(0), id=number, vary=read_settings(vary, plan.task)) for number, vary in enumerate(variations)
    ]
    trials = []
    num_started = 0
    while len(trials) < len(jobs):
        starting = jobs[num_started : len(trials) + world.num_envs]
        num_started += len(starting)
        loop.add([with_variation(job, plan.task) for job in starting])
        trials += loop.play_round()
    world.close()
    return sorted(trials, key=lambda trial: trial.id)


def differing(one, other):
    """The names of the values that differ between two rows that a `Spy` has kept."""
    assert one.keys() == other.keys()
    return {name for name in one if np.asarray(one[name]).tobytes() != np.asarray(other[name]).tobytes()}


def check_every_axis(act, images, states, prompts, switches, **options):
    """Assert that each axis changes its own part and nothing else, and that a trial is the same in any batch.

    Args:
        act: A policy that reads the state and no image, and gives chunks of at least two steps.
        images: The names of the observation's images.
        states: Those of its states. `None` stands for all floats.
        prompts: Those of its prompts.
        switches: The columns of an action that get no noise.
        **options: The options of the run.
    """
    Path("words.txt").write_text("would you {prompt}?")
    variations = ["", "blur=0,delay=0", *OF_IMAGES, "state_noise=0.01", "prompt=empty", "prompt=words.txt", *OF_ACTIONS]
    spy = Spy(act, obs_mode="rgb+state")
    trials = dict(zip(variations, play(variations, spy, **options), strict=True))
    hashes = {vary: trial.record["trajectory_sha256"] for vary, trial in trials.items()}
    first = {vary: spy.seen[number, 0] for number, vary in enumerate(variations)}
    changed = {vary: differing(first[vary], first[""]) for vary in variations}

    for vary in variations[2:]:
        assert "reached" not in trials[vary].record["variations"][vary.partition("=")[0]], vary
    assert (changed["blur=0,delay=0"], hashes["blur=0,delay=0"]) == (set(), hashes[""])

    for vary in OF_IMAGES[:-1]:
        assert (changed[vary], hashes[vary]) == (images, hashes[""]), vary
    (dropped,) = changed["drop_camera=1"]
    assert dropped in images
    assert not first["drop_camera=1"][dropped].any()
    assert hashes["drop_camera=1"] == hashes[""]

    floats = {name for name, value in first[""].items() if np.asarray(value).dtype.kind == "f"}
    assert changed["state_noise=0.01"] == (states or floats)
    assert hashes["state_noise=0.01"] != hashes[""]
    for name in floats:
        assert np.array_equal(np.isnan(first["state_noise=0.01"][name]), np.isnan(first[""][name]))

    for vary, expected in (("prompt=empty", ""), ("prompt=words.txt", f"would you {first['']['prompt']}?")):
        assert (changed[vary], hashes[vary]) == (prompts, hashes[""]), vary
        assert {first[vary][name] for name in prompts} == {expected}
        assert (trials[vary].record["prompt"], trials[vary].record["episode_prompt"]) == (expected, first[""]["prompt"])

    for vary in OF_ACTIONS:
        assert not changed[vary]
        assert hashes[vary] != hashes[""]
    noise = trials["action_noise=0.02"].actions[0] - trials[""].actions[0]
    assert np.flatnonzero(noise == 0).tolist() == switches

    everything = ",".join([*OF_IMAGES, "state_noise=0.01", "prompt=words.txt", *OF_ACTIONS])
    alone = Spy(act, obs_mode="rgb+state")
    after_another, plain = play(["occlusion=0.5,delay=2", everything, ""], alone, num_envs=1, **options)[1:]
    beside = Spy(act, obs_mode="rgb+state")
    in_batch = play(["", everything], beside, **options)[1]
    assert plain.record["trajectory_sha256"] == hashes[""]
    assert after_another.record["trajectory_sha256"] == in_batch.record["trajectory_sha256"]
    assert after_another.record["variations"] == in_batch.record["variations"]
    assert not any(differing(alone.seen[key], beside.seen[key]) for key in beside.seen if key[0] == 1)


def _move_hand(obs):
    moves = np.hstack([np.sin(50 * obs["agent"]["eef_pos"]) / 2] * 2)
    actions = np.column_stack([moves, np.zeros(len(moves))])
    return np.stack([actions, -actions])


if __name__ == "__main__":
    cameras = {"images/agentview/rgb", "images/robot0_eye_in_hand/rgb"}
    check_every_axis(
        _move_hand, cameras, None, {"prompt"}, [6], task=sys.argv[1], episode_length_s=0.2, image_size="32x32"
    )
