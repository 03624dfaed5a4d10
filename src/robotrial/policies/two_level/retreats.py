"""`--go-home` and `--post-place-lift`: moving the arm for a learned low level that has ended a skill.

A retreat begins at the step of the stop, and lasts for whole chunks. Its steps count towards the time limit, and
neither level is asked until it is over.
"""

from dataclasses import dataclass, replace

import numpy as np

from robotrial.core.actor import Chunk, Turn
from robotrial.core.capabilities import MovesArmAside
from robotrial.core.commands import FLIPS, PICK, ROTATIONS, Command
from robotrial.core.world import World
from robotrial.policies.two_level.options import HighLevelOptions

_HOME_PATIENCE_STEPS = 25
_LIFT_PATIENCE_STEPS = 10


@dataclass
class _Retreat:
    """One trial's retreat."""

    way: np.ndarray
    """(steps, action size). Its last action is then repeated."""
    patience_steps: int
    """For how long after the way's end the arm is waited for."""
    chunk_steps: int
    """The length of the low level's chunks. Trials that keep to it stay in one batch."""
    played_steps: int = 0

    def next_actions(self, count: int) -> np.ndarray:
        """The actions of the next `count` steps."""
        steps = self.played_steps + np.arange(count)
        self.played_steps += count
        return self.way[np.minimum(steps, len(self.way) - 1)]


class Retreats:
    """The retreats of a worker's trials.

    Args:
        arm: The task, which knows the ways.
        config: The run's options.
        has_high_oracle: Whether the commands are the oracle's. As in ToyBlocks, only then does no lift follow a turn.
    """

    def __init__(self, arm: MovesArmAside, config: HighLevelOptions, has_high_oracle: bool) -> None:
        self._arm = arm
        self._config = config
        self._skills_without_lift = (*FLIPS, *ROTATIONS) if has_high_oracle else ()
        self._by_slot: dict[int, _Retreat] = {}

    def under_way(self, world: World, turn: Turn) -> np.ndarray:
        """Which of a turn's trials go on with a retreat. Those that are over are dropped."""
        for slot, step in zip(turn.slots.tolist(), turn.steps.tolist(), strict=True):
            if slot in self._by_slot and (step == 0 or self._is_over(world, slot)):
                del self._by_slot[slot]
        return np.isin(turn.slots, list(self._by_slot))

    def begin(self, slot: int, command: Command, actions: np.ndarray, held_steps: int) -> None:
        """Start the retreat that follows a skill, if one does.

        Args:
            slot: The trial's slot.
            command: The command whose skill has ended.
            actions: (steps, action size): what the trial plays of its chunk. The retreat is written into it.
            held_steps: How many of the last steps hold the arm still after the stop.
        """
        held = actions[-1]
        if not np.isfinite(held).all():  # Nothing may hide that the policy has broken down.
            return

        if self._config.go_home and command.is_motion and command.skill != PICK:
            way = self._arm.way_home(held)
            patience_steps = _HOME_PATIENCE_STEPS
        elif self._config.post_place_lift and command.skill not in self._skills_without_lift:
            way = self._arm.way_up(held, self._config.post_place_lift)
            patience_steps = _LIFT_PATIENCE_STEPS
        else:
            return

        if len(way):
            retreat = _Retreat(way.astype(actions.dtype), patience_steps, chunk_steps=len(actions))
            actions[-held_steps:] = retreat.next_actions(held_steps)
            self._by_slot[slot] = retreat

    def joined(self, turn: Turn, is_under_way: np.ndarray, of_others: Chunk | None) -> Chunk:
        """The chunk of a whole turn, from the next actions of its retreats and the chunk of its other trials."""
        played: dict[int, np.ndarray] = {}
        for row in np.flatnonzero(is_under_way).tolist():
            retreat = self._by_slot[int(turn.slots[row])]
            played[row] = retreat.next_actions(retreat.chunk_steps)

        other_rows = np.flatnonzero(~is_under_way).tolist()
        done = np.zeros(len(turn.slots), dtype=bool)
        if of_others is not None:
            done[other_rows] = of_others.done
            for place, (row, length) in enumerate(zip(other_rows, of_others.played(), strict=True)):
                played[row] = of_others.actions[:length, place]

        chunk = _padded([played[row] for row in range(len(turn.slots))], done)
        if of_others is None or of_others.tails is None:
            return chunk
        tails = dict(zip(other_rows, of_others.tails, strict=True))
        return replace(chunk, tails=[tails.get(row, played[row][:0]) for row in range(len(turn.slots))])

    def _is_over(self, world: World, slot: int) -> bool:
        retreat = self._by_slot[slot]
        waited_steps = retreat.played_steps - len(retreat.way)
        if waited_steps < 0:
            return False
        return waited_steps >= retreat.patience_steps or self._arm.has_arrived(world, slot, retreat.way[-1])


def _padded(by_trial: list[np.ndarray], done: np.ndarray) -> Chunk:
    """One chunk of each trial's (steps, action size) actions. Zeros, which are not played, fill up the shorter."""
    lengths = np.array([len(actions) for actions in by_trial])
    padded = [np.pad(actions, ((0, lengths.max() - len(actions)), (0, 0))) for actions in by_trial]
    return Chunk(np.stack(padded, axis=1), lengths, done)
