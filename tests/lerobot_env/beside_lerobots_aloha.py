"""Saves the actions of lerobot's loop in its first two episodes of ALOHA's insertion. It needs gym-aloha on the path.

python beside_lerobots_aloha.py CHECKPOINT STEPS
"""

import sys

import numpy as np
from lerobot.configs.policies import PreTrainedConfig
from lerobot.envs.configs import AlohaEnv
from lerobot.envs.factory import make_env, make_env_pre_post_processors
from lerobot.policies.factory import make_policy, make_pre_post_processors
from lerobot.scripts.lerobot_eval import rollout


def main(folder, steps):
    env_config = AlohaEnv(episode_length=int(steps))
    config = PreTrainedConfig.from_pretrained(folder)
    config.pretrained_path = folder
    policy = make_policy(config, env_cfg=env_config).eval()
    processors = make_pre_post_processors(config, pretrained_path=folder)
    env_processors = make_env_pre_post_processors(env_config, config)

    env = make_env(env_config)["aloha"][0]
    played = [rollout(env, policy, *env_processors, *processors, seeds=[seed]) for seed in (1000, 1001)]
    np.save("actions.npy", [episode["action"][0].numpy() for episode in played])


if __name__ == "__main__":
    main(*sys.argv[1:])
