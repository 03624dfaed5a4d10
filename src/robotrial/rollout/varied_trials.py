"""The axes that act while a trial is played: on what its policy receives, and on the actions that it gives."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from robotrial.core.actor import Actor, Chunk
from robotrial.core.trial import Job
from robotrial.core.variation import Change, InvalidScene, InvalidSceneError, SceneAxis
from robotrial.core.world import Sensors, World
from robotrial.helpers import nested
from robotrial.helpers.clock import clock
from robotrial.helpers.nested import KeyPath
from robotrial.variations.axes import ActionAxis, ActionContext
from robotrial.variations.layout import read_only
from robotrial.variations.observations import PROMPT, ObservationChanges, VariedBatch, checked, is_visible_scene_change

REACHED = "reached"
"""The key under an axis in a record. It is there, and false, if the axis cannot have reached the policy."""

_WHY_UNTOUCHED = {
    "images": "it was given no images, so only videos show the change",
    "state": "it was given no state in floating-point numbers",
    "prompt": "it was given no prompt",
    "actions": "it changed none of the actions",
}


@dataclass
class _VariedTrial:
    """The changes of one slot's trial, and how far each has got."""

    changes: tuple[Change, ...]
    observations: ObservationChanges
    action_axes: dict[Change, ActionAxis]
    touched: set[Change] = field(default_factory=set)
    """The changes that have altered an observation."""
    reached: set[Change] = field(default_factory=set)


def _may_not_reach(change: Change) -> bool:
    """Whether a change can pass a policy by. One to the scene's physics cannot."""
    return not isinstance(change.axis, SceneAxis) or is_visible_scene_change(change)


