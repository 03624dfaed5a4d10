"""When the ninth column of the actions changes an arm's gains. The figures are those of ToyBlocks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.gain_modes import COMPLIANT, STIFF, TwoModeEpisode

_COMPLIANT_UP_TO, _STIFF_FROM = 0.3, 0.7
HOLD_STEPS = np.array([5, 10])
"""By the new mode."""
_FIXED = -1


class GainSwitch:
    def __init__(self, num_envs: int) -> None:
        self._modes = np.full(num_envs, _FIXED)
        self._episodes: dict[int, TwoModeEpisode] = {}

    def reset(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> None:
        self._modes[slots] = _FIXED
        for slot, episode in zip(slots.tolist(), episodes, strict=True):
            if isinstance(episode, TwoModeEpisode):
                self._modes[slot], self._episodes[slot] = episode.pd_mode, episode

    def switch(self, slots: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, list[BlocksEpisode], np.ndarray]:
        """The slots that change their mode, their episodes with the new gains, and the steps that each holds still."""
        old = self._modes[slots]
        new = np.where(values >= _STIFF_FROM, STIFF, np.where(values <= _COMPLIANT_UP_TO, COMPLIANT, old))
        changed = (new != old) & (old != _FIXED)
        slots, new = slots[changed], new[changed]
        self._modes[slots] = new
        episodes = [self._episodes[slot] for slot in slots.tolist()]
        tuned: list[BlocksEpisode] = [
            episode if mode == episode.pd_mode else replace(episode, gains=episode.other_gains)
            for episode, mode in zip(episodes, new, strict=True)
        ]
        return slots, tuned, HOLD_STEPS[new]


def modes_of(start: int, values: np.ndarray) -> np.ndarray:
    """The mode that each of a trial's actions was carried out in, given their ninth column."""
    decided = np.append(True, (values >= _STIFF_FROM) | (values <= _COMPLIANT_UP_TO))
    latest = np.maximum.accumulate(np.arange(len(decided)) * decided)
    return np.append(start, np.where(values >= _STIFF_FROM, STIFF, COMPLIANT))[latest[1:]]
