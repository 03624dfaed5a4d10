"""Finding out what a policy saw at a step of a recorded trial, by playing the trial's actions again."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from robotrial.core.benchmarks import TakesHandPoses
from robotrial.core.task import Task
from robotrial.core.trial import call_steps
from robotrial.core.world import World, WorldOptions
from robotrial.helpers import nested
from robotrial.helpers.errors import RobotrialError
from robotrial.helpers.plugins import is_users
from robotrial.policies.model.settings import ModelSettings
from robotrial.policies.transforms.base import BaseObsTransform
from robotrial.policies.vla_eval import hello
from robotrial.runner.messages import Observe, Report
from robotrial.runner.varying import with_variation
from robotrial.runner.watchdog import Heartbeat
from robotrial.variations.axes import ActionAxis, ObservationAxis
from robotrial.variations.observations import ObservationChanges, VariedBatch

_SLOT = np.array([0])
_CLOSE_ENOUGH = 1e-3
"""A state that differs by more from the recorded one belongs to another trial, whose observation is not shown."""


@dataclass
class _Replay:
    """A trial that is being played again, in the one slot of a world."""

    order: Observe
    settings: ModelSettings
    changes: ObservationChanges
    remembered_calls: frozenset[int]
    """The steps that are observed on the way, as an axis of the user's own may remember them."""
    notes: list[str]
    step: int = 0
    observation: dict[str, Any] | None = None
    """That of `step`, once it has been made."""
    deviations: list[float] = field(default_factory=list)
    """For each step so far, the greatest difference between the state and the recorded one."""


class Observer:
    """Plays recorded trials again. It keeps its place in the last one, so that a later step of it is quick."""

    def __init__(self, heartbeat: Heartbeat, threads: int) -> None:
        self._heartbeat = heartbeat
        self._threads = threads
        self._world: World | None = None
        self._world_kind: tuple[Any, ...] = ()
        self._replay: _Replay | None = None

    def observe(self, order: Observe, task: Task) -> Report:
        """The report with the observation at the order's step, and with notes on how far it can be trusted."""
        replay = self._replay
        self._replay = None  # An error would leave the world at an unknown step.
        if replay is None or replay.order.trial != order.trial or replay.step > order.step:
            replay = self._begin(order, task)
        while replay.step < order.step:
            self._advance(replay)
        observation = self._observation(replay)
        self._replay = replay

        deviations = np.array(replay.deviations)
        if not deviations.any():
            return Report(observation=observation, notes=tuple(replay.notes))

        first_step = np.flatnonzero(deviations)[0]
        note = f"Played again, the trial leaves its recorded states from step {first_step} on"
        if deviations[-1] <= _CLOSE_ENOUGH:
            note += f". Here it is off by {deviations[-1]:.1g}, so the observation is close and not exact."
            return Report(observation=observation, notes=(note, *replay.notes))
        note += ", so what the policy saw here cannot be shown. robotrial check-world looks for the cause."
        return Report(notes=(note,))

    def _begin(self, order: Observe, task: Task) -> _Replay:
        settings = ModelSettings(order.config, order.policy_metadata, task)
        world = self._world_for(task, settings, order.policy_metadata)
        job = with_variation(order.job, task)
        faults = world.reset(_SLOT, [job.scene])
        if faults:
            raise RobotrialError(f"The scene cannot be built again. {faults[0]}")

        changes = job.variation.changes if job.variation is not None else ()
        axes = [change.axis for change in changes]
        remembered_calls: frozenset[int] = frozenset()
        if any(isinstance(axis, ObservationAxis) and is_users(type(axis)) for axis in axes):
            remembered_calls = frozenset(call_steps(order.record) or ())

        notes = _notes_on(settings)
        for axis in axes:
            if isinstance(axis, ActionAxis):
                notes.append(f"The actions are shown as they were played, after --vary {axis.name}.")
        replay = _Replay(order, settings, ObservationChanges(changes), remembered_calls, notes)
        self._judge_state(replay)
        return replay

    def _world_for(self, task: Task, settings: ModelSettings, metadata: dict[str, Any]) -> World:
        """A world that reads actions as the trial's did. The last one is used again if it does."""
        asks_for_poses = _asks_for_hand_poses(metadata)
        kind = (task, settings.control_mode, asks_for_poses)
        if self._world is not None and kind == self._world_kind:
            return self._world

        if self._world is not None:
            self._world.close()
            self._world = None
        world = task.make_world(WorldOptions(1, self._threads, settings.control_mode))
        if asks_for_poses and isinstance(world, TakesHandPoses):
            world.use_hand_poses()
        self._world = world
        self._world_kind = kind
        return world

    def _advance(self, replay: _Replay) -> None:
        assert self._world is not None
        if replay.step in replay.remembered_calls:
            self._observation(replay)

        action = replay.order.actions[replay.step]
        faults = self._world.step(_SLOT, np.array([action]))
        if faults:
            raise RobotrialError(f"Played again, the trial breaks down at step {replay.step}. {faults[0]}")
        replay.step += 1
        replay.observation = None
        self._judge_state(replay)
        self._heartbeat.beat()

    def _judge_state(self, replay: _Replay) -> None:
        """Evaluate the world, as the loop does after every reset and step, and hold its state against the record."""
        assert self._world is not None
        self._world.evaluate()
        state = self._world.record()[0].astype(np.float32)
        replay.deviations.append(_deviation(state, replay.order.states[replay.step]))

    def _observation(self, replay: _Replay) -> dict[str, Any]:
        """A copy of the present observation after the trial's axes, as a batch of one."""
        assert self._world is not None
        if replay.observation is None:
            batch = VariedBatch(self._world.observe(_SLOT, replay.settings.sensors), size=1)
            replay.changes.apply(batch, row=0, step=replay.step)
            replay.observation = nested.take_rows(batch.observation(), [0], size=1)
        return replay.observation


def _asks_for_hand_poses(metadata: dict[str, Any]) -> bool:
    """Whether the policy is a vla-eval server whose actions are absolute poses of the hand."""
    if hello.KEY not in metadata:
        return False
    from robotrial.policies.vla_eval.adapters import ABSOLUTE  # It imports SciPy.

    return bool(hello.Hello.of(metadata).asks(ABSOLUTE))


def _deviation(state: np.ndarray, recorded: np.ndarray) -> float:
    """The greatest difference between two states. Each may be filled up with NaN."""
    state = state[~np.isnan(state)]
    recorded = recorded[~np.isnan(recorded)]
    if state.shape != recorded.shape:
        return np.inf
    differs = state != recorded
    return float(np.abs(state[differs] - recorded[differs]).max(initial=0))


def _notes_on(settings: ModelSettings) -> list[str]:
    """What happened between the world and the model, and is not shown."""
    notes = []
    transform = type(settings.transform)
    if transform is not BaseObsTransform:
        notes.append(f"The observation is shown before the transform {transform.__name__}, and the actions after it.")
    if settings.history_steps is not None and settings.history_steps > 1:
        notes.append(f"The policy got the observations of {settings.history_steps} steps. The last is shown.")
    if settings.mode_kind is not None:
        notes.append("The policy also got the mode of its last action, which is not shown.")
    if settings.horizon is not None:
        notes.append(f"Of each chunk, only the first {settings.horizon} actions were played and kept.")
    if settings.resampler is not None:
        notes.append("The actions are shown as they were fitted to the world's control rate.")
    return notes
