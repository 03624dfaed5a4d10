"""The axes that add Gaussian noise to the state that a policy receives, and to the actions that it gives."""

import numpy as np

from robotrial.core.variation import Change
from robotrial.core.world import ActionSpace
from robotrial.variations.axes import ActionAxis, ActionContext, ObservationAxis

_BLOCK_STEPS = 64
"""For how many steps noise is drawn at once. Starting a stream takes longer than many a world's step."""
_QUATERNION_SIZE = 4


class StateNoise(ObservationAxis):
    """Each number of the state gets noise with this standard deviation in its own unit, anew at every step."""

    name = "state_noise"
    unit = "state units"
    levels = (0.003, 0.01, 0.03, 0.1)
    max_level = 1000

    def vary_state(self, values: np.ndarray, name: str, step: int, change: Change) -> np.ndarray:
        """Add the noise. Padding stays NaN, and a quaternion gets the length 1."""
        block, row = divmod(step, _BLOCK_STEPS)
        noisy = values + _block_of_noise(change, name, block, values.shape)[row]

        if _ends_in_quaternion(name, values):
            quaternions = noisy[..., -_QUATERNION_SIZE:]
            quaternions /= np.sqrt(np.einsum("...i,...i", quaternions, quaternions))[..., None]
        return noisy


def _ends_in_quaternion(name: str, values: np.ndarray) -> bool:
    if name.endswith("pose"):
        return values.shape[-1:] == (3 + _QUATERNION_SIZE,)
    return "quat" in name and values.shape[-1:] == (_QUATERNION_SIZE,)


class ActionNoise(ActionAxis):
    """Each continuous column of an action gets noise with this standard deviation in its own unit, at every step."""

    name = "action_noise"
    unit = "action units"
    levels = (0.01, 0.03, 0.1, 0.3)
    max_level = 1000

    def vary_actions(self, actions: np.ndarray, context: ActionContext, change: Change) -> np.ndarray:
        """Add the noise of these steps."""
        space = context.space
        width = len(space.low)
        first_block, first_row = divmod(context.step, _BLOCK_STEPS)
        last_block = (context.step + len(actions) - 1) // _BLOCK_STEPS
        blocks = [_block_of_noise(change, "actions", block, (width,)) for block in range(first_block, last_block + 1)]
        noise = np.concatenate(blocks)[first_row : first_row + len(actions)]
        return with_noise(actions, noise, space)


def with_noise(actions: np.ndarray, noise: np.ndarray, space: ActionSpace) -> np.ndarray:
    """Add noise to actions, within the bounds. A value outside them is left for the world to judge, as is a switch."""
    width = len(space.low)
    low, high = space.true_bounds
    own = actions[:, :width]
    gets_noise = (low <= own) & (own <= high)
    if space.is_switch is not None:
        gets_noise &= ~space.is_switch

    noisy = actions.copy()
    np.copyto(noisy[:, :width], np.minimum(np.maximum(own + noise, low), high), where=gets_noise)
    return noisy


def _block_of_noise(change: Change, name: str, block: int, shape: tuple[int, ...]) -> np.ndarray:
    """The noise of one block of steps, as (steps, *shape). The trial remembers its latest block."""
    kept_block, noise = change.memory.get(name, (None, None))
    if kept_block != (block, shape):
        noise = change.rng(name, block).standard_normal((_BLOCK_STEPS, *shape), dtype=np.float32)
        noise *= change.level
        change.memory[name] = ((block, shape), noise)
    return noise
