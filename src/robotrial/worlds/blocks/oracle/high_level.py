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
"""How often one skill is tried with one block, since the trial last came nearer to its goal than ever before."""
PATIENCE_S = 60
"""How many seconds may pass since then, over a low level that does not say when a skill ends."""

_MAX_SETTLING_S = 4
"""How long the oracle waits at most for a captured start, or a trial that it takes over, to come to rest."""

# A command is out of date when a block has moved or turned by more than this.
_MOVED_DISTANCE = 0.015  # m
_TURNED_ANGLE = 0.25  # rad, taken as the largest change in the rotation matrix

_NEAR_HAND = 0.2
"""A block this near to the gripper's base may be between the fingers."""


class OracleHighLevel(HighOracle):
    """A high level that plans every command from the goal and the true state.

    Args:
        mid_skill: Whether it is also asked in the middle of skills.
        obeyed: Whether the commands that are carried out are its own.
    """

    def __init__(self, mid_skill: bool = False, obeyed: bool = True) -> None:
        self._mid_skill = mid_skill
        self._obeyed = obeyed
        self._planners: dict[int, _TrialPlanner] = {}

    def command(self, world: World, turn: Turn) -> Sequence[Command]:
        """The next command of each trial."""
        assert isinstance(world, BlocksWorld)
        commands = []
        for slot, step in zip(turn.slots.tolist(), turn.steps.tolist(), strict=True):
            if step == 0:
                self._planners[slot] = _TrialPlanner(world, slot, self._mid_skill, self._obeyed)
            commands.append(self._planners[slot].command(step))
        return commands

    def expected_calls(self, world: World, slot: int) -> int:
        """How many commands solve a slot's episode if the hand needs no room made, with 1 for the final `done`."""
        assert isinstance(world, BlocksWorld)
        survey = Survey(world, slot, Snapshot.of(world, slot))
        return survey.commands_left() + 1


class _TrialPlanner:
    """The high-level oracle's state in one trial. `now` is always the number of control steps since it began."""

    def __init__(self, world: BlocksWorld, slot: int, mid_skill: bool, obeyed: bool) -> None:
        self._world = world
        self._slot = slot
        self._mid_skill = mid_skill
        self._obeyed = obeyed
        self._begins_midway = world.episodes[slot].unsettled or world.steps_taken(slot) > 0

        self._plan = Plan()
        self._survey: Survey | None = None
        self._running: _RunningStep | None = None

        # The nearest that the trial has come to its goal, when that was, and what has been tried since.
        self._fewest_commands_left = inf
        self._last_progress = 0
        self._tries: Counter[tuple[str, int]] = Counter()

    def command(self, now: int) -> Command:
        """The command for the present state. It is `done`, with a reason, if the oracle is stuck."""
        scene = Snapshot.of(self._world, self._slot)
        try:
            return self._next_command(scene, now)
        except StuckError as error:
            return self._finish(scene, now, reason=str(error))

    def _next_command(self, scene: Snapshot, now: int) -> Command:
        if self._running is not None and (not self._mid_skill or self._running.is_over(scene)):
            self._running = None

        if self._running is None:
            if self._should_wait_for_blocks(scene, now):
                return Command(WAIT)
            step = self._plan_anew(scene, now)
            if step is None:
                return self._finish(scene, now)
            self._running = _RunningStep(step, scene)

        if self._obeyed:
            self._check_patience(self._running.step, scene, now)
        return self._running.command(scene)

    def _finish(self, scene: Snapshot, now: int, reason: str = "") -> Command:
        """Say `done`, unless it is too early to tell.

        In the middle of another's trial, a tower that looks right may be toppling, and an empty hand may be closed.
        """
        is_quiet = scene.at_rest and scene.hand_open
        if self._may_wait(scene, now) and not is_quiet:
            return Command(WAIT)
        return Command(DONE, reason=reason)

    def _should_wait_for_blocks(self, scene: Snapshot, now: int) -> bool:
        """Whether a block that has not come to rest could move away from where a command would point."""
        if self._mid_skill or scene.at_rest or not self._may_wait(scene, now):
            return False
        return not _all_blocks_stand(scene)

    def _may_wait(self, scene: Snapshot, now: int) -> bool:
        """Whether blocks may move by themselves, after a start in mid-trial or a shove, with nothing in the hand."""
        is_early = now < _MAX_SETTLING_S * CONTROL_HZ
        is_restless = (self._begins_midway and is_early) or scene.episode.shove is not None
        return self._obeyed and is_restless and scene.held is None

    def _plan_anew(self, scene: Snapshot, now: int) -> Step | None:
        if not self._obeyed:  # Whoever is obeyed instead may be on another way to the goal.
            self._survey = None
        self._survey = Survey(self._world, self._slot, scene, earlier=self._survey)

        commands_left = self._survey.commands_left()
        if commands_left < self._fewest_commands_left:
            self._fewest_commands_left = commands_left
            self._last_progress = now
            self._tries.clear()
        return self._plan.next_step(self._survey)

    def _check_patience(self, step: Step, scene: Snapshot, now: int) -> None:
        """Count this try at a step. Raises `StuckError` if there has been no progress for too long."""
        if self._mid_skill:
            if now - self._last_progress > PATIENCE_S * CONTROL_HZ:
                raise StuckError(f"no progress in {PATIENCE_S} s.")
            return

        skill = step.command.skill
        self._tries[skill, step.block] += 1
        if self._tries[skill, step.block] > MAX_TRIES:
            raise StuckError(f"no progress after {MAX_TRIES} tries of '{skill}' with {scene.name_of(step.block)}.")


