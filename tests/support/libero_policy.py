"""A script for libero_object:0, and LIBERO's own loop to compare with. Both run in the libero environment."""

import sys

import numpy as np

from robotrial.core.policy import STEP, BasePolicy


class SoupToBasket(BasePolicy):
    """Puts the can of soup into the basket, on a fixed schedule."""

    batched = False
    reproducible = True

    @property
    def metadata(self):
        return {"obs_mode": "state"}

    def infer(self, obs):
        can = obs["objects"]["alphabet_soup_1_pos"]
        basket = obs["objects"]["basket_1_pos"]
        phases = [  # The step at which each ends, the hand's target, and the gripper's command.
            (25, [*can[:2], 0.16], -1),
            (45, [*can[:2], 0.05], -1),
            (55, [*can[:2], 0.05], 1),
            (75, [*can[:2], 0.28], 1),
            (115, [*basket[:2], 0.28], 1),
            (130, [*basket[:2], 0.16], 1),
            (np.inf, [*basket[:2], 0.16], -1),
        ]
        target, gripper = next((target, gripper) for end, target, gripper in phases if obs[STEP] < end)
        move = np.clip(15 * (target - obs["agent"]["eef_pos"]), -1, 1)
        return {"actions": np.array([*move, 0, 0, 0, gripper])}


def plain_loop(actions_file, output):
    """Start state 1 of libero_spatial's task 4, without robotrial: the first observation and the last state."""
    from libero.libero import benchmark
    from libero.libero.envs import OffScreenRenderEnv
    from robosuite.utils.transform_utils import quat2axisangle

    suite = benchmark.get_benchmark_dict()["libero_spatial"]()
    env = OffScreenRenderEnv(bddl_file_name=suite.get_task_bddl_file_path(4), use_camera_obs=False)
    env.seed(1)
    env.reset()
    env.set_init_state(suite.get_task_init_states(4)[1])
    for _ in range(10):
        obs = env.step([0.0] * 6 + [-1.0])[0]
    state = [*obs["robot0_eef_pos"], *quat2axisangle(obs["robot0_eef_quat"]), *obs["robot0_gripper_qpos"]]
    raw = [env.sim.render(256, 256, camera_name=name) for name in ("agentview", "robot0_eye_in_hand")]
    for action in np.load(actions_file):
        env.step(action)
    np.savez(output, state=state, raw=raw, last=env.get_sim_state(), prompt=suite.get_task(4).language)


if __name__ == "__main__":
    plain_loop(*sys.argv[1:])
