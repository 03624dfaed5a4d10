"""robosuite's and RoboCasa's own rules beside robotrial's. It runs in their environment, and prints JSON.

One process does all, as importing them takes longer than any of it.
"""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np

from robotrial import BasePolicy, RunConfig
from robotrial.core.world import WorldOptions
from robotrial.helpers.errors import InputError
from robotrial.policies.choice import make_actor
from robotrial.rollout.loop import Loop
from robotrial.runner.plan import make_plan

DOWN = np.array([0, 0, -1, 0, 0, 0, 1.0])


class Pressing(BasePolicy):
    """Presses down, in chunks of 20."""

    batched = False
    metadata = {"obs_mode": "state"}

    def infer(self, obs):
        return {"actions": np.tile(DOWN, (20, 1))}


class PressingByFives(Pressing):
    """Returns the same chunks, and asks for only five steps of each to be played."""

    metadata = {"obs_mode": "state", "action_horizon": 5}


def plan_of(policy="zero", arguments=None, **options):
    """Return the plan of one episode. `arguments` go to robosuite."""
    return make_plan(RunConfig(policy=policy, num_episodes=1, robosuite_args=json.dumps(arguments or {}), **options))


def limit(**options):
    """Return a plan's time limit in steps, and its notes."""
    plan = plan_of(**options)
    return {"steps": round(plan.config.episode_length_s * plan.task.control_hz), "notes": " ".join(plan.notes)}


def play(plan):
    """Play a plan's first trial in this process."""
    actor = make_actor(plan.config.policy, plan.config, plan.task)
    loop = Loop(plan.task.make_world(WorldOptions(1)), actor, plan.config, plan.task.control_hz)
    loop.add([plan.job(0)])
    trials = []
    while not trials:
        trials = loop.play_round()
    return trials[0]


def record(**options):
    """Plan and play one trial, and return its record."""
    return dict(play(plan_of(**options)).record)


def plain_loop(plan, action):
    """Return the rewards of robosuite's own loop under one action, until it is done."""
    import robosuite

    episode = plan.source.load(0)
    np.random.seed(episode.seed)
    env = robosuite.make(
        episode.task,
        "Panda",
        seed=episode.seed,
        has_offscreen_renderer=False,
        use_camera_obs=False,
        **episode.arguments,
    )
    env.reset()
    rewards = []
    done = False
    while not done:
        _, reward, done, _ = env.step(action.copy())
        rewards.append(float(reward))
    return rewards


def register_tasks():
    """Define variants of Lift, which robosuite registers by their class names."""
    from robosuite.environments.manipulation.lift import Lift

    class Lifted(Lift):
        def _check_success(self):
            return True

    class Counting(Lift):
        """Like RoboCasa's rinsing tasks. Its reward checks too, so a plain loop succeeds at step 4."""

        checks = 0

        def _check_success(self):
            self.checks += 1
            return self.checks >= 7 and self.checks % 2 == 0

    class Hurried(Lift):
        def __init__(self, control_freq=40, horizon=6, **arguments):
            super().__init__(control_freq=control_freq, horizon=horizon, **arguments)

    class Quitting(Lift):
        """Like Wipe, which ends when the arm collides."""

        def _post_action(self, action):
            reward, done, info = super()._post_action(action)
            return reward, done or self.timestep == 3, info


def saved_set(name, plan):
    """Play a plan's first trial, write its files as a replay set, and return that folder."""
    for path, content in play(plan).files.items():
        Path(name, path).parent.mkdir(parents=True, exist_ok=True)
        Path(name, path).write_bytes(content)
    return Path(name)


def refusal(**options):
    """Return one trial's record, or the message with which its options are refused."""
    try:
        return record(**options)
    except InputError as error:
        return str(error)


def facts():
    """Gather all that the tests check."""
    kitchens = ("CloseDrawer", "PrepareCoffee", "PickPlaceCounterToCabinet", "Kitchen")
    found = {"limits": {task: limit(task=task) for task in (*kitchens, "Lift")}}
    register_tasks()
    found["limits"]["asked"] = limit(task="CloseDrawer", episode_length_s=1)
    found["limits"]["horizon"] = limit(task="Lift", arguments={"horizon": 30, "control_freq": 10})

    short = {"task": "Lift", "episode_length_s": 1}
    found["horizons"] = [
        record(policy=f"{__name__}:PressingByFives", **short),
        record(policy=f"{__name__}:Pressing", **short),
    ]
    shaped = plan_of(f"{__name__}:Pressing", {"reward_shaping": True, "horizon": 12}, task="Lift")
    found["shaped"] = dict(play(shaped).record)
    found["plain_rewards"] = plain_loop(shaped, DOWN)
    found |= {task: refusal(task=task) for task in ("Lifted", "Counting", "Quitting", "Hurried")}

    root = saved_set("set", plan_of(task="Quitting", episode_length_s=0.5, save_episodes=True))
    found["limits"]["new_set"] = limit(replay_state_root=root)
    manifest = root / "episodes/manifest.json"
    written = json.loads(manifest.read_text())
    del written["collected_step_limit"]
    manifest.write_text(json.dumps(written))
    found["limits"]["first_set"] = limit(replay_state_root=root)
    found["first_set"] = record(replay_state_root=root, episode_length_s=0.5)
    return found


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        text = json.dumps(facts())
    print(text)
