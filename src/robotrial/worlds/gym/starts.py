"""The factors of a start in a Gymnasium environment: its instruction, and the numbers of its first observation."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

from robotrial.core.factors import Factor, Values
from robotrial.helpers.errors import InputError, describe
from robotrial.helpers.nested import leaves
from robotrial.worlds.gym.episodes import GymEpisode
from robotrial.worlds.gym.simulation import Recipe, Simulation

MOST_NUMBERS = 64
"""How many of an observation's numbers are factors. An array with more, such as a picture, gives none."""
_PROMPT = Factor("prompt", "the prompt is")


def describe_start(recipe: Recipe, episode: GymEpisode) -> Values:
    """Reset a new environment, and read them. Raises `InputError` if the episode cannot start."""
    try:
        with closing(Simulation(recipe, episode.reset_seed)) as simulation:
            numbers = islice(_numbers(simulation.observation), MOST_NUMBERS)
            return {_PROMPT: simulation.first_prompt, **dict(numbers)}
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"Episode {episode.index} cannot start: {describe(error)}") from error


def _numbers(observation: Any) -> Iterator[tuple[Factor, float]]:
    """Each number under its key and its place in its flattened array, as in agent_pos[1]."""
    parts = observation if isinstance(observation, dict) else {"observation": observation}
    for key, part in leaves(parts):
        if isinstance(part, str) or part.size > MOST_NUMBERS:
            continue
        for place, number in enumerate(part.ravel().tolist()):
            name = f"{key}[{place}]" if part.ndim else key
            yield Factor(name, f"the first {name} is"), float(number)