class VariedTrials:
    """Applies each slot's variation between a world and an actor, and notes whether it reaches the policy.

    Args:
        world: The world that is observed.
        actor: What observes it.
        steps: How many steps each slot's trial has taken. The caller keeps this array up to date.

    Attributes:
        own_prompts: For each slot whose prompt is varied, the one that its world gave at the start.
    """

    def __init__(self, world: World, actor: Actor, steps: np.ndarray) -> None:
        self.own_prompts: dict[int, str] = {}
        self._world = world
        self._actor = actor
        self._steps = steps
        self._trials: dict[int, _VariedTrial] = {}
        self._is_read: dict[tuple[KeyPath, ...], bool] = {}

    def start(self, jobs: Mapping[int, Job]) -> dict[int, str]:
        """Begin the trials of these slots, after their reset. Returns the reason for each that must be left out."""
        faults: dict[int, str] = {}
        for slot, job in jobs.items():
            changes = job.variation.changes if job.variation is not None else ()
            changes = tuple(change for change in changes if _may_not_reach(change))
            if not changes:
                continue

            observations = ObservationChanges(changes)
            try:
                if observations.varies_prompt:
                    observation = self._world.observe(np.array([slot]), Sensors(cameras=False))
                    prompt = str(observation.get(PROMPT, [""])[0])
                    observations.start_with(prompt)
                    self.own_prompts[slot] = prompt
            except InvalidSceneError as error:
                faults[slot] = InvalidScene(error)
                continue
            action_axes = {change: change.axis for change in changes if isinstance(change.axis, ActionAxis)}
            self._trials[slot] = _VariedTrial(changes, observations, action_axes)
        return faults

    def is_varied(self, slot: int) -> bool:
        """Whether any axis stands between a slot's trial and its actor. Such an axis may remember earlier calls."""
        return slot in self._trials

    def clear(self) -> None:
        """Forget all trials."""
        self._trials.clear()
        self.own_prompts.clear()

    def finish(self, slot: int) -> dict[str, Any]:
        """End a slot's trial, and mark each axis that has not reached its policy. Returns keys for its record."""
        self.own_prompts.pop(slot, None)
        trial = self._trials.pop(slot, None)
        if trial is None:
            return {}

        notes = []
        for change in trial.changes:
            notes += change.notes
            if change in trial.reached:
                continue
            change.drawn[REACHED] = False
            reason = _WHY_UNTOUCHED[change.axis.affects]
            if change in trial.touched:
                reason = "what it changes is not passed on to the model"
            notes.append(f"The axis {change.axis.name} did not reach the policy: {reason}.")
        return {"notes": notes, **trial.observations.report()}

    # Observations.

    @contextmanager
    def shown(self) -> Iterator[None]:
        """A context in which the world's `observe` gives the varied observations. The actor runs in it.

        The method is replaced on the world itself, as oracles and users' levels need a world of its own class.
        Outside the context, as for a user's metric, the world tells the truth.
        """
        if not self._trials:
            yield
            return

        attributes = vars(self._world)
        replaced = attributes.get("observe")
        observe = self._world.observe

        def observe_varied(slots: np.ndarray, sensors: Sensors) -> dict[str, Any]:
            return self._vary_observation(np.asarray(slots), observe(slots, sensors))

        attributes["observe"] = observe_varied
        try:
            yield
        finally:
            del attributes["observe"]
            if replaced is not None:
                attributes["observe"] = replaced

    def vary_aside(self, slots: np.ndarray, values: dict[str, Any]) -> dict[str, Any]:
        """Vary a batch of values that the actor has got from the world in another way than by `observe`."""
        batch = VariedBatch(values, len(slots))
        for row, slot in enumerate(slots.tolist()):
            if slot in self._trials:
                self._trials[slot].observations.apply(batch, row, int(self._steps[slot]))
        return batch.observation()

    @clock.timing("rendering")
    def _vary_observation(self, slots: np.ndarray, observation: dict[str, Any]) -> dict[str, Any]:
        batch = VariedBatch(observation, len(slots))
        unconfirmed = []
        for row, slot in enumerate(slots.tolist()):
            trial = self._trials.get(slot)
            if trial is None:
                continue
            paths_by_change = trial.observations.apply(batch, row, int(self._steps[slot]))
            for change, touched_paths in paths_by_change.items():
                if change not in trial.reached:
                    unconfirmed.append((trial, change, row, tuple(touched_paths)))

        varied = batch.observation()
        for trial, change, row, paths in unconfirmed:
            if paths not in self._is_read:
                one_row = nested.take_rows(varied, [row], len(slots))
                self._is_read[paths] = self._actor.reads(self._world, one_row, paths)
            trial.touched.add(change)
            if self._is_read[paths]:
                trial.reached.add(change)
        return varied

    # Actions.

    def needs_tails(self, slots: np.ndarray) -> bool:
        """Whether an axis of these slots' trials plays the actions beyond a model's horizon."""
        if not self._trials:
            return False
        trials = [self._trials[slot] for slot in slots.tolist() if slot in self._trials]
        return any(axis.reads_tail for trial in trials for axis in trial.action_axes.values())

    def vary_chunk(self, slots: np.ndarray, chunk: Chunk) -> Chunk:
        """The chunk that is played in these slots, in place of the actor's."""
        if not any(trial.action_axes for trial in self._trials.values()):
            return chunk

        given = read_only(np.asarray(chunk.actions))
        played = given.astype(float)
        for row, (slot, length) in enumerate(zip(slots.tolist(), chunk.played().tolist(), strict=True)):
            trial = self._trials.get(slot)
            if trial is None or not trial.action_axes or length == 0:
                continue
            tail = given[:0, row] if chunk.tails is None else chunk.tails[row]
            context = ActionContext(int(self._steps[slot]), self._world.action_space, tail)
            played[:length, row] = self._vary_actions(trial, given[:length, row], context)

        is_invalid = ~np.isfinite(given).all(axis=-1)
        played[is_invalid] = np.nan  # No axis may hide that a policy has broken down.
        return replace(chunk, actions=played.astype(given.dtype) if given.dtype.kind == "f" else played)

    def _vary_actions(self, trial: _VariedTrial, actions: np.ndarray, context: ActionContext) -> np.ndarray:
        for change, axis in trial.action_axes.items():
            varied = checked(axis.vary_actions(actions, context, change), actions, change)
            if change not in trial.reached and not np.array_equal(varied, actions):
                trial.reached.add(change)
            actions = varied
        return actions
