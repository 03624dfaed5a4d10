"""The slots of one Isaac Lab scene, as a world."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from robotrial.core.world import ActionSpace, Evaluation, InvalidAction, Sensors, World
from robotrial.helpers.errors import InputError
from robotrial.helpers.images import resize, resize_nearest
from robotrial.worlds.isaac import states
from robotrial.worlds.isaac.episodes import IsaacEpisode

if TYPE_CHECKING:
    from robotrial.worlds.isaac.grading import Grader
    from robotrial.worlds.isaac.scene import Scene, Snapshot, Step

_DEPTH = ("distance_to_image_plane", "depth")
_NO_ARM = (
    f"The scene has no joints {states.ARM_JOINTS[0]} to {states.ARM_JOINTS[-1]}, so the dataset's arm position is not "
    "used. The robot starts where the task's reset puts it."
)
_LOST_AT_ONCE = "The task ended the episode in its first step. The start may have decided that, and not the policy."
_OVERFLOW = InvalidAction("The action has a value that is too large for float32, in which Isaac Lab takes it.")


class IsaacWorld(World):
    """Metrics read `env`.

    The scene can only step all its slots. One that should not advance is parked: it is saved, left to drift, and
    restored when it is next wanted.
    """

    def __init__(self, scene: "Scene", grader: "Grader | None", success_key: str, is_extended: bool) -> None:
        """`is_extended` says that trials may last longer than the task's own time limit."""
        self.env, self.num_envs = scene.env, scene.num_envs
        self.action_space = _action_space(scene.env.single_action_space)
        self._scene, self._grader, self._success_key = scene, grader, success_key
        self._episodes: dict[int, IsaacEpisode] = {}
        self._parked: dict[int, Snapshot] = {}
        self._seen: dict[int, dict[str, Any]] = {}
        """For each slot, the observations of the whole scene after that slot's last step."""
        self._notes: list[str] = []
        self._is_extended = is_extended
        self._steps = np.zeros(self.num_envs, dtype=int)
        self._won_at_once = np.zeros(self.num_envs, dtype=bool)
        self._lost_at_once = np.zeros(self.num_envs, dtype=bool)
        self._terminated = np.zeros(self.num_envs, dtype=bool)
        self._truncated = np.zeros(self.num_envs, dtype=bool)

    def reset(self, slots: np.ndarray, episodes: Sequence[IsaacEpisode]) -> None:
        scene, chosen = self._scene, slots.tolist()
        self._episodes |= dict(zip(chosen, episodes, strict=True))
        self._parked = {slot: saved for slot, saved in self._parked.items() if slot not in chosen}
        if self._grader:
            self._grader.reset(slots, episodes)
        with scene.sparing([slot for slot in range(self.num_envs) if slot not in chosen]):
            scene.reset(chosen, [episode.reset_seed for episode in episodes])
            if recorded := [slot for slot in chosen if self._episodes[slot].poses]:
                state = scene.state()
                armed = [states.lay_start(state, slot, self._episodes[slot], scene.joint_names) for slot in recorded]
                self._notes = [] if all(armed) else [_NO_ARM]
                scene.write(state, recorded)
            self._seen |= dict.fromkeys(chosen, scene.observations())
        self._steps[slots] = 0
        for flags in (self._won_at_once, self._lost_at_once, self._terminated, self._truncated):
            flags[slots] = False
        self._state = scene.state()
        # A plain loop does not call evaluate() here, and a call would reach the slots of all other trials too.
        success, stats = self._judge(None)
        self._evaluation = Evaluation(success, stats, reward=np.zeros(self.num_envs))

    def step(self, slots: np.ndarray, actions: np.ndarray) -> dict[int, str]:
        fits = (np.abs(actions) <= np.finfo(np.float32).max).all(axis=1)
        faults: dict[int, str] = dict.fromkeys(slots[~fits].tolist(), _OVERFLOW)
        if fits.any():
            faults |= self._step(slots[fits], actions[fits])
        return faults

    def evaluate(self) -> Evaluation:
        return self._evaluation

    def record(self) -> np.ndarray:
        return states.flatten(self._state)

    def outcome_at_start(self, slot: int) -> bool | None:
        """A task's success is known only after a step, and no robot reaches a goal in a single one."""
        return True if self._won_at_once[slot] else None

    def report(self, slot: int) -> dict[str, Any]:
        notes = list(self._notes)
        if self._lost_at_once[slot]:  # Other actions cannot be tried: each step of the scene moves all its slots.
            notes.append(_LOST_AT_ONCE)
        report = {"terminated": bool(self._terminated[slot]), "truncated": bool(self._truncated[slot])}
        return report | {"notes": notes} if notes else report

    def observe(self, slots: np.ndarray, sensors: Sensors) -> dict[str, Any]:
        chosen = slots.tolist()
        self._resume(chosen)
        groups = _gather([self._seen[slot] for slot in chosen], chosen)
        observation = {"observation": groups, "prompt": [self._episodes[slot].prompt for slot in chosen]}
        if not sensors.state:
            groups.pop("critic", None)
        elif self._grader:
            layout = self._grader.layout
            observation["objects"] = {
                "names": [list(layout.blocks) for _ in chosen],
                "pose": states.block_poses(self._scene.state(), layout.blocks)[slots],
                "edge": np.full(len(slots), layout.edge, dtype=np.float32),
                "table_height": np.full(len(slots), layout.table_top[2], dtype=np.float32),
            }
            observation["goal"] = {"pddl": [self._episodes[slot].pddl_goal for slot in chosen]}
        if sensors.cameras and (pictures := self._scene.pictures()):
            observation["images"] = {name: _images(name, kinds, slots, sensors) for name, kinds in pictures.items()}
        return observation

    def _resume(self, slots: list[int]) -> None:
        for slot in slots:
            if saved := self._parked.pop(slot, None):
                self._scene.restore(saved, [slot])

    def _step(self, slots: np.ndarray, actions: np.ndarray) -> dict[int, str]:
        chosen = slots.tolist()
        self._resume(chosen)
        if waiting := self._episodes.keys() - self._parked.keys() - set(chosen):
            self._parked |= dict.fromkeys(waiting, self._scene.snapshot())
        batch = np.zeros((self.num_envs, actions.shape[1]))
        batch[slots] = actions
        step = self._scene.step(batch)
        self._steps[slots] += 1
        self._seen |= dict.fromkeys(chosen, step.observations)
        self._state = self._scene.state()

        success, stats = self._judge(step)
        self._terminated[slots] = step.terminated[slots]
        self._truncated[slots] = self._time_outs(step)[slots]
        over = self._terminated | self._truncated
        self._evaluation = Evaluation(success, stats, over=over, reward=step.reward.astype(float))
        first = slots[self._steps[slots] == 1]
        self._won_at_once[first] = success[first]
        self._lost_at_once[first] = over[first] & ~success[first]
        broken = slots[~np.isfinite(self.record()[slots]).all(axis=1)]
        return dict.fromkeys(broken.tolist(), "The simulation became unstable: its state is not finite.")

    def _time_outs(self, step: "Step") -> np.ndarray:
        """A time-out is not only the time limit: a robot that leaves its terrain gets one too."""
        if not self._is_extended:
            return step.truncated
        # Many tasks time out one step before their `max_episode_length`.
        return step.truncated & (self._steps < self.env.max_episode_length - 1)

    def _judge(self, step: "Step | None") -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Success and the stats. `step` is `None` after a reset."""
        stats = {} if step is None else read_evaluation(step.evaluation, self.num_envs)
        success = stats.pop(self._success_key, None)
        if self._grader:
            stats |= {} if success is None else {"task_success": success}
            stats |= self._grader.grade(self._state, stats.get("gripper_open"))
            success = stats["goal_success"]
        elif success is None:  # After a reset, the flag is still that of the slot's last trial.
            success = np.zeros(self.num_envs) if step is None else self._flag()
        return success > 0, stats

    def _flag(self) -> np.ndarray:
        if (flag := self._scene.flag(self._success_key)) is None:
            raise InputError(
                f"The task has no pddl_goal, and no {self._success_key!r} in its evaluate(), its terminations or its "
                "extras. Add one, or name another key with --success-key. Success is never read from the reward."
            )
        return _per_slot(self._success_key, flag, self.num_envs)


def read_evaluation(result: Any, num_envs: int) -> dict[str, np.ndarray]:
    """What `evaluate()` returns, with the entries under `stats` beside the others."""
    if not isinstance(result, Mapping):
        raise InputError(f"The task's evaluate() gave a {type(result).__name__}. Return a dict of tensors.")
    entries = dict(result)
    if isinstance(entries.get("stats"), Mapping):
        entries = {**entries.pop("stats"), **entries}
    return {name: _per_slot(name, values, num_envs) for name, values in entries.items()}


def _per_slot(name: str, values: Any, num_envs: int) -> np.ndarray:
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
    return ActionSpace(np.nan_to_num(space.low, neginf=-1), np.nan_to_num(space.high, posinf=1), "the task's actions")


def _gather(trees: list[Any], slots: list[int]) -> Any:
    """Row `slots[i]` of `trees[i]`, stacked."""
    if isinstance(trees[0], dict):
        return {key: _gather([tree[key] for tree in trees], slots) for key in trees[0]}
    if isinstance(trees[0], tuple):
        return {str(key): _gather(list(parts), slots) for key, parts in enumerate(zip(*trees, strict=True))}
    return np.stack([tree[slot] for tree, slot in zip(trees, slots, strict=True)])


def _images(camera: str, kinds: dict[str, np.ndarray], slots: np.ndarray, sensors: Sensors) -> dict[str, np.ndarray]:
    images = {"rgb": kinds["rgb"][slots]} if "rgb" in kinds else {}
    if sensors.depth:
        if (kind := next((name for name in _DEPTH if name in kinds), None)) is None:
            raise InputError(f"{camera} has no depth. Add {_DEPTH[0]} to its data_types, or leave out --depth.")
        images["depth"] = kinds[kind][slots]
    if size := sensors.image_size:
        return {name: (resize if name == "rgb" else resize_nearest)(rows, *size) for name, rows in images.items()}
    return images
