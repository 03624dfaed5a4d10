"""The checks of a world.

Each changes one thing that must not matter. It returns a sentence on what it found wrong, or `None`.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from robotrial.core.world import Evaluation, Sensors, World
from robotrial.workflows.check_world.bench import SLOTS, Bench, Rig, Trace
from robotrial.workflows.check_world.snapshots import Snapshot, evaluation_snapshot, is_image, leaves, report_snapshot

_FULL_BATCH = {slot: slot for slot in range(SLOTS)}
"""Each slot plays the episode of its own number."""
_ALL_SLOTS = range(SLOTS)
_TWO_SLOTS = (0, 2)
"""Slots to ask for whose rows are not simply the first ones."""


def shapes(bench: Bench) -> str | None:
    """Every array has the promised shape, after a reset and after steps, and a slot's row is its own."""
    rig = bench.rig(SLOTS)
    rig.reset(_FULL_BATCH)
    problems = _wrong_shapes(rig, bench.sensors)
    if problems:
        return problems[0]

    for _ in range(bench.steps):
        rig.step(_ALL_SLOTS)
    problems = _wrong_shapes(rig, bench.sensors)
    if problems:
        return problems[0]

    mismatch = bench.differ(rig.look(2), rig.look(2, among=[1, 2]))
    if mismatch:
        return f"Between a slot's row in a batch and the slot observed alone, {mismatch}."

    if rig.evaluation.over is not None:
        for slot in np.flatnonzero(rig.evaluation.over).tolist():
            rig.world.report(slot)  # As at the end of a trial, where a world may find that it cannot be scored.
    return None


def resets_repeat(bench: Bench) -> str | None:
    """An episode plays the same in two new worlds."""
    return bench.diverge(bench.alone, bench.rig().play({0: 0}))


def earlier_episodes(bench: Bench) -> str | None:
    """An episode plays the same after another episode, and then after itself."""
    rig = bench.rig()
    rig.play({0: 1})
    divergence = bench.diverge(bench.alone, rig.play({0: 0}))
    if divergence:
        return divergence
    return bench.diverge(bench.alone, rig.play({0: 0}))


def batch_size(bench: Bench) -> str | None:
    """An episode plays the same in a world of one slot and in a world of several."""
    return bench.diverge(bench.alone, bench.in_batch)


def slot_position(bench: Bench) -> str | None:
    """An episode plays the same in the first slot and in the last."""
    last = SLOTS - 1
    return bench.diverge(bench.in_batch, bench.rig(SLOTS).play({last: 0}, slot=last))


def other_slots(bench: Bench) -> str | None:
    """An episode plays the same while other slots are stepped, and one of them is reset."""
    rig = bench.rig(SLOTS)

    def reset_neighbour_halfway(step: int) -> None:
        if step == bench.steps // 2:
            rig.reset({1: 2})

    crowded = rig.play(_FULL_BATCH, between=reset_neighbour_halfway)
    return bench.diverge(bench.in_batch, crowded)


def only_chosen_slots(bench: Bench) -> str | None:
    """A slot that is not stepped stays as it is."""
    rig = bench.rig(SLOTS)
    rig.reset(_FULL_BATCH)
    rig.step(_ALL_SLOTS)  # What moves would drift on in a world that steps every slot.

    before = rig.state(1) | rig.look(1)
    for _ in range(bench.steps):
        rig.step([0, 2])
    after = rig.state(1) | rig.look(1)

    mismatch = bench.differ(before, after)
    if mismatch:
        return f"In a slot that was not stepped, {mismatch}."
    return None


def first_frame(bench: Bench) -> str | None:
    """The first observation after a reset shows the new scene."""
    rig = bench.rig()
    rig.play({0: 1})
    rig.reset({0: 0})
    first_look = rig.look(0)

    mismatch = bench.differ(first_look, rig.look(0))
    if mismatch:
        return f"Between the first and a second look at the start, {mismatch}."

    in_new_world = {name: value for name, value in bench.alone[0].items() if name in first_look}
    mismatch = bench.differ(first_look, in_new_world)
    if mismatch:
        return f"Between the start in a new world and the start after another episode, {mismatch}."

    return _placeholder_image(bench, rig)


def evaluate_is_pure(bench: Bench) -> str | None:
    """A second call of `evaluate` gives the same answer, and does not change how the episode plays."""
    rig = bench.rig()
    problems = []

    def evaluate_again(step: int) -> None:
        first = evaluation_snapshot(rig.evaluation, 0)
        second = evaluation_snapshot(rig.world.evaluate(), 0)
        mismatch = bench.differ(first, second)
        if mismatch:
            problems.append(f"In a second call at step {step}, {mismatch}.")

    trace = rig.play({0: 0}, between=evaluate_again)
    if problems:
        return problems[0]
    return bench.diverge(bench.alone, trace)


def observe_is_pure(bench: Bench) -> str | None:
    """An episode plays the same if it is observed before every step."""
    rig = bench.rig()
    return bench.diverge(bench.alone, rig.play({0: 0}, between=lambda _: rig.look(0)))


