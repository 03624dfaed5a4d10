"""The high-level oracle: when it plans anew, when it keeps to a command, and when it gives up."""

from collections import Counter
from collections.abc import Sequence
from math import inf

import numpy as np

from robotrial.core.actor import Turn
from robotrial.core.commands import DONE, PICK, PLACE, PLACE_ON_TABLE, WAIT, Command
from robotrial.core.levels import HighOracle
from robotrial.core.world import World
from robotrial.worlds.blocks.oracle.clearance import resting_on
from robotrial.worlds.blocks.oracle.plan import Plan, Step, StuckError
from robotrial.worlds.blocks.oracle.snapshot import Snapshot
from robotrial.worlds.blocks.oracle.survey import Survey
from robotrial.worlds.blocks.workcell import CONTROL_HZ
from robotrial.worlds.blocks.world import BlocksWorld

MAX_TRIES = 6
"""Of one skill with one block, since the trial last came nearer to its goal than ever before."""
PATIENCE_S = 60
"""The same in seconds, over a low level that does not say when a skill ends."""

_SETTLING_S = 4
_SHIFTED, _TURNED = 0.015, 0.25
"""Metres and radians by which a block must move before a command is out of date."""


class OracleHighLevel(HighOracle):
    """It plans every command from the goal and the true state.

    Args:
        mid_skill: Whether it is also asked in the middle of skills.
        obeyed: Whether the commands that are carried out are its own.
    """

    def __init__(self, mid_skill: bool = False, obeyed: bool = True) -> None:
        self._mid_skill, self._obeyed = mid_skill, obeyed
        self._guides: dict[int, _Guide] = {}

    def command(self, world: World, turn: Turn) -> Sequence[Command]:
        assert isinstance(world, BlocksWorld)
        for slot in turn.slots[turn.steps == 0].tolist():
            self._guides[slot] = _Guide(world, slot, self._mid_skill, self._obeyed)
        trials = zip(turn.slots.tolist(), turn.steps.tolist(), strict=True)
        return [self._guides[slot].command(step) for slot, step in trials]

    def expected_calls(self, world: World, slot: int) -> int:
        assert isinstance(world, BlocksWorld)
        return Survey(world, slot, Snapshot.of(world, slot)).commands_left() + 1


class _Guide:
    """The oracle in one trial."""

    def __init__(self, world: BlocksWorld, slot: int, mid_skill: bool, obeyed: bool) -> None:
        self._world, self._slot, self._mid_skill, self._obeyed = world, slot, mid_skill, obeyed
        self._plan = Plan()
        self._survey: Survey | None = None
        self._running: _Running | None = None
        self._tries: Counter[tuple[str, int]] = Counter()
        self._fewest_left, self._progress_at = inf, 0

    def command(self, now: int) -> Command:
        scene = Snapshot.of(self._world, self._slot)
        try:
            if self._running is None or not self._mid_skill or self._running.is_over(scene):
                self._running = None
                if not self._mid_skill and self._is_early(scene, now) and not (scene.at_rest or _all_stand(scene)):
                    return Command(WAIT)
                if (step := self._plan_anew(scene, now)) is None:
                    return self._end(scene, now)
                self._running = _Running(step, scene)
            if self._obeyed:
                self._check_patience(self._running.step, scene, now)
        except StuckError as error:
            return self._end(scene, now, str(error))
        return self._running.step.command

    def _end(self, scene: Snapshot, now: int, reason: str = "") -> Command:
        """In a captured start, a tower that looks right may be toppling, and an empty hand may be closed."""
        if self._is_early(scene, now) and not (scene.at_rest and scene.hand_open):
            return Command(WAIT)
        return Command(DONE, reason=reason)

    def _is_early(self, scene: Snapshot, now: int) -> bool:
        return self._obeyed and scene.episode.unsettled and scene.held is None and now < _SETTLING_S * CONTROL_HZ

    def _plan_anew(self, scene: Snapshot, now: int) -> Step | None:
        # Whoever is obeyed instead may be on another way to the goal.
        self._survey = Survey(self._world, self._slot, scene, self._survey if self._obeyed else None)
        if (left := self._survey.commands_left()) < self._fewest_left:
            self._fewest_left, self._progress_at = left, now
            self._tries.clear()
        return self._plan.next_step(self._survey)

    def _check_patience(self, step: Step, scene: Snapshot, now: int) -> None:
        if self._mid_skill:
            if now - self._progress_at > PATIENCE_S * CONTROL_HZ:
                raise StuckError(f"no progress in {PATIENCE_S} s.")
            return
        self._tries[step.command.skill, step.block] += 1
        if self._tries[step.command.skill, step.block] > MAX_TRIES:
            name = scene.episode.blocks[step.block].name
            raise StuckError(f"no progress after {MAX_TRIES} tries of '{step.command.skill}' with {name}.")


def _all_stand(scene: Snapshot) -> bool:
    """Whether each block lies level on something, so that a point at it will still be right in a moment."""
    carried = [row.any() for row in resting_on(scene)]
    return all(scene.is_level(block) if on else scene.stands_on_table(block) for block, on in enumerate(carried))


class _Running:
    """A command, and what has been seen of its skill."""

    def __init__(self, step: Step, scene: Snapshot) -> None:
        self.step, self._before, self._was_held = step, scene, scene.held is not None

    def is_over(self, scene: Snapshot) -> bool:
        skill, block = self.step.command.skill, self.step.block
        change = np.abs(scene.poses - self._before.poses)
        shifted = change[:, :3, 3].max(axis=1) > _SHIFTED * scene.shrink
        moved = shifted | (change[:, :3, :3].max(axis=(1, 2)) > _TURNED)
        if scene.held is not None:
            self._was_held = True
            if skill == PICK or scene.held != block:
                return True
            return skill in (PLACE, PLACE_ON_TABLE) and bool(np.delete(moved, block).any())
        # Fingers that are half closed may be about to grasp, or may not have let go yet.
        let_go = scene.hand_open or scene.is_shut
        near = np.linalg.norm(scene.positions[block] - scene.hand[:3, 3]) < 0.2
        return (let_go or not near) and scene.at_rest and (self._was_held or bool(moved.any()))
