import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from support.commands import call
from support.gym_envs import Reach
from support.gym_runs import planned, played, records, started

from robotrial import BasePolicy, InputError, RunConfig
from robotrial.core.world import Sensors, WorldOptions
from robotrial.policies.clients import LocalClient
from robotrial.policies.lerobot.mapping import Input
from robotrial.policies.model.actor import ModelActor
from robotrial.rollout.loop import Loop
from robotrial.runner.plan import make_plan
from robotrial.worlds.gym.features import lerobot_features
from robotrial.worlds.gym.prompts import find_prompt

BOTH_SLOTS = np.arange(2)
CHECKPOINT = Sensors(cameras_demanded=True, as_features=True)


class Pictured(Reach):
    """Its observation has a picture, and it counts the frames that are rendered besides."""

    observation_space = spaces.Dict({"pixels": spaces.Box(0, 255, (8, 8, 3), np.uint8)})
    frames = 0

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return {"pixels": np.full((8, 8, 3), seed, np.uint8)}, {}

    def render(self):
        self.frames += 1
        return super().render()


class PictureReader(BasePolicy):
    """It announces itself as a served lerobot checkpoint with one camera does."""

    @property
    def metadata(self):
        return {
            "obs_transform": "lerobot",
            "obs_mode": "rgb",
            "lerobot_inputs": [vars(Input("observation.image", [3, 8, 8], is_image=True))],
            "lerobot_action": vars(Input("action", list(Reach.action_space.shape))),
        }

    def infer(self, obs):
        return {"actions": np.zeros((len(obs["observation.image"]), *Reach.action_space.shape))}


class TwoKeys(Reach):
    """Every step has `is_success`, but only the last has `success`, which says the opposite."""

    def step(self, action):
        observation, reward, terminated, _, _ = super().step(action)
        self.steps = getattr(self, "steps", 0) + 1
        info = {"is_success": True}
        if self.steps == 3:
            info["success"] = False
        return observation, reward, terminated, self.steps == 3, info


@pytest.fixture
def registered(monkeypatch):
    """Return a function that registers an environment's class for this test, and plans a run on it."""

    def plan(env_class, **options):
        spec = gymnasium.envs.registration.EnvSpec("Local-v0", env_class)
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)
        return make_plan(RunConfig(task=spec.id, policy="zero", num_episodes=2, **options))

    return plan


def shapes(own_observation):
    features = lerobot_features({"observation": own_observation})
    return {name: feature.values.shape[1:] for name, feature in features.items()}


def test_the_parts_of_an_observation_have_lerobots_names():
    picture = np.zeros((2, 6, 8, 3), np.uint8)
    assert shapes(np.zeros((2, 5))) == {"observation.state": (5,)}
    assert shapes(np.zeros(2)) == {"observation.state": (1,)}
    assert shapes(picture) == {"observation.image": (6, 8, 3)}
    assert shapes({"pixels": picture, "agent_pos": np.zeros((2, 2)), "environment_state": np.zeros((2, 16))}) == {
        "observation.image": (6, 8, 3),
        "observation.state": (2,),
        "observation.environment_state": (16,),
    }
    nested = {"pixels": {"top": picture}, "robot_state": {"hand": np.zeros((2, 3, 3))}, "force": np.zeros(2)}
    assert shapes(nested | {"words": ["a", "b"]}) == {
        "observation.images.top": (6, 8, 3),
        "observation.robot_state.hand": (9,),
        "observation.force": (1,),
    }


@pytest.mark.parametrize("order", [("state", "agent_pos"), ("agent_pos", "state")])
def test_agent_pos_is_the_state_also_beside_a_key_of_that_name(order):
    parts = {"state": np.zeros((2, 7)), "agent_pos": np.zeros((2, 2))}
    assert shapes({key: parts[key] for key in order}) == {"observation.state": (2,)}


def test_the_rendered_frame_is_the_camera_of_an_environment_without_a_picture():
    plan = planned()
    observation = started(plan).observe(BOTH_SLOTS, CHECKPOINT)
    features = plan.task.lerobot_features(observation)
    np.testing.assert_array_equal(features["observation.image"].values, observation["images"]["render"]["rgb"])
    np.testing.assert_array_equal(features["observation.state"].values, observation["observation"])


@pytest.mark.parametrize("options", [{}, {"obs_mode": "rgb"}])
def test_no_frame_is_rendered_for_a_checkpoint_that_gets_the_environments_own_picture(registered, options):
    plan = registered(Pictured, **options)
    world = started(plan)
    world.observe(BOTH_SLOTS, CHECKPOINT)
    assert [env.unwrapped.frames for env in world.envs] == [0, 0]

    for_another_policy = world.observe(BOTH_SLOTS, Sensors(cameras_demanded=True))
    assert for_another_policy["images"]["render"]["rgb"].shape == (2, 32, 48, 3)
    [feature] = plan.task.lerobot_features(for_another_policy).values()
    assert feature.values[:, 0, 0, 0].tolist() == [0, 1]


def test_a_checkpoints_actor_tells_the_world_that_it_reads_only_features(registered):
    plan = registered(Pictured)
    world = plan.task.make_world(WorldOptions(1))
    actor = ModelActor(LocalClient(PictureReader()), plan.config, plan.task)
    loop = Loop(world, actor, plan.config, plan.task.control_hz)
    loop.add([plan.job(0)])
    loop.play_round()
    assert [env.unwrapped.frames for env in world.envs] == [0]


def test_is_success_needs_no_flag_and_gives_the_run_that_the_flag_gives():
    options = {"task_args": {"key": "is_success"}}
    found = planned(**options)
    assert found.protocol == planned(success_key="is_success", **options).protocol
    assert found.config.success_key == "is_success"
    assert [record["success"] for record in records(**options)] == [True] * 3


def test_success_in_the_last_step_alone_still_comes_before_is_success(registered):
    plan = registered(TwoKeys)
    assert plan.protocol["world"]["success"]["key"] == "success"
    assert [trial.record["success"] for trial in played(plan)] == [False, False]


def test_a_key_that_the_user_names_is_never_exchanged():
    with pytest.raises(InputError, match="no key 'done'"):
        records(task_args={"key": "is_success"}, success_key="done")


@pytest.mark.parametrize(
    ("attributes", "info", "prompt"),
    [
        ({"prompt": np.ones(5), "task": "insertion"}, {}, "insertion"),
        ({"prompt": np.array(["lift"])}, {}, "lift"),
        ({"prompt": None, "task": "push-v3", "task_description": "push it"}, {}, "push it"),
        ({"prompt": None, "task": object()}, {"task": "a name in the info"}, ""),
        ({"prompt": None, "get_language_instruction": lambda: "open it"}, {"instruction": np.ones(3)}, "open it"),
    ],
)
def test_the_prompt_is_the_first_text_among_the_places_that_may_hold_it(attributes, info, prompt):
    env = Reach()
    vars(env).update(attributes)
    assert find_prompt(env, np.zeros(4), info) == prompt


@pytest.mark.parametrize("name", ["pusht", "PushT", "PUSHT"])
def test_pusht_without_its_package_names_the_command(name):
    ended = call(f"run --task {name} --policy zero")
    [line] = ended.err.strip().splitlines()
    assert ended.status == 2
    assert "pip install gym-pusht" in line
