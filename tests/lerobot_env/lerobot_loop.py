"""The actions of lerobot's own evaluation loop, and those of a finished run, for comparing the two."""

from pathlib import Path

import gymnasium
import numpy as np
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.envs.configs import PushtEnv
from lerobot.envs.factory import make_env_pre_post_processors
from lerobot.policies.factory import make_policy, make_pre_post_processors
from lerobot.scripts.lerobot_eval import rollout

from robotrial.results.store import open_store
from robotrial.rollout.seeds import request_seeds


def lerobot_actions(folder, make_env, episodes):
    """For each episode, the (steps, 2) actions of `rollout`, and whether they moved the block.

    Its noise is fixed: before each `select_action`, torch gets the seed that a run sends at that step.
    """
    config = PreTrainedConfig.from_pretrained(folder)
    config.pretrained_path = folder
    policy = make_policy(config, env_cfg=PushtEnv(), rename_map={"unused": "unused"}).eval()
    processors = make_pre_post_processors(config, pretrained_path=folder)
    env_processors = make_env_pre_post_processors(PushtEnv(), config)

    results = []
    for episode in episodes:
        env = gymnasium.vector.SyncVectorEnv([make_env])
        steps = []
        block_poses = []

        def before_step(env, episode=episode, steps=steps, block_poses=block_poses):
            block = env.envs[0].unwrapped.block
            block_poses.append((*block.position, block.angle))
            (seed,) = request_seeds(np.array([0]), np.array([episode]), np.array([len(steps)]))
            torch.manual_seed(seed)
            steps.append(seed)

        played = rollout(env, policy, *env_processors, *processors, seeds=[episode], render_callback=before_step)
        has_moved = np.abs(np.subtract(block_poses[-1], block_poses[0])).max() > 5
        results.append((played["action"][0].numpy(), has_moved))
    return results


def run_actions(run_folder):
    """The (steps, size) actions of each trial of a run, in the order of the episodes."""
    with open_store(Path(run_folder)) as store:
        trial_ids = sorted(outcome.id for outcome in store.outcomes())
        return [store.rollout(trial_id)[1] for trial_id in trial_ids]
