"""The next step towards a goal, from the state as it is. Blocks are turned first, and then put in their places."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from robotrial.core.commands import PICK, PLACE, PLACE_ON_TABLE, Command
from robotrial.goals.goal import Literal
from robotrial.worlds.blocks.cameras.pointing import pixel_of
from robotrial.worlds.blocks.oracle import grasps
from robotrial.worlds.blocks.oracle.destinations import destination, free_spot
from robotrial.worlds.blocks.oracle.orientations import TURNS
from robotrial.worlds.blocks.oracle.snapshot import Snapshot
from robotrial.worlds.blocks.oracle.survey import Survey

_MOVED = 0.02


class StuckError(Exception):
    """No step leads to the goal. The message says why."""


@dataclass(frozen=True)
class Step:
    command: Command
    block: int
    """The one that is handled."""


@dataclass(frozen=True)
class _Errand:
    """A block has to be picked up from here before anything else, although the goal may not ask for it."""

    position: np.ndarray
    aside: bool
    """Whether it is in the way, and so must not go straight to its place in the goal."""


class Plan:
    """It never assumes that a step was taken: an errand ends when its block is seen elsewhere."""

    def __init__(self) -> None:
        self._errands: dict[int, _Errand] = {}

    def next_step(self, survey: Survey) -> Step | None:
        """`None` if the goal holds."""
        self._survey, self._scene, self._needs = survey, survey.scene, survey.needs
        scene, needs = self._scene, self._needs
        self._errands = {
            block: errand
            for block, errand in self._errands.items()
            if block == scene.held or np.linalg.norm(scene.positions[block] - errand.position) < _MOVED
        }
        if scene.held is not None:
            return self._put_down(scene.held)
        if survey.goal_holds():
            return None
        if survey.layout is None:
            raise StuckError(self._why_no_layout())
        if self._errands:
            return self._pick(next(reversed(self._errands)))
        if unturned := [block for block in needs.order if survey.needs_turning(block)]:
            return self._turn(min(unturned, key=lambda block: len(survey.pile_on(block))))
        for block in needs.order:
            if not survey.is_placed(block):
                return self._bring(block)
            if block in needs.bare and not survey.holds(Literal("clear", block)):
                return self._pick(next(b for b in needs.order if b != block and survey.holds(Literal("on", b, block))))
        raise StuckError("the blocks stand as planned, but the goal does not hold.")

    def _why_no_layout(self) -> str:
        scene = self._scene
        for block in sorted(self._survey.lost.intersection(scene.episode.goal.blocks)):
            fallen = scene.positions[block, 2] < scene.episode.table_top[2]
            return f"{self._name(block)} is {'off the table' if fallen else 'out of reach'}."
        return "no arrangement of the blocks satisfies the goal."

    def _name(self, block: int) -> str:
        return self._scene.episode.blocks[block].name

    def _step(self, skill: str, block: int, target: np.ndarray) -> Step:
        return Step(Command(skill, pixel_of(self._scene.episode, target)), block)

    def _pick(self, block: int, freeing: tuple[int, ...] = ()) -> Step:
        """Or first whatever keeps the hand from this block. `freeing` are the blocks that wait for this one to go."""
        scene, grasp = self._scene, partial(grasps.choose_grasp, self._scene, block)
        if pile := self._survey.pile_on(block):
            return self._pick(max(sorted(pile), key=lambda upper: scene.positions[upper, 2]), freeing)
        if grasp(scene.without(block)) is not None:
            return self._step(PICK, block, scene.positions[block])
        if not grasps.is_in_reach(scene, block):
            raise StuckError(f"{self._name(block)} is out of reach.")
        if grasp(scene.keeping([])) is None:  # It is on a corner, and will have fallen when the hand gets there.
            return self._step(PICK, block, scene.positions[block])
        waiting = {block, *freeing}
        buried = [other for other in range(len(scene.poses)) if self._survey.pile_on(other) & waiting]
        if not (others := self._survey.neighbours(scene.positions[block], *waiting, *buried)):
            raise StuckError(f"the fingers do not fit around {self._name(block)} or its neighbours.")
        self._send(block, aside=bool(freeing))
        return self._move_aside(self._obstacle(block, others, grasp), (*freeing, block))

    def _obstacle(self, block: int, others: list[int], attempt: Callable[[Snapshot], np.ndarray | None]) -> int:
        """The first of the others without which the attempt succeeds. If it takes several, the first of all."""
        for other in others:
            if attempt(self._scene.without(block, other, *self._survey.pile_on(other))) is not None:
                return other
        return others[0]

    def _send(self, block: int, aside: bool) -> None:
        earlier = self._errands.pop(block, None)
        self._errands[block] = _Errand(self._scene.positions[block], aside or bool(earlier and earlier.aside))

    def _move_aside(self, block: int, freeing: tuple[int, ...] = ()) -> Step:
        self._send(block, aside=True)
        return self._pick(block, freeing)

    def _turn(self, block: int) -> Step:
        """By the shortest sequence that the hand can do here, unless it is as short to move the block first."""
        survey, scene, skills, best = self._survey, self._scene, TURNS, self._survey.turns(block)
        if best is None:
            raise StuckError(f"the goal allows {self._name(block)} no orientation.")
        if not best or not scene.stands_on_table(block) or survey.pile_on(block):
            return self._pick(block)
        can_do = cache(lambda skill: grasps.choose_turn(scene, block, skill) is not None)
        while (turns := survey.turns(block, skills)) and len(turns) <= len(best) + 1:
            if (impossible := next((skill for skill in turns if not can_do(skill)), None)) is None:
                return self._step(turns[0], block, scene.positions[block])
            skills = tuple(skill for skill in skills if skill != impossible)
        others = survey.neighbours(scene.positions[block], block)
        if others and np.linalg.norm(free_spot(survey, block) - scene.positions[block]) < 2 * _MOVED:
            return self._move_aside(others[0])
        return self._pick(block)

    def _bring(self, block: int) -> Step:
        """Pick a block up, once there is room where it belongs."""
        survey, scene, needs, anchors = self._survey, self._scene, self._needs, self._needs.anchors(block)
        if not anchors or survey.pile_on(block) or not survey.is_ready(block):
            return self._pick(block)
        if block in needs.support and (pile := survey.pile_on(needs.support[block])):
            return self._pick(min(pile))
        place = partial(destination, survey, block)
        if place(scene.without(block)) is not None:
            return self._pick(block)
        own = sorted({*anchors, *needs.under(block)})
        if (target := place(scene.keeping(own))) is not None and (others := survey.neighbours(target, block, *own)):
            others.sort(key=lambda other: other in scene.episode.goal.blocks and survey.is_settled(other))
            return self._move_aside(self._obstacle(block, others, place))
        # The neighbour is askew, or the tower or the row stands too far out.
        base = (needs.under(block) or anchors)[-1]
        return self._move_aside(needs.places[base][0] if base in needs.places else base)

    def _put_down(self, block: int) -> Step:
        survey, scene, needs = self._survey, self._scene, self._needs
        aside = block in self._errands and self._errands[block].aside
        undecided = self._errands.keys() & {*needs.anchors(block), *needs.under(block)}
        ready = needs.anchors(block) and not (aside or undecided or survey.turns(block)) and survey.is_ready(block)
        if not ready or (target := destination(survey, block, scene.without(block))) is None:
            return self._step(PLACE_ON_TABLE, block, free_spot(survey, block))
        if block in needs.support:
            return self._step(PLACE, block, scene.positions[needs.support[block]])
        return self._step(PLACE_ON_TABLE, block, target)
