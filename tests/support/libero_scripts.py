"""The example's expert with another script for each task of libero_goal, and a user's own stage."""

from examples.libero.policy import Expert

SCRIPTS = {
    "open the middle drawer of the cabinet": {"mistake": "wrong_object"},
    "put the bowl on the stove": {},
    "turn on the stove": {"stop_after": "reached_knob"},
    "put the bowl on the plate": {"mistake": "drop"},
}


class ScriptByTask(Expert):
    def __init__(self):
        self._experts = {prompt: Expert(**arguments) for prompt, arguments in SCRIPTS.items()}

    def infer(self, obs):
        return self._experts[obs["prompt"]].infer(obs)


def own_stages(env, start):
    return {"began": True, "flew": False}
