"""Playing the trials that are branches: an earlier trial's actions up to a step, and the actor's from there on.

Inside a chunk, the actor is asked at the chunk's own start, under the branch's seed, and the rest of that chunk is
played. So no policy is asked at a step at which it never would be, and the trial's own seed gives the trial again.
"""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from robotrial.config.common import ControlMode
from robotrial.core.actor import Actor, Chunk
from robotrial.core.capabilities import ChangesControlMode
from robotrial.core.trial import Branch, Job
from robotrial.core.world import ActionSpace, World
from robotrial.rollout.scoring import Scoreboard
from robotrial.variations.noise import with_noise


class Branching:
    """Steers the branches among a world's trials. It is false while there are none."""

    def __init__(self, world: World, actor: Actor, board: Scoreboard) -> None:
        self._world = world
        self._actor = actor
        self._board = board
        self._branches: dict[int, Branch] = {}
        self._noise_sources: dict[int, np.random.Generator] = {}

    def __bool__(self) -> bool:
        return bool(self._branches)

    def start(self, jobs: Mapping[int, Job]) -> None:
        """Begin the trials of these slots."""
        for slot, job in jobs.items():
            if job.branch is not None:
                self._branches[slot] = job.branch
                self._noise_sources[slot] = np.random.default_rng(job.branch.seed)

    def clear(self) -> None:
        """Forget all trials."""
        self._branches.clear()

    def finish(self, slot: int, actions: np.ndarray, is_varied: bool) -> dict[str, Any]:
        """End a slot's trial. For a branch, returns the keys of its record that say how it went and was played."""
        if self._branches.pop(slot, None) is None:
            return {}
        return {
            "stage_steps": self._board.stage_steps(slot),
            "gripper_steps": _gripper_steps(actions, self._world.action_space),
            "is_memoryless": self._actor.is_memoryless and not is_varied,
            "actor_control_mode": self._actor.control_mode,
        }

    def takeovers(self, slots: np.ndarray) -> dict[ControlMode | None, np.ndarray]:
        """Those of the slots in which the actor takes over from another, by the other's control mode."""
        by_mode = defaultdict(list)
        for _, slot, branch in self._among(slots):
            if branch.is_takeover:
                by_mode[branch.control_mode].append(slot)
        return {mode: np.array(own_slots) for mode, own_slots in by_mode.items()}

    def reading_actions_as(self, control_mode: ControlMode | None) -> AbstractContextManager[None]:
        """A context in which the world reads actions in this mode. One that cannot ends up in another state."""
        if isinstance(self._world, ChangesControlMode):
            return self._world.reading_actions_as(control_mode)
        return nullcontext()

    def as_told_to_actor(
        self, slots: np.ndarray, steps: np.ndarray, policy_seeds: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The steps and the policy seeds of these slots' next call."""
        steps = steps.copy()
        policy_seeds = policy_seeds.copy()
        for row, _, branch in self._among(slots):
            if steps[row] >= branch.asked_at:
                policy_seeds[row] = branch.seed
            if branch.is_takeover:
                steps[row] -= branch.step
        return steps, policy_seeds

    def skips_ahead(self, slots: np.ndarray) -> np.ndarray:
        """Which of these slots, whose actor has just been asked, now leave out the calls before their branch."""
        is_skipping = np.zeros(len(slots), dtype=bool)
        for row, slot, branch in self._among(slots):
            is_skipping[row] = branch.skips_calls and self._board.steps[slot] < branch.asked_at
        return is_skipping

    def steer(self, slots: np.ndarray, chunk: Chunk, has_skipped: np.ndarray) -> Chunk:
        """The chunk that is played in place of the actor's. The rows that have skipped ahead play none of it."""
        actions = np.array(chunk.actions, dtype=float)
        lengths = np.where(has_skipped, 0, chunk.played())
        for row, slot, branch in self._among(slots):
            played = actions[: lengths[row], row]
            recorded = branch.actions[self._board.steps[slot] :][: len(played)]
            if len(recorded):
                played[: len(recorded)] = recorded
            if branch.noise is not None:
                played[len(recorded) :] = self._noisy(played[len(recorded) :], slot, branch.noise)

        done = None if chunk.done is None else chunk.done & ~has_skipped
        return replace(chunk, actions=actions, lengths=lengths, done=done)

    def _among(self, slots: np.ndarray) -> list[tuple[int, int, Branch]]:
        """The row, the slot and the branch of each of these slots that has one."""
        return [(row, slot, self._branches[slot]) for row, slot in enumerate(slots.tolist()) if slot in self._branches]

    def _noisy(self, actions: np.ndarray, slot: int, deviations: np.ndarray) -> np.ndarray:
        space = self._world.action_space
        rng = self._noise_sources[slot]
        shape = (len(actions), len(space.low))
        has_only_choices = space.is_switch is not None and space.is_switch.all()
        if not has_only_choices:
            return with_noise(actions, rng.standard_normal(shape) * deviations[: len(space.low)], space)

        is_replaced = rng.random((len(actions), 1)) < self._branches[slot].noise_level
        is_valid = np.isfinite(actions)  # No noise may hide that a policy has broken down.
        return np.where(is_replaced & is_valid, rng.uniform(space.low, space.high, shape), actions)


def _gripper_steps(actions: np.ndarray, space: ActionSpace) -> list[tuple[int, bool]]:
    """Each step whose action turns a gripper from open to closed or back, and whether it closes."""
    if space.closing_sign is None:
        return []
    changes = []
    for column in np.flatnonzero(space.closing_sign):
        is_closed = actions[:, column] * space.closing_sign[column] > 0
        turning_rows = np.flatnonzero(is_closed[1:] != is_closed[:-1]) + 1
        changes += [(row + 1, bool(is_closed[row])) for row in turning_rows.tolist()]
    return sorted(changes)