def snapshots_restore(bench: Bench) -> str | None:
    """An episode goes on from a snapshot as it did without one: in another slot, and then again in its own."""
    rig = bench.rig(SLOTS)
    saved = []

    def save(step: int) -> None:
        if step <= bench.steps // 2:  # The episode may end before that.
            saved.append(rig.save(0))

    mismatch = bench.diverge(bench.in_batch, rig.play({0: 0}, between=save))
    if mismatch:
        return f"Taking snapshots changes the episode. {mismatch}"
    if not saved:
        return None

    first_step = len(saved) - 1
    rig.reset({0: 0})
    for _ in range(first_step):
        rig.step([0])
    uninterrupted = _play_on(rig, 0, bench.steps - first_step)

    for slot in (SLOTS - 1, 0):
        rig.reset({1: 1})
        rig.reset({slot: 0})
        neighbour = rig.state(1)
        rig.restore(slot, saved[-1])
        mismatch = bench.differ(neighbour, rig.state(1))
        if mismatch:
            return f"In a slot that was not restored, {mismatch}."

        mismatch = bench.diverge(uninterrupted, _play_on(rig, slot, bench.steps - first_step), first_step)
        if mismatch:
            which = "A second restore of a snapshot" if slot == 0 else "A restore into another slot"
            return f"{which} changes the episode. {mismatch}"
    return None


CHECKS: dict[str, Callable[[Bench], str | None]] = {
    "shapes": shapes,
    "resets repeat": resets_repeat,
    "earlier episodes do not leak": earlier_episodes,
    "other slots do not leak": other_slots,
    "batch size does not matter": batch_size,
    "slot position does not matter": slot_position,
    "only the chosen slots step": only_chosen_slots,
    "the first frame is fresh": first_frame,
    "evaluate() changes nothing": evaluate_is_pure,
    "observe() changes nothing": observe_is_pure,
}
"""Each check by the name that the user sees, in the order in which they run."""
SNAPSHOT_CHECK = "snapshots restore"
"""The name of `snapshots_restore`, which runs last, and only for a world that takes snapshots."""


def _play_on(rig: Rig, slot: int, steps: int) -> Trace:
    """The trace of a running slot from here on, while slot 1 runs too. It ends with the trial's report."""
    trace = [rig.state(slot) | rig.look(slot)]
    for _ in range(steps):
        if slot not in rig.running:
            break
        rig.step([slot, 1])
        trace.append(rig.state(slot))

    trace[-1] |= rig.look(slot) | report_snapshot(rig.world, slot)
    return trace


def _placeholder_image(bench: Bench, rig: Rig) -> str | None:
    """Find a camera whose first image is blank, or the same whatever the scene."""
    start, later = _first_two_looks(rig, episode=0)
    other_start, other_later = _first_two_looks(rig, episode=1)
    for name, image in start.items():
        if not is_image(image):
            continue
        if _is_blank(image) and not _is_blank(later[name]):
            return f"{name} is blank until the first step."

        starts_alike = np.array_equal(image, other_start[name])
        if starts_alike and bench.differ({name: later[name]}, {name: other_later[name]}):
            return f"{name} is the same at the start of two episodes, and differs after a step of holding still."
    return None


def _first_two_looks(rig: Rig, episode: int) -> tuple[Snapshot, Snapshot]:
    """An episode's observations at its start, and after one step of holding still."""
    rig.reset({0: episode})
    start = rig.look(0)
    rig.step([0], still=True)
    return start, rig.look(0)


def _is_blank(image: np.ndarray) -> bool:
    return bool(np.ptp(image) == 0)


def _wrong_shapes(rig: Rig, sensors: Sensors) -> list[str]:
    """A sentence for each value of a world of `SLOTS` slots that has the wrong shape or type."""
    return [
        *_wrong_world_shapes(rig.world),
        *_wrong_evaluation_shapes(rig.evaluation),
        *_wrong_observation_shapes(rig.world, sensors),
    ]


def _wrong_world_shapes(world: World) -> Iterator[str]:
    low = world.action_space.low
    high = world.action_space.high
    if world.num_envs != SLOTS:
        yield f"num_envs is {world.num_envs} in a world that was made with {SLOTS}."
    if np.ndim(low) != 1 or np.shape(low) != np.shape(high) or np.any(low > high):
        yield "The action space needs a low and a high of the same shape (columns,), with low <= high."

    hold_shape = np.shape(world.hold(np.array(_TWO_SLOTS)))
    expected_shape = (2, np.size(low))
    if hold_shape != expected_shape:
        yield f"hold() has the shape {hold_shape} for 2 slots, not {expected_shape}."

    record_shape = np.shape(world.record())
    if len(record_shape) != 2 or record_shape[0] != SLOTS:
        yield f"record() has the shape {record_shape}, not ({SLOTS}, width)."


def _wrong_evaluation_shapes(evaluation: Evaluation) -> Iterator[str]:
    for name, values in leaves(vars(evaluation), "evaluation"):
        if not isinstance(values, np.ndarray) or values.shape != (SLOTS,):
            yield f"{name} is a {type(values).__name__} of shape {np.shape(values)}, not an array of shape ({SLOTS},)."
        elif name in ("evaluation.success", "evaluation.over") and values.dtype != bool:
            yield f"{name} has the type {values.dtype}, not bool."


def _wrong_observation_shapes(world: World, sensors: Sensors) -> Iterator[str]:
    observation = world.observe(np.array(_TWO_SLOTS), sensors)
    for name, values in leaves(observation, "observation"):
        if not _has_rows(values) or len(values) != 2:
            yield f"{name} is no array or list with one row for each of the 2 slots that were asked for."


def _has_rows(values: Any) -> bool:
    if isinstance(values, np.ndarray):
        return values.ndim > 0
    return isinstance(values, list)
