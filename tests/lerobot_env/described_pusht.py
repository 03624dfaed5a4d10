"""PushT under an id of its own, with prompts of several lengths, as an environment of a user's might be."""

import gymnasium
from gym_pusht.envs import PushTEnv

STEPS = 40
_PROMPTS = ("Push.", "Push the block onto its outline.", "Go round the grey block, and slide it up to the green one.")


class DescribedPushT(PushTEnv):
    task_description = _PROMPTS[0]

    def reset(self, seed=None, options=None):
        self.task_description = _PROMPTS[(seed or 0) % len(_PROMPTS)]
        return super().reset(seed=seed)


gymnasium.register(
    "DescribedPushT-v0", DescribedPushT, max_episode_steps=STEPS, kwargs={"obs_type": "pixels_agent_pos"}
)
