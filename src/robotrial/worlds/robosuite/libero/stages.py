"""How far a LIBERO trial has got: its stages, and what went wrong on the way.

The stages have the same names in every task, so that a suite has one funnel. They do not name objects, because a goal
leaves their order open: the stages of the second object are those of whichever is not placed first.
"""

from dataclasses import dataclass, field
from typing import Any

from robotrial.worlds.robosuite.libero.goal import Move, Operation, Subtasks
from robotrial.worlds.robosuite.libero.scene import ObjectReading, Reading

DROP_HEIGHT = 0.02
"""A falling object is dropped once it is this far below where it was last held, in metres."""

_CARRYING = ("reached", "grasped", "lifted", "placed")
_PUSHING = ("reached", "pushed", "placed")
_OBJECT_STAGES = ("reached", "grasped", "lifted", "pushed", "placed")
_SECOND = "_second_object"

STAGES = (
    *("reached_drawer", "reached_door", "opened", "reached_knob", "turned_on", "turned_off"),
    *_OBJECT_STAGES,
    *(stage + _SECOND for stage in _OBJECT_STAGES),
    "closed",
)
"""Every stage that a task can have, in the order of the funnel."""


@dataclass
class _ObjectHistory:
    """What has happened to an object that the goal moves."""

    stages: set[str] = field(default_factory=set)
    held_height: float | None = None
    """Where it was last held. `None` if it never was, or has been left at its place since."""
    drop_step: int | None = None
    """When it fell, unless it has been lifted or placed since."""
    was_carried: bool = False
    """Whether it has ever hung from the hand alone."""
    is_set_down: bool = False
    """Whether it has come onto a support since it last did, without a fall. A drop from there is a topple."""


class StageTracker:
    """Follows one trial through the readings of its scene.

    Attributes:
        reading: The latest reading.
    """

    def __init__(self, subtasks: Subtasks, start: Reading) -> None:
        self.reading = start
        self._subtasks = subtasks
        self._sequences = _stage_sequences(subtasks, start)
        self._step = 0

        self._objects = {move.name: _ObjectHistory() for move in subtasks.moves}
        self._reached_operations: set[Operation] = set()
        self._done_operations: set[Operation] = set()
        self._placed: list[str] = []
        self._ever_held = list(start.conjuncts)
        self._taken_steps: dict[str, int] = {}
        """The last step at which each object was taken up, or each joint came to be moved."""

    def advance(self, reading: Reading) -> None:
        """Take the reading after a step."""
        self._step += 1
        newly_taken = _taken(reading) - _taken(self.reading)
        if any(reading.objects[name].is_grasped for name in self._objects):  # What comes along with it is no mistake.
            newly_taken -= set(self._subtasks.wrong_parts)
        self._taken_steps |= dict.fromkeys(newly_taken, self._step)
        self.reading = reading

        for index, holds in enumerate(reading.conjuncts):
            self._ever_held[index] |= holds
        for move in self._subtasks.moves:
            self._follow_object(move)
        for operation in self._subtasks.operations:
            if any(reading.joints[joint].is_reached for joint in operation.joints):
                self._reached_operations.add(operation)
            if self._is_done(operation):
                self._done_operations.add(operation)

    def stages(self) -> dict[str, bool]:
        """Whether the trial has reached each stage of its own task so far, in order."""
        reached = set()
        for name, history in self._objects.items():
            reached |= history.stages
            if self._placed and name != self._placed[0]:
                reached |= {stage + _SECOND for stage in history.stages}

        operations = self._subtasks.operations
        reached |= {_reach_stage(operation, self.reading) for operation in self._reached_operations}
        unfinished = {operation.stage for operation in operations if operation not in self._done_operations}
        reached |= {operation.stage for operation in operations} - unfinished

        own_stages = {stage for sequence in self._sequences for stage in sequence}
        return {stage: stage in reached for stage in STAGES if stage in own_stages}

    def missed_stage(self) -> str | None:
        """In the first subtask that was never finished, the stage after the furthest that was reached."""
        reached = self.stages()
        for sequence in self._sequences:
            missed = None
            for stage in reversed(sequence):
                if reached[stage]:
                    break
                missed = stage
            if missed is not None:
                return missed
        return None

    def mishaps(self) -> dict[str, Any]:
        """The keys of the trial's record about what went wrong and was not made good."""
        drops = {history.drop_step: history for history in self._objects.values() if history.drop_step is not None}
        drop_step = min(drops, default=None)
        topple_step = min((step for step, history in drops.items() if history.is_set_down), default=None)
        wrong_object = self._wrong_object()
        histories = zip(self._ever_held, self.reading.conjuncts, strict=True)
        return {
            "dropped": drop_step is not None,
            "drop_step": drop_step,
            "toppled": topple_step is not None,
            "topple_step": topple_step,
            "wrong_object": wrong_object,
            "wrong_object_step": None if wrong_object is None else self._taken_steps[wrong_object],
            "goal_part_undone": any(held and not holds for held, holds in histories),
        }

    def _follow_object(self, move: Move) -> None:
        now = self.reading.objects[move.name]
        history = self._objects[move.name]
        is_placed = self._is_placed(move)
        flags = (now.is_reached, now.is_grasped, now.is_lifted, now.is_pushed, is_placed)
        history.stages |= {stage for stage, holds in zip(_OBJECT_STAGES, flags, strict=True) if holds}
        if is_placed and move.name not in self._placed:
            self._placed.append(move.name)

        if now.is_lifted or is_placed:  # To let it fall into the basket is no drop.
            history.drop_step = None
        if now.is_grasped:
            history.held_height = now.height
        elif is_placed:
            history.held_height = None
        elif now.is_falling and history.held_height is not None:
            has_fallen = now.height < history.held_height - DROP_HEIGHT
            if has_fallen and history.drop_step is None:
                history.drop_step = self._step
        if history.drop_step is None:
            _follow_support(history, now)

    def _is_placed(self, move: Move) -> bool:
        return all(self.reading.conjuncts[index] for index in move.conjuncts)

    def _is_done(self, operation: Operation) -> bool:
        if operation.conjunct is not None:
            return self.reading.conjuncts[operation.conjunct]
        # A container was open far enough if the object went in.
        return bool(self._placed) or any(self.reading.joints[joint].is_open for joint in operation.joints)

    def _wrong_object(self) -> str | None:
        """The first wrong part that was taken, and after which the trial did not turn to all that is left to do."""
        steps = self._taken_steps
        last_tries = [steps.get(move.name, 0) for move in self._subtasks.moves if not self._is_placed(move)]
        for operation in self._subtasks.operations:
            parts = list(operation.joints)
            if operation.is_last:  # To fill a container is a step towards closing it.
                parts += self._objects
            if operation not in self._done_operations:
                last_tries.append(max((steps.get(part, 0) for part in parts), default=0))
        if not last_tries:
            return None

        taken_since = [name for name in self._subtasks.wrong_parts if steps.get(name, 0) > min(last_tries)]
        return min(taken_since, key=steps.__getitem__, default=None)


