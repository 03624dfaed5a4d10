"""The ninth column of ToyBlocks' actions, and the value of the state that echoes it."""

from typing import Any

import numpy as np

from robotrial.core.actor import Chunk, Turn
from robotrial.core.world import World

PD_MODE, PLAY_MODE = "pd_mode", "play_mode"
_STOP_BELOW = -0.5


def with_lasting_stop(actions: np.ndarray) -> np.ndarray:
    """One trial's play-mode actions, with a stop in all that follow a stop. Resampling then cannot skip it."""
    modes = actions[:, -1]
    has_stopped = np.logical_or.accumulate(modes < _STOP_BELOW)
    return np.column_stack([actions[:, :-1], np.where(has_stopped, -1.0, modes)])


class ModeColumn:
    """In `pd_mode` it chooses the arm's gains, and the world reads it. In `play_mode` -1 says that a skill is done."""

    def __init__(self, kind: str, absolute: bool) -> None:
        self._kind, self._absolute = kind, absolute
        self._echoes: dict[int, float] = {}
        self._counts: dict[int, np.ndarray] = {}

    def echoes(self, turn: Turn) -> np.ndarray:
        for slot in turn.slots[turn.steps == 0].tolist():
            self._echoes[slot], self._counts[slot] = 1.0, np.zeros(2, dtype=int)
        return np.array([[self._echoes[slot]] for slot in turn.slots.tolist()], dtype=np.float32)

    def apply(self, world: World, turn: Turn, chunk: Chunk) -> Chunk:
        """`chunk` has the column. The result is what the world plays."""
        slots, lengths, modes = turn.slots.tolist(), chunk.played(), chunk.actions[..., -1]
        self._echoes |= dict(zip(slots, (modes[lengths - 1, np.arange(len(slots))] > 0.5) * 1.0, strict=True))
        if self._kind == PD_MODE:
            return chunk
        actions = chunk.actions[..., :-1].copy()
        stops = (modes < _STOP_BELOW) & (np.arange(len(modes))[:, None] < lengths)
        done, first = stops.sum(axis=0) > 0, stops.argmax(axis=0)
        for row in np.flatnonzero(done).tolist():  # The arm holds still for the rest of the chunk, on the clock.
            still = actions[first[row] - 1, row].copy() if first[row] else world.hold(turn.slots[[row]])[0]
            still[:7] *= self._absolute
            actions[first[row] :, row] = still
            self._echoes[slots[row]] = 1.0
            self._counts[slots[row]] += (1, lengths[row] - first[row])
        return Chunk(actions, lengths, done)

    def report(self, slot: int) -> dict[str, Any]:
        stops, pauses = self._counts[slot].tolist()
        return {"ll_skill_stops": stops, "ll_pause_steps": pauses} if self._kind == PLAY_MODE else {}
