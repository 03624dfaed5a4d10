"""No layer between a model and the loop hides an action that is NaN or infinite, or blames another trial for it."""

from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.transform import Rotation
from support.commands import read_json
from support.gr00t_server import Gr00tServer, split_actions
from support.policy_servers import Echo, client_of, stock_server
from support.still_world import StillWorld, turn_of
from support.toy import BAD, TOY

import robotrial
from robotrial import ActionSpace, BaseObsTransform, BasePolicy, RunConfig
from robotrial.core.commands import PICK, UNPARSED, Command
from robotrial.policies.clients import LocalClient
from robotrial.policies.gr00t.client import Gr00tClient
from robotrial.policies.model.actor import ModelActor
from robotrial.policies.server import PolicyServer

WORLD = StillWorld()
INVALID = [np.nan, np.inf, -np.inf]


class Clipping(BaseObsTransform):
    def action_postprocess(self, actions):
        return np.nan_to_num(actions).clip(-1, 1)


class Thresholding(BaseObsTransform):
    def action_postprocess(self, actions):
        return np.where(np.abs(actions) > 0.5, 1.0, -1.0)


class Checking(BaseObsTransform):
    def action_postprocess(self, actions):
        return np.asarray_chkfinite(actions)


class Ensembling(BaseObsTransform):
    """Averages each chunk with the one before it."""

    last = 0.0

    def action_postprocess(self, actions):
        mean = np.nanmean(np.broadcast_arrays(actions, self.last), axis=0)
        self.last = actions
        return mean


class Unpadding(Ensembling):
    def action_postprocess(self, actions):
        return super().action_postprocess(actions)[..., :8]


class FromQuaternions(BaseObsTransform):
    """From 9 columns to 8. SciPy refuses a quaternion that is NaN or zero."""

    def action_postprocess(self, actions):
        turns = Rotation.from_quat(actions[..., :4].reshape(-1, 4)).as_rotvec()
        return np.concatenate([turns.reshape(*actions.shape[:2], 3), np.sign(actions[..., 4:])], axis=-1)


def chunk_with(value, step, column, width=8):
    """Actions for two trials, of which the second has the value."""
    actions = np.full((4, 2, width), 0.25)
    actions[step, 1, column] = value
    return actions


def played(actions, metadata=None, **flags):
    client = LocalClient(Echo(infer=lambda obs: {"actions": actions}))
    client.metadata |= metadata or {}
    return ModelActor(client, RunConfig(**flags)).act(WORLD, turn_of(0, 1)).actions


def invalid_places(actions):
    """Each step and trial whose action the loop refuses."""
    return np.argwhere(~np.isfinite(actions).all(axis=-1)).tolist()


@pytest.mark.parametrize("value", INVALID)
@pytest.mark.parametrize("transform", [None, "droid", "droid_jointpos", Clipping, Thresholding, Checking, Ensembling])
def test_a_transform_changes_neither_the_step_nor_the_trial_that_is_invalid(transform, value):
    sound = played(chunk_with(0.25, 2, 0), obs_transform=transform)
    for column in (0, 7):
        actions = played(chunk_with(value, 2, column), obs_transform=transform)
        assert invalid_places(actions) == [[2, 1]]
        assert_array_equal(actions[:, 0], sound[:, 0])
        assert_array_equal(actions[:2], sound[:2])


@pytest.mark.parametrize("column", range(9))
def test_every_column_counts_that_a_transform_turns_into_others(column):
    actions = played(chunk_with(np.nan, 1, column, width=9), obs_transform=FromQuaternions)
    assert invalid_places(actions) == [[1, 1]]


@pytest.mark.parametrize(("transform", "width"), [(None, 9), ("droid", 32), (Unpadding, 32)])
def test_a_column_that_is_never_played_does_not_count(transform, width):
    padded = chunk_with(np.inf, 3, 0, width)
    expected = played(padded, obs_transform=transform)
    padded[..., 8:] = np.nan
    actions = played(padded, obs_transform=transform)
    assert invalid_places(actions) == [[3, 1]]
    assert_array_equal(actions, expected)


