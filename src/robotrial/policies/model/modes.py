"""The mode column, which is the ninth of ToyBlocks' actions, and the value in the state that echoes it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from robotrial.core.actor import Chunk, Turn
from robotrial.core.world import World

PD_MODE = "pd_mode"
"""The column chooses the arm's gains. The world reads it."""
PLAY_MODE = "play_mode"
"""The column is -1 when the model has finished a skill. The world never gets it."""

_STOP = -1.0
_STOP_BELOW = -0.5
_ON_ABOVE = 0.5
_ARM = slice(0, 7)


def with_lasting_stop(actions: np.ndarray) -> np.ndarray:
    """One trial's (T, D) play-mode actions, with a stop in all that follow a stop. Resampling then cannot skip it."""
    modes = actions[:, -1]
    has_stopped = np.logical_or.accumulate(modes < _STOP_BELOW)
    lasting_modes = np.where(has_stopped, _STOP, modes)
    return np.column_stack([actions[:, :-1], lasting_modes])


def _before_stop(actions: np.ndarray) -> np.ndarray:
    """One trial's (T, D) play-mode actions up to the first stop, without the mode column."""
    has_stopped = np.logical_or.accumulate(actions[:, -1] < _STOP_BELOW)
    return actions[~has_stopped, :-1]


@dataclass
class _TrialModes:
    """What one trial's mode column has said so far."""

    echo: float = 1.0
    """The last mode, as 0 or 1. It is 1 at the start and after a stop."""
    stops: int = 0
    pause_steps: int = 0
    """How many steps the model has given the mode 0."""
    hold_steps: int = 0
    """How many steps its chunks have had left after their stops."""
    last_hold_steps: int = 0
    """The same for the last chunk alone."""


class ModeColumn:
    """Reads the mode column of a model's actions, for all slots.

    Args:
        kind: `PD_MODE` or `PLAY_MODE`.
        absolute: Whether the arm's actions are joint targets. If not, zeros hold it still.
    """

    def __init__(self, kind: str, absolute: bool) -> None:
        self._kind = kind
        self._absolute = absolute
        self._trials: dict[int, _TrialModes] = {}

    def echoes(self, turn: Turn) -> np.ndarray:
        """The (B, 1) modes for the next observation. A trial at step 0 starts anew."""
        for slot in turn.slots[turn.steps == 0].tolist():
            self._trials[slot] = _TrialModes()
        return np.array([[self._trials[slot].echo] for slot in turn.slots.tolist()], dtype=np.float32)

    def apply(self, world: World, turn: Turn, chunk: Chunk) -> Chunk:
        """Take a chunk that has the mode column, and return the chunk that the world plays."""
        lengths = chunk.played()
        modes = chunk.actions[..., -1]
        last_modes = modes[lengths - 1, np.arange(len(turn.slots))]
        for slot, mode in zip(turn.slots.tolist(), last_modes.tolist(), strict=True):
            self._trials[slot].echo = float(mode > _ON_ABOVE)

        if self._kind == PD_MODE:
            return chunk
        return self._hold_after_stops(world, turn, chunk)

    def report(self, slot: int) -> dict[str, Any]:
        """The keys for the record of a slot's trial. Only play mode has any."""
        if self._kind != PLAY_MODE:
            return {}
        trial = self._trials[slot]
        return {"ll_skill_stops": trial.stops, "ll_pause_steps": trial.pause_steps, "ll_hold_steps": trial.hold_steps}

    def held_steps(self, slot: int) -> int:
        """How many steps of a slot's last chunk hold the arm still after a stop."""
        return self._trials[slot].last_hold_steps

    def _hold_after_stops(self, world: World, turn: Turn, chunk: Chunk) -> Chunk:
        """The chunk without the mode column. After a stop the arm holds still to its end, while the clock runs."""
        lengths = chunk.played()
        modes = chunk.actions[..., -1]
        actions = chunk.actions[..., :-1].copy()

        is_played = np.arange(len(modes))[:, None] < lengths
        is_stop = (modes < _STOP_BELOW) & is_played
        has_stopped = is_stop.sum(axis=0) > 0
        first_stops = is_stop.argmax(axis=0)

        for row, slot in enumerate(turn.slots.tolist()):
            trial = self._trials[slot]
            end = int(first_stops[row] if has_stopped[row] else lengths[row])
            trial.pause_steps += int(np.sum(np.abs(modes[:end, row]) < _ON_ABOVE))
            trial.last_hold_steps = int(lengths[row]) - end
            trial.hold_steps += trial.last_hold_steps
            if has_stopped[row]:
                actions[end:, row] = self._still_action(world, slot, actions[:end, row])
                trial.echo = 1.0
                trial.stops += 1

        if chunk.tails is None:
            return Chunk(actions, lengths, has_stopped)
        tails = [
            tail[:0, :-1] if stopped else _before_stop(tail)
            for tail, stopped in zip(chunk.tails, has_stopped, strict=True)
        ]
        return Chunk(actions, lengths, has_stopped, tails)

    def _still_action(self, world: World, slot: int, actions_before_stop: np.ndarray) -> np.ndarray:
        """The action that holds a slot's arm still, and leaves its gripper as it was before the stop."""
        if len(actions_before_stop) > 0:
            still = actions_before_stop[-1].copy()
        else:
            slots = np.array([slot])
            still = world.hold(slots)[0]
        if not self._absolute:
            still[_ARM] *= 0  # Unlike an assignment, this keeps a NaN, which must fail the trial.
        return still
