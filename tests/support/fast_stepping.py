"""Fast stepping beside stock stepping, in an environment that has robosuite.

    python -m support.fast_stepping CASES STEPS

CASES is a JSON object, in which each name has the keywords of `episode_of`. The `Gaps` of each are printed as JSON.
"""

import json
import sys
from contextlib import closing
from dataclasses import asdict, dataclass, field

import mujoco
import numpy as np

from robotrial import RunConfig
from robotrial.worlds.registry import open_task
from robotrial.worlds.robosuite import snapshot
from robotrial.worlds.robosuite.simulation import Simulation

_STEPS_OF_A_MOVE = 8


@dataclass
class Gaps:
    """For each control step, how far fast stepping has come from stock stepping, which it started level with."""

    qpos: list = field(default_factory=list)
    observation: list = field(default_factory=list)
    reward: list = field(default_factory=list)
    success: list = field(default_factory=list)
    torques: list = field(default_factory=list)
    """The gap in the robot's own record of them, if that is kept."""
    stock_controls: list = field(default_factory=list)
    """In how many physics steps robosuite's own controllers ran, under fast stepping."""


def wander(low, high, steps, seed=0):
    """Actions that hold a random move for a while. The hand tends forward and down, to the table and what is on it."""
    random = np.random.default_rng(seed)
    moves = random.uniform(low, high, (steps // _STEPS_OF_A_MOVE + 1, len(low)))
    moves[:, :3] = np.clip(moves[:, :3] + np.array([0.4, 0, -0.7]), -1, 1)
    return moves.repeat(_STEPS_OF_A_MOVE, axis=0)[:steps]


def follow(episode, actions=None, steps=0, is_watched=False, is_nudged=False):
    """Play an episode under both steppings, and set the fast one to the stock one's state before every step.

    With `is_nudged`, both have stock stepping, and the second is set one bit off in each joint position.
    """
    stock = Simulation(episode, False)
    fast = Simulation(episode, False, is_fast=not is_nudged, is_watched=is_watched)
    with closing(stock), closing(fast):
        if actions is None:
            actions = wander(*stock.env.action_spec, steps)
        controls = _count_controls(fast.env.robots[0])

        gaps = Gaps()
        for action in actions:
            sim = fast.env.sim
            state = snapshot.integration_state(stock.env)
            mujoco.mj_setState(sim.model._model, sim.data._data, state, mujoco.mjtState.mjSTATE_INTEGRATION)
            if is_nudged:
                sim.data.qpos[:] = np.nextafter(sim.data.qpos, np.inf)
            controls.clear()
            assert (stock.step(action), fast.step(action)) == (None, None)

            gaps.qpos.append(_largest_gap(stock.env.sim.data.qpos, sim.data.qpos))
            gaps.observation.append(_observation_gap(stock.observe(), fast.env._get_observations()))
            gaps.reward.append(abs(stock.outcome.reward - fast.outcome.reward))
            gaps.success.append(int(stock.outcome.success != fast.outcome.success))
            if is_watched:
                gaps.torques.append(_largest_gap(stock.env.robots[0].torques, fast.env.robots[0].torques))
            gaps.stock_controls.append(len(controls))
            if stock.is_over:
                break
        return gaps


def episode_of(task, arguments=None, **options):
    """The last episode of a LIBERO task, or the first scene of another."""
    source = open_task(RunConfig(task=task, robosuite_args=json.dumps(arguments or {}), **options)).source()
    return source.load(source.indices[-1] if source.indices else 0)


def _count_controls(robot):
    calls = []
    control = robot.control
    robot.control = lambda *arguments, **keywords: calls.append(control(*arguments, **keywords))
    return calls


def _largest_gap(first, second):
    return float(np.abs(np.subtract(first, second, dtype=float)).max(initial=0))


def _observation_gap(stock, fast):
    """Accelerations are left out, as a stiff contact magnifies the solver's tolerance in them."""
    assert list(stock) == list(fast)
    names = [name for name in stock if not name.endswith(("-state", "_acc"))]
    return max(_largest_gap(stock[name], fast[name]) for name in names)


def main(cases, steps):
    gaps = {}
    for name, options in json.loads(cases).items():
        is_watched = options.pop("is_watched", False)
        gaps[name] = asdict(follow(episode_of(**options), steps=int(steps), is_watched=is_watched))
    print(json.dumps(gaps))


if __name__ == "__main__":
    main(*sys.argv[1:])
