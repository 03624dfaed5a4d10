"""The next step towards a goal, from the state as it is. Blocks are turned first, and then put in their places."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from robotrial.core.commands import PICK, PLACE, PLACE_ON_TABLE, Command
from robotrial.goals import domain
from robotrial.goals.goal import Literal
from robotrial.worlds.blocks.cameras.pointing import aim_at
from robotrial.worlds.blocks.oracle import grasps, strokes, tall_towers
from robotrial.worlds.blocks.oracle.destinations import MOVED_DISTANCE, destination, free_spot
from robotrial.worlds.blocks.oracle.snapshot import Snapshot
from robotrial.worlds.blocks.oracle.survey import Survey
from robotrial.worlds.blocks.orientations import TURNS

_MIN_WORTHWHILE_MOVE = 0.04
"""A block gains no room from a free spot that is nearer than this."""


class StuckError(Exception):
    """No step leads to the goal. The message says why."""


@dataclass(frozen=True)
class Step:
    """A command for the low level, and the block that it handles."""

    command: Command
    block: int
    neighbour: int | None = None
    """The block that a push takes it beside."""

    @classmethod
    def of_push(cls, scene: Snapshot, skill: str, block: int, neighbour: int) -> "Step":
        """A push whose command points at the two blocks, where they are now."""
        point, target = (aim_at(scene.episode, position) for position in scene.positions[[block, neighbour]])
        return cls(Command(skill, point, target=target), block, neighbour)


@dataclass(frozen=True)
class _PendingPick:
    """A block has to be picked up before anything else, although the goal may not ask for it."""

    position: np.ndarray
    """Where the block was when that was decided."""
    aside: bool
    """Whether it is in the way, and so must not go straight to its place in the goal."""


class Plan:
    """Chooses the steps of one trial, one at a time.

    All that it remembers between steps is which blocks it has decided to move, to make room or from behind a tower,
    and which it found no way to push. It never assumes that a step was taken: a pending pick ends when its block is
    seen elsewhere.
    """

    def __init__(self) -> None:
        self._pending: dict[int, _PendingPick] = {}  # By block. The last one is done first.
        self._unpushable: set[int] = set()
        self._moved_from_behind: set[int] = set()  # Each is moved from behind a future tower only once.

    def next_step(self, survey: Survey) -> Step | None:
        """The next step from the surveyed state, or `None` if the goal holds.

        Raises:
            StuckError: If no step leads to the goal.
        """
        self._survey = survey
        self._scene = survey.scene
        self._needs = survey.needs
        self._forget_moved_blocks()

        if self._scene.held is not None:
            return self._put_down(self._scene.held)
        if survey.goal_holds():
            return None
        if survey.layout is None:
            raise StuckError(self._why_no_layout())
        if self._pending:
            return self._pick(list(self._pending)[-1])

        to_turn = [block for block in self._needs.order if survey.needs_turning(block)]
        if to_turn:
            least_buried = min(to_turn, key=lambda block: len(survey.pile_on(block)))
            return self._turn(least_buried)

        for block in self._needs.order:
            if not survey.is_placed(block):
                return self._bring(block)
            if block in self._needs.bare and not survey.holds(Literal("clear", block)):
                return self._pick(self._block_on(block))
        raise StuckError("the blocks stand as planned, but the goal does not hold.")

    # Picking a block up, and making room for the hand.

    def _pick(self, block: int, waiting: tuple[int, ...] = ()) -> Step:
        """Pick a block up, or first whatever keeps the hand from it.

        Args:
            block: The block to pick.
            waiting: The blocks that cannot be picked until this one has gone.
        """
        scene = self._scene
        pile = self._survey.pile_on(block)
        if pile:
            top_of_pile = max(sorted(pile), key=lambda upper: scene.positions[upper, 2])
            return self._pick(top_of_pile, waiting)

        grasp_among = partial(grasps.choose_grasp, scene, block)
        grasp = grasp_among(scene.without(block))
        if grasp is not None:
            top = tall_towers.top_in_the_way(scene, block, grasp)
            if top is None or top in waiting:
                return self._step(PICK, block, scene.positions[block])
            self._add_pending(block, aside=bool(waiting))
            return self._move_aside(top, waiting=(*waiting, block))
        if not grasps.is_in_reach(scene, block):
            raise StuckError(f"{scene.name_of(block)} is out of reach.")
        if grasp_among(scene.keeping([])) is None:  # It is on a corner, and will have fallen when the hand gets there.
            return self._step(PICK, block, scene.positions[block])

        # A neighbour is in the way. It must be one that can go before the blocked ones do.
        blocked = {block, *waiting}
        under_blocked = [other for other in scene.blocks if self._survey.pile_on(other) & blocked]
        neighbours = self._survey.neighbours(scene.positions[block], *blocked, *under_blocked)
        if not neighbours:
            raise StuckError(f"the fingers do not fit around {scene.name_of(block)} or its neighbours.")
        self._add_pending(block, aside=bool(waiting))
        obstacle = self._find_obstacle(block, neighbours, grasp_among)
        return self._move_aside(obstacle, waiting=(*waiting, block))

    def _move_aside(self, block: int, waiting: tuple[int, ...] = ()) -> Step:
        """Pick a block up in order to put it on a free spot."""
        self._add_pending(block, aside=True)
        return self._pick(block, waiting)

    def _find_obstacle(self, block: int, suspects: list[int], attempt: Callable[[Snapshot], np.ndarray | None]) -> int:
        """The first suspect without which an attempt with `block` succeeds. If it takes several, the first of all."""
        for suspect in suspects:
            obstacles = self._scene.without(block, suspect, *self._survey.pile_on(suspect))
            if attempt(obstacles) is not None:
                return suspect
        return suspects[0]

    def _add_pending(self, block: int, aside: bool) -> None:
        """Make a block the most urgent pending pick. One that was to go aside still is."""
        earlier = self._pending.pop(block, None)
        if earlier is not None and earlier.aside:
            aside = True
        self._pending[block] = _PendingPick(self._scene.positions[block], aside)

    def _forget_moved_blocks(self) -> None:
        """End the pending picks whose block has been put down elsewhere."""
        still_pending = {}
        for block, pending in self._pending.items():
            distance = np.linalg.norm(self._scene.positions[block] - pending.position)
            if block == self._scene.held or distance < MOVED_DISTANCE:
                still_pending[block] = pending
        self._pending = still_pending

    # Turning a block.

    def _turn(self, block: int) -> Step:
        """Turn a block where it stands, or first get it or a neighbour to where there is room for that."""
        survey = self._survey
        scene = self._scene
        position = scene.positions[block]
        fewest_turns = survey.turns(block)
        if fewest_turns is None:
            raise StuckError(f"the goal allows {scene.name_of(block)} no orientation.")
        is_only_askew = not fewest_turns
        if is_only_askew or not scene.stands_on_table(block) or survey.pile_on(block):
            return self._pick(block)

        # With more than one extra turn, it is as short to move the block first.
        turns = self._feasible_turns(block, max_length=len(fewest_turns) + 1)
        if turns:
            return self._step(turns[0], block, position)

        neighbours = survey.neighbours(position, block)
        if neighbours and np.linalg.norm(free_spot(survey, block) - position) < _MIN_WORTHWHILE_MOVE:
            return self._move_aside(neighbours[0])
        return self._pick(block)

    def _feasible_turns(self, block: int, max_length: int) -> tuple[str, ...] | None:
        """The shortest sequence of turns that the hand can do where the block stands, unless that is too long."""

        @cache
        def is_feasible(skill: str) -> bool:
            return grasps.choose_turn(self._scene, block, skill) is not None

        skills = TURNS
        while True:
            turns = self._survey.turns(block, skills)
            if not turns or len(turns) > max_length:
                return None
            infeasible = next((skill for skill in turns if not is_feasible(skill)), None)
            if infeasible is None:
                return turns
            skills = tuple(skill for skill in skills if skill != infeasible)

    # Taking a block to its place in the layout.

    def _bring(self, block: int) -> Step:
        """Push a block or pick it up, once there is room where it belongs."""
        survey = self._survey
        needs = self._needs
        base = survey.base_in_the_way(block)
        if base is not None:
            return self._pick(base)
        if not needs.anchors(block) or survey.pile_on(block) or not survey.is_ready(block):
            return self._pick(block)

        if block in needs.pushed and self._scene.stands_on_table(block):
            push = self._push(block)
            if push is not None:
                return push
            self._unpushable.add(block)

        if block in needs.support:
            pile_on_support = survey.pile_on(needs.support[block])
            if pile_on_support:
                return self._pick(min(pile_on_support))
            for cut_off in tall_towers.to_be_cut_off(self._scene, needs, block):
                if cut_off not in self._moved_from_behind:
                    self._moved_from_behind.add(cut_off)
                    return self._move_aside(cut_off)

        if destination(survey, block, self._scene.without(block)) is not None:
            return self._pick(block)
        return self._move_aside(self._obstacle_at_destination(block))

    def _push(self, block: int) -> Step | None:
        """The push that takes a block to its place, or `None` if no way is free."""
        neighbour = self._needs.pushed[block]
        relations = [literal for literal in self._needs.facts[block] if literal.predicate in domain.BESIDE]
        skill = strokes.choose_side(self._scene, self._survey.predicates, block, neighbour, relations)
        if skill is None:
            return None
        return Step.of_push(self._scene, skill, block, neighbour)

    def _obstacle_at_destination(self, block: int) -> int:
        """The block that has to move, when the hand cannot put this one where it belongs."""
        survey = self._survey
        scene = self._scene
        needs = self._needs
        anchors = needs.anchors(block)
        tower = needs.under(block)

        destination_among = partial(destination, survey, block)
        must_stay = sorted({*anchors, *tower})
        target = destination_among(scene.keeping(must_stay))
        if target is not None:
            suspects = survey.neighbours(target, block, *must_stay)
            if suspects:
                suspects.sort(key=self._is_finished)  # Undoing work is the last resort.
                return self._find_obstacle(block, suspects, destination_among)

        # The neighbour is askew, or the tower or the row stands too far out.
        base = tower[-1] if tower else anchors[-1]
        if base in needs.places:
            first_of_row, _ = needs.places[base]
            return first_of_row
        return base

    def _put_down(self, block: int) -> Step:
        """Put the held block in its place in the layout if it can go there now, and on a free spot if not."""
        survey = self._survey
        scene = self._scene
        target = None
        if self._may_go_to_its_place(block):
            target = destination(survey, block, scene.without(block))

        if target is None:
            return self._step(PLACE_ON_TABLE, block, free_spot(survey, block, makes_room=block in self._pending))
        if block in self._needs.support:
            return self._step(PLACE, block, scene.positions[self._needs.support[block]])
        return self._step(PLACE_ON_TABLE, block, target)

    def _may_go_to_its_place(self, block: int) -> bool:
        """Whether a block has a place on or beside others, and neither it nor they will have to move again."""
        anchors = self._needs.anchors(block)
        if not anchors:
            return False
        if block in self._needs.pushed and block not in self._unpushable:
            return False
        if block in self._pending and self._pending[block].aside:
            return False
        if any(other in self._pending for other in anchors + self._needs.under(block)):
            return False
        return not self._survey.turns(block) and self._survey.is_ready(block)

    # Looking things up.

    def _is_finished(self, block: int) -> bool:
        """Whether the goal names a block, and it can stay as it is."""
        return block in self._scene.episode.goal.blocks and self._survey.is_settled(block)

    def _block_on(self, lower: int) -> int:
        """A block that is on this one, which must not be clear."""
        others = [block for block in self._needs.order if block != lower]
        return next(upper for upper in others if self._survey.holds(Literal("on", upper, lower)))

    def _why_no_layout(self) -> str:
        scene = self._scene
        lost_goal_blocks = self._survey.lost.intersection(scene.episode.goal.blocks)
        if not lost_goal_blocks:
            return "no arrangement of the blocks satisfies the goal."
        block = min(lost_goal_blocks)
        if scene.has_fallen(block):
            return f"{scene.name_of(block)} is off the table."
        return f"{scene.name_of(block)} is out of reach."

    def _step(self, skill: str, block: int, target: np.ndarray) -> Step:
        """A step whose command points at the position `target`."""
        return Step(Command(skill, aim_at(self._scene.episode, target)), block)
