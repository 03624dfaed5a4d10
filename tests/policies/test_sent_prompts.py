"""A record has the prompt that the model was sent."""

import numpy as np
import pyarrow.parquet as pq
import pytest
from support.commands import read_json
from support.policy_servers import Echo
from support.still_world import StillWorld, turn_of

import robotrial
from robotrial import BaseObsTransform, RunConfig
from robotrial.policies.baselines import ZeroPolicy
from robotrial.policies.clients import LocalClient
from robotrial.policies.model.actor import ModelActor

WORLD = StillWorld()
LOUD = {"prompt": "GOAL 1!", "episode_prompt": "goal 1"}


def loud(obs):
    return [f"{prompt.upper()}!" for prompt in obs["prompt"]]


def in_place(obs):
    obs["prompt"][:] = loud(obs)
    return obs


def actor_with(rewrite):
    class Rewriting(BaseObsTransform):
        obs_mode = "state"

        def transform(self, obs):
            return rewrite(obs)

    return ModelActor(LocalClient(Echo()), RunConfig(obs_transform=Rewriting))


@pytest.mark.parametrize(
    ("rewrite", "report"),
    [
        (lambda obs: obs | {"prompt": loud(obs)}, LOUD),
        (in_place, LOUD),
        (lambda obs: {"task": np.array(loud(obs))}, LOUD),
        (lambda obs: {"language": {"annotation.human.task_description": [[text] for text in loud(obs)]}}, LOUD),
        (lambda obs: {"robot": "arm", "question": loud(obs)}, LOUD),
        (lambda obs: {"prompt": "tidy up"}, {"prompt": "tidy up", "episode_prompt": "goal 1"}),
        (lambda obs: {"prompt": ""}, {"prompt": "", "episode_prompt": "goal 1"}),
        (lambda obs: obs, {}),
        (lambda obs: {"task_name": obs["prompt"]}, {}),
        (lambda obs: {"robot": "arm"}, {}),
    ],
)
def test_the_prompt_is_found_however_it_is_sent(rewrite, report):
    actor = actor_with(rewrite)
    for step in (0, 3):
        actor.act(WORLD, turn_of(0, 1, steps=step))
    assert actor.report(1) == report


def test_a_prompt_that_changes_in_mid_trial_is_listed_with_its_step():
    prompts = iter(["goal 0", "hurry", "hurry", "stop", "goal 0"])
    actor = actor_with(lambda obs: {"prompt": [next(prompts)]})
    for step in (0, 3, 6, 9):
        actor.act(WORLD, turn_of(0, steps=step))
    assert actor.report(0) == {"sent_prompts": [{"step": 3, "prompt": "hurry"}, {"step": 9, "prompt": "stop"}]}
    actor.act(WORLD, turn_of(0, steps=0))
    assert actor.report(0) == {}


class Loud(BaseObsTransform):
    obs_mode = "state"

    def transform(self, obs):
        return obs | {"prompt": loud(obs)}


def run(**options):
    short = {"problem": "stack2", "num_episodes": 1, "episode_length_s": 0.1, "videos": "none", "output_dir": "out"}
    robotrial.run(policy=ZeroPolicy(), obs_transform=Loud, **short, **options)
    (record,) = read_json("out/eval_episodes.json")
    return record


def test_the_record_has_what_was_sent_and_the_dataset_the_episodes_own():
    record = run()
    assert record["prompt"] == record["episode_prompt"].upper() + "!"
    episodes = pq.read_table("out/lerobot_dataset/meta/episodes")
    assert episodes["tasks"].to_pylist() == [[record["episode_prompt"]]]


def test_a_rewritten_command_does_not_take_the_goals_place():
    record = run(high_level="oracle")
    assert record["sent_prompts"] == [{"step": 0, "prompt": "PICK!"}]
    assert "block" in record["prompt"]
