"""The blocks world."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from robotrial.config.common import ControlMode
from robotrial.core.commands import Command
from robotrial.core.verification import Verification
from robotrial.core.world import Evaluation, Sensors, World
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.episode import MAX_BLOCKS, BlocksEpisode
from robotrial.worlds.blocks.episodes.precision import as_recorded
from robotrial.worlds.blocks.physics.base import Physics
from robotrial.worlds.blocks.physics.control import ABSOLUTE, Controller
from robotrial.worlds.blocks.physics.cpu import CpuPhysics
from robotrial.worlds.blocks.physics.gain_switch import GainSwitch
from robotrial.worlds.blocks.physics.scene import ROBOT_JOINTS
from robotrial.worlds.blocks.physics.state import BlocksState
from robotrial.worlds.blocks.scoring import lost_starts
from robotrial.worlds.blocks.scoring.judge import Judge
from robotrial.worlds.blocks.scoring.motion import MotionMetrics
from robotrial.worlds.blocks.scoring.notes import HELD_WIDE_OPEN
from robotrial.worlds.blocks.scoring.predicates import Predicates
from robotrial.worlds.blocks.scoring.sub_goals import SubGoals

_TOPPLING_STEPS = workcell.CONTROL_HZ // 2
"""A block that leaves its place this early, with no help from the arm, does so before a policy could prevent it."""


class BlocksWorld(World):
    """Metrics and oracles read `state`, and `episodes` by slot."""

    def __init__(
        self,
        physics: Physics,
        predicates: Predicates | None = None,
        control_mode: ControlMode | None = None,
        count_collisions: bool = True,
    ) -> None:
        self.num_envs = len(physics.counts)
        self.predicates = predicates or Predicates()
        self.episodes: dict[int, BlocksEpisode] = {}
        self._physics = physics
        self._count_collisions = count_collisions
        self._topples: dict[int, bool] = {}
        self._control_mode = control_mode or ABSOLUTE
        self._controller = Controller(self.num_envs, self._control_mode)
        self._judge = Judge(self.num_envs, self.predicates)
        self._sub_goals = SubGoals(self.num_envs, self.predicates, self._judge, count_collisions)
        self._gain_switch = GainSwitch(self.num_envs)
        self._motion = MotionMetrics(self.num_envs)
        self._edge, self._table_top = np.zeros(self.num_envs), np.zeros((self.num_envs, 3))
        self._renderers: dict[tuple[Any, ...], Any] = {}
        self.action_space = self._controller.action_space()
        self.state = self._read_state()

    def reset(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> None:
        episodes = [as_recorded(episode) for episode in episodes]
        self.episodes |= dict(zip(slots.tolist(), episodes, strict=True))
        for slot in slots.tolist():
            self._topples.pop(slot, None)
        self._edge[slots] = [episode.edge for episode in episodes]
        self._table_top[slots] = [episode.table_top for episode in episodes]
        self._physics.reset(slots, episodes)
        self._controller.reset(slots, episodes)
        self._gain_switch.reset(slots, episodes)
        self._motion.reset(slots)
        self._sub_goals.reset(slots)
        self.state = self._read_state()
        self._judge.reset(slots, episodes, self.state)

    def verify(self, slots: np.ndarray) -> dict[int, Verification]:
        recorded = [slot for slot in slots.tolist() if self.episodes[slot].recorded]
        if not recorded:
            return {}
        found = self._verifier.verify(
            [self.episodes[slot] for slot in recorded], self._physics.read_back(np.array(recorded))
        )
        return dict(zip(recorded, found, strict=True))

    def step(self, slots: np.ndarray, actions: np.ndarray) -> dict[int, str]:
        width, seen = len(self.action_space.low), self.state.joint_pos
        faults = self._switch_gains(slots, actions[:, width]) if actions.shape[1] > width else {}
        if faults:
            sound = ~np.isin(slots, list(faults))
            slots, actions = slots[sound], actions[sound]
        before = self.state
        faults |= self._physics.step(
            slots, self._controller.command(slots, actions, before.joint_pos[slots], seen[slots])
        )
        self.state = self._read_state()
        self._motion.advance(slots, before, self.state)
        self._judge.advance(slots, self.state)
        self._sub_goals.advance(slots, self.state)
        return faults

    def announce(self, slot: int, command: Command, anew: bool) -> None:
        self._sub_goals.announce(slot, self.episodes[slot], self.state, command, anew)

    def is_settling(self, slot: int) -> bool:
        """Whether it is too early to tell that the blocks of a captured start are at rest."""
        return self._judge.settling.is_waiting(slot)

    def evaluate(self) -> Evaluation:
        evaluation = self._judge.evaluate(self.state)
        efforts = self._controller.efforts(self.state.joint_pos, self.state.joint_vel)
        evaluation.stats.update(self._motion.stats(self.state, efforts))
        return evaluation

    def record(self) -> np.ndarray:
        """The arm's 7 velocities, then `qpos`: the robot's 11 joints and 7 values per block."""
        return np.concatenate([self._physics.qvel[:, :7], self._physics.qpos], axis=1)

    def outcome_at_start(self, slot: int) -> bool | None:
        return False if self._why_lost(slot) else None

    def report(self, slot: int) -> dict[str, Any]:
        reason = self._why_lost(slot)
        notes = [reason] if reason else []
        if self.state.hand_open[slot] and self.state.is_gripping(np.array([slot]))[0]:
            notes.append(HELD_WIDE_OPEN)
        return (
            self._judge.report(slot, self.episodes[slot])
            | self._sub_goals.report(slot)
            | {"control_mode": self._control_mode}
            | ({"notes": notes} if notes else {})
        )

    def hold(self, slots: np.ndarray) -> np.ndarray:
        return self._controller.hold(slots)

    def observe(self, slots: np.ndarray, sensors: Sensors) -> dict[str, Any]:
        state, episodes = self.state, [self.episodes[slot] for slot in slots]
        agent = {
            "joint_pos": state.joint_pos,
            "joint_targets": self._controller.targets,
            "joint_vel": state.joint_vel,
            "ee_pos": state.hand_pose[0],
        }
        observation: dict[str, Any] = {
            "agent": {name: values[slots].astype(np.float32) for name, values in agent.items()},
            "prompt": [episode.prompt for episode in episodes],
        }
        if sensors.cameras:
            observation["images"] = self._renderer(sensors).draw(episodes, self.record()[slots])
        if sensors.state:
            poses = np.full((len(slots), MAX_BLOCKS, 7), np.nan, dtype=np.float32)
            poses[:, : self._physics.capacity] = np.dstack([state.block_pos[slots], state.block_quat[slots]])
            observation["objects"] = {
                "names": [[block.name for block in episode.blocks] for episode in episodes],
                "pose": poses,
                "edge": state.edge[slots].astype(np.float32),
                "table_height": state.table_top[slots, 2].astype(np.float32),
            }
            observation["goal"] = {"pddl": [episode.pddl_goal for episode in episodes]}
        return observation

    def _why_lost(self, slot: int) -> str | None:
        """Why no policy could have won a slot's trial, or `None`."""
        if reason := lost_starts.why_unsatisfiable(self.episodes[slot], self.predicates):
            return reason
        collision_step = self._judge.collision_step(slot)
        if collision_step is None or collision_step > _TOPPLING_STEPS:
            return None
        if not self._count_collisions or self._judge.is_commanded(slot):  # A command could have freed that block.
            return None
        if slot not in self._topples:
            self._topples[slot] = self._spare_world._is_disturbed_when_still(self.episodes[slot])
        return lost_starts.TOPPLES if self._topples[slot] else None

    def _is_disturbed_when_still(self, episode: BlocksEpisode) -> bool:
        slots = np.array([0])
        self.reset(slots, [episode])
        for _ in range(_TOPPLING_STEPS):
            if self.step(slots, self.hold(slots)):
                return False
        return self._judge.collision_step(0) is not None

    @cached_property
    def _spare_world(self) -> "BlocksWorld":
        """A world of one slot, in which a start is tried out without touching any trial."""
        return BlocksWorld(CpuPhysics(1, 1), self.predicates)

    def _switch_gains(self, slots: np.ndarray, modes: np.ndarray) -> dict[int, str]:
        """An arm that gets other gains first holds still under them, for steps that are neither counted nor kept."""
        slots, episodes, steps = self._gain_switch.switch(slots, modes)
        faults: dict[int, str] = {}
        if len(slots):
            self._physics.refit(slots, episodes)
            self._controller.tune(slots, episodes)
            controls = np.column_stack([self.state.joint_pos[slots, :7], self._controller.targets[slots, 7]])
            for step in range(steps.max()):
                holding = (step < steps) & ~np.isin(slots, list(faults))
                faults |= self._physics.step(slots[holding], controls[holding])
            self.state = self._read_state()
        return faults

    @cached_property
    def _verifier(self) -> Any:
        from robotrial.worlds.blocks.verification.verifier import Verifier  # Most runs have no recording.

        return Verifier(self.num_envs)

    def _renderer(self, sensors: Sensors) -> Any:
        from robotrial.worlds.blocks.cameras.renderer import Renderer  # Warp takes a second to import.

        if (kind := (sensors.depth, sensors.image_size)) not in self._renderers:
            self._renderers[kind] = Renderer(workcell.IMAGE_SIZE, sensors.depth, self.num_envs, sensors.image_size)
        return self._renderers[kind]

    def _read_state(self) -> BlocksState:
        qpos, qvel = self._physics.qpos.copy(), self._physics.qvel.copy()
        poses = qpos[:, ROBOT_JOINTS:].reshape(self.num_envs, self._physics.capacity, 7)
        twists = qvel[:, ROBOT_JOINTS:].reshape(self.num_envs, self._physics.capacity, 6)
        return BlocksState(
            joint_pos=qpos[:, :8],
            joint_vel=qvel[:, :8],
            block_pos=poses[..., :3],
            block_quat=poses[..., 3:],
            block_lin_vel=twists[..., :3],
            block_ang_vel=twists[..., 3:],
            edge=self._edge.copy(),
            table_top=self._table_top.copy(),
        )
