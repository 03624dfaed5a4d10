"""The steps that an arm takes off the trial's clock, as in ToyBlocks. They are neither counted nor recorded."""

from collections.abc import Callable, Sequence

import numpy as np

from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.physics.base import Physics


def hold(
    physics: Physics, slots: np.ndarray, steps: np.ndarray, controls_of: Callable[[np.ndarray], np.ndarray]
) -> dict[int, str]:
    """Step `slots[i]` for `steps[i]` control steps. Returns the reason for each slot that broke down.

    Args:
        physics: The engine.
        slots: The slots that may hold.
        steps: For how many steps each does.
        controls_of: Gives the controls of the next step, for those of the slots that a mask picks.
    """
    faults: dict[int, str] = {}
    for step in range(steps.max(initial=0)):
        is_holding = (step < steps) & ~np.isin(slots, list(faults))
        faults |= physics.step(slots[is_holding], controls_of(is_holding))
    return faults


def skipped_ticks(episodes: Sequence[BlocksEpisode], steps: Sequence[int]) -> np.ndarray:
    """How many steps the recording of `episodes[i]` has left out after `steps[i]`. That action goes on for them."""
    ticks = np.zeros(len(episodes), dtype=int)
    for row, (episode, step) in enumerate(zip(episodes, steps, strict=True)):
        of_recording = None if episode.motion is None else episode.motion.skipped_ticks
        if of_recording is not None and step < len(of_recording):
            ticks[row] = of_recording[step]
    return ticks
