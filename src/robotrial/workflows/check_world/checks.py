"""The checks. Each changes one thing that must not matter, and returns what it found wrong, or `None`."""

from collections.abc import Callable, Iterator

import numpy as np

from robotrial.workflows.check_world.bench import SLOTS, Bench, Rig
from robotrial.workflows.check_world.snapshots import Snapshot, is_image, judged, leaves

_ALL = {slot: slot for slot in range(SLOTS)}


def shapes(bench: Bench) -> str | None:
    rig = bench.rig(SLOTS)
    rig.reset(_ALL)
    found = list(_wrong_shapes(bench, rig))
    if not found:
        for _ in range(bench.steps):
            rig.step(list(_ALL))
        found = list(_wrong_shapes(bench, rig))
    if not found and (other := bench.differ(rig.look(2), rig.look(2, among=[1, 2]))):
        found = [f"Between a slot's row in a batch and the slot observed alone, {other}."]
    if not found and rig.evaluation.over is not None:
        for slot in np.flatnonzero(rig.evaluation.over).tolist():
            rig.world.report(slot)  # As at the end of a trial, where a world may find that it cannot be scored.
    return found[0] if found else None


def resets_repeat(bench: Bench) -> str | None:
    return bench.diverge(bench.alone, bench.rig().play({0: 0}))


def earlier_episodes(bench: Bench) -> str | None:
    rig = bench.rig()
    rig.play({0: 1})
    return bench.diverge(bench.alone, rig.play({0: 0})) or bench.diverge(bench.alone, rig.play({0: 0}))


def batch_size(bench: Bench) -> str | None:
    return bench.diverge(bench.alone, bench.in_batch)


def slot_position(bench: Bench) -> str | None:
    return bench.diverge(bench.in_batch, bench.rig(SLOTS).play({SLOTS - 1: 0}, slot=SLOTS - 1))


def other_slots(bench: Bench) -> str | None:
    rig = bench.rig(SLOTS)
    crowded = rig.play(_ALL, between=lambda step: rig.reset({1: 2}) if step == bench.steps // 2 else None)
    return bench.diverge(bench.in_batch, crowded)


def only_chosen_slots(bench: Bench) -> str | None:
    rig = bench.rig(SLOTS)
    rig.reset(_ALL)
    rig.step(list(_ALL))  # What moves would drift on in a world that steps every slot.
    before = rig.state(1) | rig.look(1)
    for _ in range(bench.steps):
        rig.step([0, 2])
    found = bench.differ(before, rig.state(1) | rig.look(1))
    return found and f"In a slot that was not stepped, {found}."


def first_frame(bench: Bench) -> str | None:
    rig = bench.rig()
    rig.play({0: 1})
    rig.reset({0: 0})
    first = rig.look(0)
    if found := bench.differ(first, rig.look(0)):
        return f"Between the first and a second look at the start, {found}."
    if found := bench.differ(first, {name: value for name, value in bench.alone[0].items() if name in first}):
        return f"Between the start in a new world and the start after another episode, {found}."
    (start, later), (other_start, other_later) = (_opening(rig, episode) for episode in (0, 1))
    for name in (name for name, value in start.items() if is_image(value)):
        if not np.ptp(start[name]) and np.ptp(later[name]):
            return f"{name} is blank until the first step."
        if np.array_equal(start[name], other_start[name]) and bench.differ(
            {name: later[name]}, {name: other_later[name]}
        ):
            return f"{name} is the same at the start of two episodes, and differs after a step of holding still."
    return None


def evaluate_is_pure(bench: Bench) -> str | None:
    rig, found = bench.rig(), []

    def evaluate_again(step: int) -> None:
        if other := bench.differ(judged(rig.evaluation, 0), judged(rig.world.evaluate(), 0)):
            found.append(f"In a second call at step {step}, {other}.")

    trace = rig.play({0: 0}, between=evaluate_again)
    return found[0] if found else bench.diverge(bench.alone, trace)


def observe_is_pure(bench: Bench) -> str | None:
    rig = bench.rig()
    return bench.diverge(bench.alone, rig.play({0: 0}, between=lambda _: rig.look(0)))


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


def _opening(rig: Rig, episode: int) -> tuple[Snapshot, Snapshot]:
    rig.reset({0: episode})
    start = rig.look(0)
    rig.step([0], still=True)
    return start, rig.look(0)


def _wrong_shapes(bench: Bench, rig: Rig) -> Iterator[str]:
    world, two = rig.world, np.array([0, 2])
    low, high = world.action_space.low, world.action_space.high
    if world.num_envs != SLOTS:
        yield f"num_envs is {world.num_envs} in a world that was made with {SLOTS}."
    if np.ndim(low) != 1 or np.shape(low) != np.shape(high) or np.any(low > high):
        yield "The action space needs a low and a high of the same shape (columns,), with low <= high."
    if (shape := np.shape(world.hold(two))) != (2, np.size(low)):
        yield f"hold() has the shape {shape} for 2 slots, not {(2, np.size(low))}."
    if len(shape := np.shape(world.record())) != 2 or shape[0] != SLOTS:
        yield f"record() has the shape {shape}, not ({SLOTS}, width)."
    for name, values in leaves(vars(rig.evaluation), "evaluation"):
        if not isinstance(values, np.ndarray) or values.shape != (SLOTS,):
            yield f"{name} is a {type(values).__name__} of shape {np.shape(values)}, not an array of shape ({SLOTS},)."
        elif name in ("evaluation.success", "evaluation.over") and values.dtype != bool:
            yield f"{name} has the type {values.dtype}, not bool."
    for name, values in leaves(world.observe(two, bench.sensors), "observation"):
        if not (isinstance(values, list) or (isinstance(values, np.ndarray) and values.ndim)) or len(values) != 2:
            yield f"{name} is no array or list with one row for each of the 2 slots that were asked for."
