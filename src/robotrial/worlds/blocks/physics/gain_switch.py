"""Switching an arm between compliant and stiff gains by the ninth column of its actions, as ToyBlocks does.

A value of up to 0.3 asks for the compliant gains, and one from 0.7 for the stiff ones. Any other keeps the mode.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.gain_modes import COMPLIANT, STIFF, TwoModeEpisode
from robotrial.worlds.blocks.per_slot import PerSlot

HOLD_STEPS = np.array([5, 10])
"""How many control steps an arm holds still after a switch: to the compliant mode, and to the stiff one."""

_COMPLIANT_UP_TO = 0.3
_STIFF_FROM = 0.7
_FIXED = -1
"""In place of a mode, for a slot whose episode has only one set of gains."""


class GainSwitch(PerSlot):
    """Keeps track of the mode that each slot's gains are in."""

    def __init__(self, num_envs: int) -> None:
        self._modes = np.full(num_envs, _FIXED)
        self._episodes: dict[int, TwoModeEpisode] = {}

    def reset(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> None:
        """Put these slots into the modes that their episodes start in."""
        self._modes[slots] = _FIXED
        for slot, episode in zip(slots.tolist(), episodes, strict=True):
            self._episodes.pop(slot, None)
            if isinstance(episode, TwoModeEpisode):
                self._modes[slot] = episode.pd_mode
                self._episodes[slot] = episode

    def switch(self, slots: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, list[BlocksEpisode], np.ndarray]:
        """Put these slots into the modes that the `values` of their actions' ninth column ask for.

        Returns:
            The slots that change their mode, their episodes with the new gains, and the steps that each holds still.
        """
        old_modes = self._modes[slots]
        modes = np.where(values <= _COMPLIANT_UP_TO, COMPLIANT, old_modes)
        modes = np.where(values >= _STIFF_FROM, STIFF, modes)

        has_changed = (modes != old_modes) & (old_modes != _FIXED)
        switched = slots[has_changed]
        new_modes = modes[has_changed]
        self._modes[switched] = new_modes

        episodes = [self.with_present_gains(slot, self._episodes[slot]) for slot in switched.tolist()]
        return switched, episodes, HOLD_STEPS[new_modes]

    def with_present_gains(self, slot: int, episode: BlocksEpisode) -> BlocksEpisode:
        """A slot's episode, with the gains of the mode that its arm is in now."""
        if not isinstance(episode, TwoModeEpisode) or self._modes[slot] == episode.pd_mode:
            return episode
        return replace(episode, gains=episode.other_gains)


def modes_of(start: int, values: np.ndarray) -> np.ndarray:
    """The mode that each of a trial's actions was carried out in.

    Args:
        start: The mode that the trial started in.
        values: (steps,): the ninth column of its actions.
    """
    asks_stiff = values >= _STIFF_FROM
    asks_compliant = values <= _COMPLIANT_UP_TO

    # Entry 0 stands for the start, and entry i for the action of step i.
    asked_modes = np.append(start, np.where(asks_stiff, STIFF, COMPLIANT))
    has_asked = np.append(True, asks_stiff | asks_compliant)
    last_to_ask = np.maximum.accumulate(np.where(has_asked, np.arange(len(has_asked)), 0))
    return asked_modes[last_to_ask[1:]]
