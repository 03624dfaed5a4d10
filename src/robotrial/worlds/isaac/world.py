"""The environments of one Isaac Lab scene behind the batched `World` interface."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from robotrial.core.capabilities import KnowsOutcomeAtStart
from robotrial.core.world import ActionSpace, Evaluation, InvalidAction, Sensors, World
from robotrial.helpers.errors import InputError
from robotrial.worlds.isaac import states
from robotrial.worlds.isaac.episodes import IsaacEpisode
from robotrial.worlds.isaac.layout import Layout
from robotrial.worlds.isaac.observations import camera_images, gather

if TYPE_CHECKING:
    from robotrial.worlds.isaac.grading import Grader
    from robotrial.worlds.isaac.scene import Scene, Snapshot, Step

_NO_ARM = (
    f"The scene has no joints {states.ARM_JOINTS[0]} to {states.ARM_JOINTS[-1]}, so the dataset's arm position is not "
    "used. The robot starts where the task's reset puts it."
)
_LOST_AT_ONCE = "The task ended the episode in its first step. The start may have decided that, and not the policy."
_OVERFLOW = InvalidAction("The action has a value that is too large for float32, in which Isaac Lab takes it.")
_UNSTABLE = "The simulation became unstable: its state is not finite."


class IsaacWorld(KnowsOutcomeAtStart, World):
    """A world whose slots are the environments of one Isaac Lab scene.

    The scene can only step all its slots. One that should not advance is parked: it is saved, left to drift, and
    restored when it is next wanted.

    Attributes:
        env: The Isaac Lab environment. For users' metrics.
    """

    def __init__(self, scene: "Scene", grader: "Grader | None", success_key: str, is_extended: bool) -> None:
        """Take over a scene's slots.

        Args:
            scene: The running simulation.
            grader: Grades the episodes' PDDL goals. Without it, success is the task's own.
            success_key: The name under which the task reports its own success.
            is_extended: Whether trials may last longer than the task's own time limit.
        """
        self.env = scene.env
        self.num_envs = scene.num_envs
        self.action_space = _action_space(scene.env.single_action_space)
        self._scene = scene
        self._grader = grader
        self._success_key = success_key
        self._is_extended = is_extended
        self._notes: list[str] = []

        self._episodes: dict[int, IsaacEpisode] = {}
        self._parked: dict[int, Snapshot] = {}
        self._observations: dict[int, dict[str, Any]] = {}
        """For each slot, the observations of the whole scene after that slot's last step."""

        self._steps = np.zeros(self.num_envs, dtype=int)
        self._won_at_once = np.zeros(self.num_envs, dtype=bool)
        self._lost_at_once = np.zeros(self.num_envs, dtype=bool)
        self._terminated = np.zeros(self.num_envs, dtype=bool)
        self._truncated = np.zeros(self.num_envs, dtype=bool)

    def reset(self, slots: np.ndarray, episodes: Sequence[IsaacEpisode]) -> None:
        """Run the task's own reset in these slots, and then set any recorded starts. The other slots are untouched."""
        slot_list = slots.tolist()
        for slot, episode in zip(slot_list, episodes, strict=True):
            self._episodes[slot] = episode
            self._parked.pop(slot, None)
        if self._grader is not None:
            self._grader.reset(slots, episodes)

        other_slots = [slot for slot in range(self.num_envs) if slot not in slot_list]
        with self._scene.sparing(other_slots):
            self._scene.reset(slot_list, [episode.reset_seed for episode in episodes])
            self._set_recorded_starts(slot_list)
            self._observations |= dict.fromkeys(slot_list, self._scene.observations())

        self._steps[slots] = 0
        for flags in (self._won_at_once, self._lost_at_once, self._terminated, self._truncated):
            flags[slots] = False
        self._state = self._scene.state()

        # A plain loop does not call evaluate() here, and a call would reach the slots of all other trials too.
        success, stats = self._judge(None)
        self._evaluation = Evaluation(success, stats, reward=np.zeros(self.num_envs))

    def step(self, slots: np.ndarray, actions: np.ndarray) -> dict[int, str]:
        """Advance only these slots. Returns the reason for each whose action or whose new state is not finite."""
        fits_float32 = (np.abs(actions) <= np.finfo(np.float32).max).all(axis=1)
        faults: dict[int, str] = dict.fromkeys(slots[~fits_float32].tolist(), _OVERFLOW)
        if fits_float32.any():
            faults |= self._step(slots[fits_float32], actions[fits_float32])
        return faults

    def observe(self, slots: np.ndarray, sensors: Sensors) -> dict[str, Any]:
        """The task's observation groups and the prompts, with the images and the true state if they are asked for."""
        slot_list = slots.tolist()
        self._unpark(slot_list)
        groups = gather([self._observations[slot] for slot in slot_list], slot_list)
        episodes = [self._episodes[slot] for slot in slot_list]
        observation = {"observation": groups, "prompt": [episode.prompt for episode in episodes]}

        if not sensors.state:
            groups.pop("critic", None)  # This group holds privileged state.
        elif self._grader is not None:
            observation["objects"] = self._observe_blocks(slots, self._grader.layout)
            observation["goal"] = {"pddl": [episode.pddl_goal for episode in episodes]}

        if sensors.cameras:
            pictures = self._scene.pictures()
            images = {camera: camera_images(camera, outputs, slots, sensors) for camera, outputs in pictures.items()}
            if images:
                observation["images"] = images
        return observation

    def evaluate(self) -> Evaluation:
        """The judgement that the last reset or step has made."""
        return self._evaluation

    def record(self) -> np.ndarray:
        """(num_envs, width): the scene's state after the last reset or step."""
        return states.flatten(self._state)

    def outcome_at_start(self, slot: int) -> bool | None:
        """`True` if a slot's trial succeeded in its first step, and otherwise `None`.

        A task's success is known only after a step, and no robot reaches a goal in a single one.
        """
        if self._won_at_once[slot]:
            return True
        return None

    def report(self, slot: int) -> dict[str, Any]:
        """How the task ended a slot's trial, and any warnings."""
        report: dict[str, Any] = {"terminated": bool(self._terminated[slot]), "truncated": bool(self._truncated[slot])}
        notes = list(self._notes)
        if self._lost_at_once[slot]:  # Other actions cannot be tried: each step of the scene moves all its slots.
            notes.append(_LOST_AT_ONCE)
        if notes:
            report["notes"] = notes
        return report

    def _set_recorded_starts(self, slots: list[int]) -> None:
        """Set those of the slots whose episodes have recorded poses to them."""
        recorded_slots = [slot for slot in slots if self._episodes[slot].poses]
        if not recorded_slots:
            return

        state = self._scene.state()
        self._notes = []
        for slot in recorded_slots:
            has_arm = states.lay_start(state, slot, self._episodes[slot], self._scene.joint_names)
            if not has_arm:
                self._notes = [_NO_ARM]
        self._scene.write(state, recorded_slots)

    def _observe_blocks(self, slots: np.ndarray, layout: Layout) -> dict[str, Any]:
        """The true state of the blocks and the table, under the keys that the blocks world gives it."""
        return {
            "names": [list(layout.blocks) for _ in slots],
            "pose": states.block_poses(self._scene.state(), layout.blocks)[slots],
            "edge": np.full(len(slots), layout.edge, dtype=np.float32),
            "table_height": np.full(len(slots), layout.table_top[2], dtype=np.float32),
        }

    def _unpark(self, slots: list[int]) -> None:
        """Restore those of the slots that are parked."""
        for slot in slots:
            if slot in self._parked:
                self._scene.restore(self._parked.pop(slot), [slot])

    def _park_all_but(self, slots: list[int]) -> None:
        """Save every other slot that has an episode and is not parked yet."""
        waiting_slots = self._episodes.keys() - self._parked.keys() - set(slots)
        if waiting_slots:
            self._parked |= dict.fromkeys(waiting_slots, self._scene.snapshot())

    def _step(self, slots: np.ndarray, actions: np.ndarray) -> dict[int, str]:
        """Step the scene for these slots, and judge them. Returns the reason for each that became unstable."""
        slot_list = slots.tolist()
        self._unpark(slot_list)
        self._park_all_but(slot_list)

        all_actions = np.zeros((self.num_envs, actions.shape[1]))
        all_actions[slots] = actions
        step = self._scene.step(all_actions)
        self._steps[slots] += 1
        self._observations |= dict.fromkeys(slot_list, step.observations)
        self._state = self._scene.state()

        success, stats = self._judge(step)
        self._terminated[slots] = step.terminated[slots]
        self._truncated[slots] = self._time_outs(step)[slots]
        over = self._terminated | self._truncated
        self._evaluation = Evaluation(success, stats, over=over, reward=step.reward.astype(float))

        just_started = slots[self._steps[slots] == 1]
        self._won_at_once[just_started] = success[just_started]
        self._lost_at_once[just_started] = over[just_started] & ~success[just_started]

        is_finite = np.isfinite(self.record()[slots]).all(axis=1)
        return dict.fromkeys(slots[~is_finite].tolist(), _UNSTABLE)

    def _time_outs(self, step: "Step") -> np.ndarray:
        """(num_envs,): the task's time-outs, without those of its time limit if trials may last longer.

        A time-out is not only the time limit: a robot that leaves its terrain gets one too.
        """
        if not self._is_extended:
            return step.truncated
        # Many tasks time out one step before their `max_episode_length`.
        is_before_time_limit = self._steps < self.env.max_episode_length - 1
        return step.truncated & is_before_time_limit

    def _judge(self, step: "Step | None") -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The success and the stats of all slots. `step` is `None` after a reset.

        Success comes from the PDDL goal, else from the task's `evaluate()`, else from its terminations or extras.
        """
        stats = {}
        if step is not None:
            stats = read_evaluation(step.evaluation, self.num_envs)
        task_success = stats.pop(self._success_key, None)

        if self._grader is not None:
            if task_success is not None:
                stats["task_success"] = task_success
            stats |= self._grader.grade(self._state, stats.get("gripper_open"))
            success = stats["goal_success"]
        elif task_success is not None:
            success = task_success
        elif step is not None:
            success = self._success_flag()
        else:  # After a reset, the flag is still that of the slot's last trial.
            success = np.zeros(self.num_envs)
        return success > 0, stats

    def _success_flag(self) -> np.ndarray:
        flag = self._scene.flag(self._success_key)
        if flag is None:
            raise InputError(
                f"The task has no pddl_goal, and no {self._success_key!r} in its evaluate(), its terminations or its "
                "extras. Add one, or name another key with --success-key. Success is never read from the reward."
            )
        return _per_slot(self._success_key, flag, self.num_envs)


def read_evaluation(result: Any, num_envs: int) -> dict[str, np.ndarray]:
    """A result of a task's `evaluate()` as (num_envs,) floats by name. The entries under `stats` count as its own.

    Raises:
        InputError: If it is no dict, or if an entry is not one number for each environment.
    """
    if not isinstance(result, Mapping):
        raise InputError(f"The task's evaluate() gave a {type(result).__name__}. Return a dict of tensors.")
    entries = dict(result)
    if isinstance(entries.get("stats"), Mapping):
        nested_stats = entries.pop("stats")
        entries = {**nested_stats, **entries}
    return {name: _per_slot(name, values, num_envs) for name, values in entries.items()}


def _per_slot(name: str, values: Any, num_envs: int) -> np.ndarray:
    """The task's entry `name` as (num_envs,) floats."""
    values = np.asarray(values)
    if values.shape not in ((num_envs,), (num_envs, 1)) or values.dtype.kind not in "biuf":
        raise InputError(
            f"The task's {name} has the shape {values.shape} and the type {values.dtype}. "
            f"Give one number per environment: ({num_envs},)."
        )
    return values.reshape(num_envs).astype(float)


def _action_space(space: Any) -> ActionSpace:
    if not hasattr(space, "low") or len(space.shape) != 1:
        raise InputError(f"The task's action space is {space}. Make it a Box with one axis.")
    # Most tasks state no bounds. Only the policy `random` reads these.
    low = np.nan_to_num(space.low, neginf=-1)
    high = np.nan_to_num(space.high, posinf=1)
    is_bounded = np.isfinite(space.low) & np.isfinite(space.high)
    return ActionSpace(low, high, "the task's actions", is_bounded=is_bounded)