class _RunningStep:
    """A step that the low level is working on, and what has been seen of its skill."""

    def __init__(self, step: Step, scene: Snapshot) -> None:
        self.step = step
        self._start = scene
        self._has_held = scene.held is not None

    def command(self, scene: Snapshot) -> Command:
        """The step's command. That of a push follows the two blocks, as it does in a dataset."""
        step = self.step
        if step.neighbour is None:
            return step.command
        return Step.of_push(scene, step.command.skill, step.block, step.neighbour).command

    def is_over(self, scene: Snapshot) -> bool:
        """Whether the skill has ended, or the blocks have moved so that its command is out of date."""
        skill = self.step.command.skill
        is_push = self.step.command.is_push
        block = self.step.block
        moved = self._moved_blocks(scene)

        if scene.held is not None:
            self._has_held = True
            if skill == PICK or is_push or scene.held != block:
                return True
            another_moved = bool(np.delete(moved, block).any())
            return skill in (PLACE, PLACE_ON_TABLE) and another_moved

        if is_push and not scene.hand_open:  # The hand stays shut between the strokes, and opens after the last.
            return False

        # Fingers that are half closed may be about to grasp, or may not have let go yet.
        is_half_closed = not scene.hand_open and not scene.is_shut
        is_near_hand = np.linalg.norm(scene.positions[block] - scene.hand[:3, 3]) < _NEAR_HAND
        if is_half_closed and is_near_hand:
            return False
        has_had_effect = self._has_held or bool(moved.any())
        return scene.at_rest and has_had_effect

    def _moved_blocks(self, scene: Snapshot) -> np.ndarray:
        """For each block, whether it has moved or turned since the step began."""
        change = np.abs(scene.poses - self._start.poses)
        shifted = change[:, :3, 3].max(axis=1) > _MOVED_DISTANCE * scene.shrink
        turned = change[:, :3, :3].max(axis=(1, 2)) > _TURNED_ANGLE
        return shifted | turned


def _all_blocks_stand(scene: Snapshot) -> bool:
    """Whether each block lies level on something, so that a point at it will still be right in a moment."""
    rests_on = resting_on(scene)
    for block in scene.blocks:
        is_supported = rests_on[block].any() or scene.stands_on_table(block)
        if not (is_supported and scene.is_level(block)):
            return False
    return True
