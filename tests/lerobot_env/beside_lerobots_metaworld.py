"""Checks against lerobot's own `MetaworldEnv`. They need the lerobot-metaworld environment on the path.

python beside_lerobots_metaworld.py features TASK...
python beside_lerobots_metaworld.py actions CHECKPOINT TASK STEPS FILE
"""

import sys

import gymnasium
import numpy as np
from lerobot.configs.policies import PreTrainedConfig
from lerobot.envs.configs import MetaworldEnv as MetaworldConfig
from lerobot.envs.factory import make_env_pre_post_processors
from lerobot.envs.metaworld import MetaworldEnv
from lerobot.policies.factory import make_policy, make_pre_post_processors
from lerobot.scripts.lerobot_eval import rollout

from robotrial import RunConfig
from robotrial.core.world import Sensors, WorldOptions
from robotrial.runner.plan import make_plan
from robotrial.worlds.gym.opengl import free_own_context, use_own_context

SEEDS = (1000, 1001)
SLOT = np.arange(1)
STEPS_BETWEEN_PICTURES = 40


def compare_features(*tasks):
    """Play Meta-World's expert in both, to its success. lerobot keeps one environment for all episodes."""
    for task in tasks:
        theirs = MetaworldEnv(task, obs_type="pixels_agent_pos")
        plan = make_plan(RunConfig(task=task, policy="zero", num_episodes=1))
        assert plan.config.episode_length_s * plan.task.control_hz == theirs._max_episode_steps
        for seed in SEEDS:
            print(task, seed, "solved" if compare_episode(theirs, plan, seed) else "not solved")
        free_own_context(theirs)


def compare_episode(theirs, plan, seed):
    use_own_context(theirs)
    seen, _ = theirs.reset(seed=seed)
    world = plan.task.make_world(WorldOptions(1))
    world.reset(SLOT, [plan.source.load(seed)])

    for step in range(theirs._max_episode_steps):
        has_picture = step % STEPS_BETWEEN_PICTURES == 0
        observation = world.observe(SLOT, Sensors(cameras_demanded=has_picture, as_features=True))
        ours = plan.task.lerobot_features(observation)
        assert observation["prompt"] == [theirs.task_description]
        np.testing.assert_array_equal(ours["observation.state"].values[0], seen["agent_pos"])
        if has_picture:
            assert seen["pixels"].std() > 10
            np.testing.assert_array_equal(ours["observation.image"].values[0], seen["pixels"])

        whole = ours["observation.environment_state"].values[0]
        action = theirs.expert_policy.get_action(whole.copy()).astype(np.float32)
        world.step(SLOT, action[None])
        seen, reward, *_, info = step_theirs(theirs, action, draws=(step + 1) % STEPS_BETWEEN_PICTURES == 0)
        evaluation = world.evaluate()
        assert (evaluation.reward[0], evaluation.success[0]) == (reward, info["is_success"])
        if info["is_success"]:
            return True
    return False


def step_theirs(theirs, action, draws):
    """A picture takes a third of a second in software, so those that are not compared are drawn one pixel wide."""
    viewer = theirs._env.mujoco_renderer.viewer
    use_own_context(theirs)
    size = viewer.viewport.width
    if not draws:
        viewer.viewport.width = 1
    result = theirs.step(action)
    viewer.viewport.width = size
    return result


def save_actions(folder, task, steps, file):
    """Save the (episodes, steps, 4) actions of lerobot's loop."""
    config = PreTrainedConfig.from_pretrained(folder)
    config.pretrained_path = folder
    policy = make_policy(config, env_cfg=MetaworldConfig()).eval()
    processors = make_pre_post_processors(config, pretrained_path=folder)
    env_processors = make_env_pre_post_processors(MetaworldConfig(), config)

    env = gymnasium.vector.SyncVectorEnv([lambda: MetaworldEnv(task, obs_type="pixels_agent_pos")])
    env.envs[0]._max_episode_steps = int(steps)
    played = [rollout(env, policy, *env_processors, *processors, seeds=[seed]) for seed in SEEDS]
    np.save(file, [episode["action"][0].numpy() for episode in played])


if __name__ == "__main__":
    {"features": compare_features, "actions": save_actions}[sys.argv[1]](*sys.argv[2:])
