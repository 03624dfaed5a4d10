"""Finding out whether an environment reports its success under `is_success`, as those of LeRobot do."""

from contextlib import closing
from dataclasses import replace

from robotrial.worlds.gym.simulation import Recipe, Simulation
from robotrial.worlds.gym.spaces import ActionCodec

OTHER_KEY = "is_success"
_MAX_STEPS = 2000
"""A longer episode is not played to its end."""


def find_success_key(recipe: Recipe, codec: ActionCodec, seed: int, step_limit: int) -> str:
    """`OTHER_KEY` if an episode has it from its first step on and never has the recipe's key, and else that key.

    Only an environment that has the other key alone in its first step is played any further. It is played to the end,
    because the recipe's key may come in the last step alone.
    """
    try:
        with closing(Simulation(replace(recipe, success_key=OTHER_KEY), seed)) as probe:
            while not probe.is_over and probe.steps < min(step_limit, _MAX_STEPS):
                probe.step(codec.decode(codec.still))
                if recipe.success_key in probe.verdict.keys or not probe.was_judged:
                    return recipe.success_key
    except Exception:  # If the fault has to do with the run, a trial meets it too, and reports it.
        return recipe.success_key
    return OTHER_KEY