def _follow_support(history: _ObjectHistory, now: ObjectReading) -> None:
    """Note whether an object that has not been dropped is carried, or has been set down."""
    if now.is_grasped and not now.is_supported:
        history.was_carried = True
        history.is_set_down = False
    elif now.is_supported and history.was_carried:
        history.is_set_down = True


def _taken(reading: Reading) -> set[str]:
    """The objects that are lifted, and the joints that are far from where they started."""
    lifted = {name for name, state in reading.objects.items() if state.is_lifted}
    moved = {name for name, state in reading.joints.items() if state.is_moved}
    return lifted | moved


def _reach_stage(operation: Operation, reading: Reading) -> str:
    """The name of the stage at which the hand has got to the part that an operation moves."""
    if operation.stage in ("turned_on", "turned_off"):
        return "reached_knob"
    if any(reading.joints[joint].is_slide for joint in operation.joints):
        return "reached_drawer"
    return "reached_door"


def _stage_sequences(subtasks: Subtasks, start: Reading) -> list[tuple[str, ...]]:
    """The stages of each subtask. A trial may do the subtasks in another order."""
    sequences: list[tuple[str, ...]] = []
    for operation in subtasks.operations:
        if operation.is_last:  # The hand has been there to fill it.
            sequences.append((operation.stage,))
        else:
            sequences.append((_reach_stage(operation, start), operation.stage))

    object_stages = _PUSHING if subtasks.pushes else _CARRYING
    if subtasks.moves:
        sequences.append(object_stages)
    if len(subtasks.moves) > 1:
        sequences.append(tuple(stage + _SECOND for stage in object_stages))
    return sorted(sequences, key=lambda sequence: STAGES.index(sequence[-1]))