def test_an_action_beyond_the_horizon_does_not_count():
    assert invalid_places(played(chunk_with(np.nan, 3, 0), action_horizon=3, obs_transform=Checking)) == []


@pytest.mark.parametrize("value", INVALID)
@pytest.mark.parametrize("kind", ["pd_mode", "play_mode"])
def test_an_invalid_mode_is_no_stop_and_no_choice_of_gains(kind, value):
    assert invalid_places(played(chunk_with(value, 1, 8, width=9), {"action_dim8": kind})) == [[1, 1]]


def test_an_action_after_a_stop_does_not_count():
    actions = chunk_with(np.nan, 3, 0, width=9)
    actions[2, 1, 8] = -1
    assert invalid_places(played(actions, {"action_dim8": "play_mode"})) == []


@pytest.mark.parametrize("value", INVALID)
def test_servers_pass_it_on(value):
    actions = chunk_with(value, 2, 7)

    def answer(obs):
        return {"actions": actions}

    with PolicyServer(Echo(infer=answer), port=0) as ours, stock_server(answer) as stock:
        for url in (ours.url, stock):
            with client_of(url) as client:
                chunk = ModelActor(client, RunConfig(batched=True, obs_mode="state")).act(WORLD, turn_of(0, 1))
            assert invalid_places(chunk.actions) == [[2, 1]]


@pytest.mark.parametrize("value", INVALID)
def test_gr00ts_switches_do_not_hide_it(value):
    world = StillWorld()
    world.action_space = ActionSpace(-np.ones(12), np.ones(12))

    def act(obs, seed):
        vectors = np.zeros((1, 4, 12))
        vectors[0, 2, 6] = value if obs["state.ee_pos"][0, 0, 0] > 100.5 else 0
        return split_actions(vectors)

    with Gr00tServer(act, ["state.ee_pos"]) as server, closing(Gr00tClient(server.url)) as client:
        chunk = ModelActor(client, RunConfig()).act(world, turn_of(0, 1))
    assert invalid_places(chunk.actions) == [[2, 1]]


@pytest.mark.parametrize("value", INVALID)
def test_a_high_levels_invalid_point_is_no_command(value):
    assert Command(PICK, (value, 3.0)).checked().skill == UNPARSED
    assert Command("own skill", (2.0, 3.0)).checked() == Command("own skill", (2.0, 3.0))


class BreaksLate(BasePolicy):
    """Reaches the target in 10 steps. Its 12th action is always NaN, and in the bad episode its 4th too."""

    def infer(self, obs):
        actions = np.tile(obs["offset"], (12, 1, 1))
        actions[11] = np.nan
        actions[3, obs["index"] == BAD] = np.nan
        return {"actions": actions}


def test_only_the_trial_that_plays_it_fails():
    options = {"task": TOY, "num_episodes": 5, "num_envs": 5, "num_workers": 1, "videos": "none"}
    robotrial.run(policy=BreaksLate(), obs_transform=Clipping, output_dir="out", **options)
    records = read_json("out/eval_episodes.json")
    assert [record["success"] for record in records] == [index != BAD for index in range(5)]
    assert (records[BAD]["status"], records[BAD]["episode_len"], records[BAD]["attempts"]) == ("scored", 3, 1)
    assert "NaN" in records[BAD]["invalid_action"]


class StumblingLowLevel(BasePolicy):
    """Holds still, until its gripper is NaN at step 2 of the first trial."""

    @property
    def metadata(self):
        return {"obs_mode": "state", "takes_commands": True}

    def infer(self, obs):
        actions = np.tile(obs["agent"]["joint_pos"], (4, 1, 1))
        actions[2, obs["__trial_id__"] == 0, 7] = np.nan
        return {"actions": actions}


def test_a_low_level_fails_that_trial_alone():
    options = {"num_episodes": 2, "num_envs": 2, "num_workers": 1, "episode_length_s": 0.2, "videos": "none"}
    robotrial.run(problem="stack2", policy=StumblingLowLevel(), high_level="oracle", output_dir="out", **options)
    records = read_json("out/eval_episodes.json")
    outcomes = [(record["success"], record["episode_len"], bool(record["invalid_action"])) for record in records]
    assert outcomes == [(False, 2, True), (False, 5, False)]
