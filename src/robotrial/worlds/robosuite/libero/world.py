"""The robosuite world with what only LIBERO has: suites, BDDL goals, and a controller for absolute poses."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from robotrial.core.benchmarks import TakesHandPoses
from robotrial.core.world import ActionSpace, Evaluation, Sensors
from robotrial.goals.progress import conjunct_key
from robotrial.helpers.errors import InputError
from robotrial.worlds.robosuite.libero.goal import conjunct_texts, find_subtasks
from robotrial.worlds.robosuite.libero.scene import Scene
from robotrial.worlds.robosuite.libero.stages import STAGES, StageTracker
from robotrial.worlds.robosuite.libero.suites import parse_name
from robotrial.worlds.robosuite.options import RobosuiteOptions
from robotrial.worlds.robosuite.world import RobosuiteWorld, stack_observables

_POSE_CONTROLLER = "OSC_POSE"
_REACH_M = 2.0
"""No table of LIBERO's is further from the origin along any axis."""
_HIGHEST_POSE_ACTION = np.array([*[_REACH_M] * 3, *[2 * np.pi] * 3, 1.0])
_POSE_SPACE = ActionSpace(
    -_HIGHEST_POSE_ACTION,
    _HIGHEST_POSE_ACTION,
    "the hand's absolute position and rotation vector, and the gripper",
    is_switch=np.array([*[False] * 6, True]),
    closing_sign=np.array([*[0] * 6, 1]),
)


class LiberoWorld(TakesHandPoses, RobosuiteWorld):
    """A robosuite world whose episodes are LIBERO's."""

    def __init__(self, config: RobosuiteOptions, num_envs: int, control_hz: float) -> None:
        super().__init__(config, num_envs, control_hz)
        self._takes_poses = False
        self._scenes: dict[int, Scene] = {}
        self._trackers: dict[int, StageTracker] = {}
        self._stage_flags = np.full((len(STAGES), num_envs), np.nan)
        """Every stage is always listed, so that their order does not depend on which task came first."""

    def reset(self, slots: np.ndarray, episodes: Sequence[Any]) -> dict[int, str]:
        """Build an environment for each episode. Its objects always settle under relative actions."""
        faults = super().reset(slots, episodes)
        for slot in slots.tolist():
            if slot not in faults:
                self._start_tracking(slot)

        if self._takes_poses:
            self.use_hand_poses()
        return faults

    def step(self, slots: np.ndarray, actions: np.ndarray) -> dict[int, str]:
        """Step these slots in turn, and follow their stages. Returns the reason for each that broke down."""
        faults = super().step(slots, actions)
        for slot in slots.tolist():
            if slot not in faults:
                self._trackers[slot].advance(self._scenes[slot].read())
                self._note_stages(slot)
        return faults

    def observe(self, slots: np.ndarray, sensors: Sensors) -> dict[str, Any]:
        """robosuite's observation. The true state also has the `fixtures` and the `goal`."""
        observation = super().observe(slots, sensors)
        if sensors.state:
            fixture_states = [self._scenes[slot].fixture_state() for slot in slots.tolist()]
            problems = [self._trials[slot].simulation.env.parsed_problem for slot in slots.tolist()]
            observation["fixtures"] = stack_observables(fixture_states)
            observation["goal"] = [" ".join(conjunct_texts(problem)) for problem in problems]
        return observation

    def evaluate(self) -> Evaluation:
        """LIBERO's own success, each conjunct of the goal, and the goal's stages unless `--stages` names others."""
        evaluation = super().evaluate()

        conjuncts = {}
        for slot, tracker in self._trackers.items():
            conjuncts[slot] = {conjunct_key(index): holds for index, holds in enumerate(tracker.reading.conjuncts)}
        stats = self._by_name(conjuncts) | {"goal_success": evaluation.success}
        if self._user_stages:
            return replace(evaluation, stats=stats)

        stages = dict(zip(STAGES, self._stage_flags.copy(), strict=True))
        return replace(evaluation, stats=stats, stages=stages)

    def report(self, slot: int) -> dict[str, Any]:
        """robosuite's keys, and those from which the cause of a failure follows."""
        tracker = self._trackers[slot]
        keys = super().report(slot) | tracker.mishaps()
        if not self._user_stages:
            keys["missed_stage"] = tracker.missed_stage()
        return keys

    def vacate(self, slot: int) -> None:
        """Close a slot's environment, and forget its stages."""
        super().vacate(slot)
        self._scenes.pop(slot, None)
        self._trackers.pop(slot, None)
        self._stage_flags[:, slot] = np.nan

    def use_hand_poses(self) -> None:
        """Switch the controller of each running trial, and of each later one, to absolute poses."""
        self._takes_poses = True
        self.action_space = _POSE_SPACE
        for slot in self._trials:
            controller = self._controller(slot)
            if controller.name != _POSE_CONTROLLER:
                raise InputError(
                    f"The policy gives poses of the hand, which the controller {controller.name} does not take. "
                    "Leave controller out of --robosuite-args."
                )
            controller.use_delta = False

    def hand_poses(self, slots: np.ndarray) -> np.ndarray:
        """The poses of the controllers' grip sites, which are a quarter turn from the observations' `eef_quat`."""
        poses = []
        for slot in slots.tolist():
            controller = self._controller(slot)
            rotation = Rotation.from_matrix(controller.ee_ori_mat).as_rotvec()
            poses.append([*controller.ee_pos, *rotation])
        return np.array(poses)

    def hold(self, slots: np.ndarray) -> np.ndarray:
        """The actions that keep the arms still."""
        actions = super().hold(slots)
        if self._takes_poses:
            actions[:, :-1] = self.hand_poses(slots)
        return actions

    def benchmark_task(self, slot: int) -> dict[str, Any]:
        """The task's instruction, suite and number, and the number of its start state."""
        simulation = self._trials[slot].simulation
        episode: Any = simulation.episode
        suite, number = parse_name(episode.task)
        return {"name": simulation.prompt, "suite": suite, "task_id": number, "episode_idx": episode.seed}

    def _start_tracking(self, slot: int) -> None:
        env = self._trials[slot].simulation.env
        scene = Scene(env)
        start = scene.read()
        open_joints = {name for name, joint in start.joints.items() if joint.is_open}
        subtasks = find_subtasks(env, start.conjuncts, open_joints)
        self._scenes[slot] = scene
        self._trackers[slot] = StageTracker(subtasks, start)
        self._note_stages(slot)

    def _note_stages(self, slot: int) -> None:
        reached = self._trackers[slot].stages()
        self._stage_flags[:, slot] = [reached.get(name, np.nan) for name in STAGES]

    def _controller(self, slot: int) -> Any:
        robot = self._trials[slot].simulation.env.robots[0]
        return robot.controller
