"""A checkpoint acts as it does in lerobot's own loop, whatever else is in its batch."""

import gymnasium
import numpy as np
import pytest
from described_pusht import STEPS
from lerobot_loop import lerobot_actions, run_actions
from support.commands import call
from tiny_checkpoints import AGENT, IMAGE, KEYPOINTS, save_checkpoint

import robotrial
from robotrial.policies.lerobot import load
from robotrial.policies.padding import padded

EPISODES = range(7)
_COMMON = {"num_episodes": len(EPISODES), "num_workers": 1, "videos": "none", "save_lerobot": False}
_PUSHT = {"task": "pusht", "first_seed": 0, "episode_length_s": STEPS / 10}
_DESCRIBED = {"task": "described_pusht:DescribedPushT-v0"}


def pusht(obs_type):
    return lambda: gymnasium.make("gym_pusht/PushT-v0", obs_type=obs_type, max_episode_steps=STEPS)


CASES = {
    "act": (IMAGE | AGENT, _PUSHT, pusht("pixels_agent_pos")),
    "ensembling": (KEYPOINTS | AGENT, _PUSHT, pusht("environment_state_agent_pos")),
    "diffusion": (IMAGE | AGENT, _PUSHT, pusht("pixels_agent_pos")),
    "vqbet": (IMAGE | AGENT, _PUSHT, pusht("pixels_agent_pos")),
    "smolvla": (IMAGE | AGENT, _DESCRIBED, lambda: gymnasium.make("DescribedPushT-v0")),
    "tdmpc": (KEYPOINTS | AGENT, _PUSHT, pusht("environment_state_agent_pos")),
}


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    """A checkpoint's folder, the options of its world, and what lerobot's loop does with it."""
    inputs, world, make_env = CASES[request.param]
    folder = save_checkpoint(tmp_path_factory.mktemp(request.param) / "checkpoint", request.param, inputs)
    played = lerobot_actions(folder, make_env, EPISODES)
    assert sum(has_moved for _, has_moved in played) >= 3
    return folder, world, [actions for actions, _ in played]


@pytest.fixture(autouse=True)
def _let_workers_find_the_environment(monkeypatch, request):
    monkeypatch.setenv("PYTHONPATH", str(request.path.parent))


def actions_of(policy, world, num_envs):
    result = robotrial.run(policy=policy, num_envs=num_envs, **world, **_COMMON)
    return run_actions(result.folder)


def test_the_actions_are_those_of_lerobots_loop_with_1_and_7_environments(case):
    folder, world, expected = case
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in world.items())
    ended = call(f"run {flags} --policy lerobot:{folder} --num-episodes 7 --num-envs 7 --videos none --output-dir run")
    assert ended.status == 0, ended.err
    assert "The checkpoint's inputs: " in ended.err

    np.testing.assert_array_equal(run_actions("run"), expected)
    np.testing.assert_array_equal(actions_of(load(str(folder)), world, num_envs=1), expected)


def test_whole_batches_begin_as_in_lerobots_loop(case):
    folder, world, expected = case
    policy = load(str(folder))
    if not policy.batched:
        assert policy.metadata["policy_class"] == "TDMPCPolicy"
        return

    world = world | {"episode_length_s": 1}
    together = actions_of(padded(policy, 0), world, num_envs=7)

    # A batch rounds otherwise than one row, and contacts enlarge that. The table is 512 wide.
    np.testing.assert_allclose(np.array(together) / 512, np.array(expected)[:, :10] / 512, atol=1e-5, rtol=0)
