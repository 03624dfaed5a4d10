"""The blocks world behind the `World` interface: it joins the controllers, the physics, the scoring and the cameras."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from robotrial.config.common import ControlMode
from robotrial.core.capabilities import (
    ChangesControlMode,
    KnowsOutcomeAtStart,
    LabelsObjects,
    TracksCommands,
    VerifiesScenes,
)
from robotrial.core.commands import Command
from robotrial.core.verification import Verification
from robotrial.core.world import Evaluation, Sensors, World
from robotrial.variations.scene import NEVER_SHOVED
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.contact_filters import ContactFilters
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.labelled import labelled_goal
from robotrial.worlds.blocks.episodes.precision import as_recorded
from robotrial.worlds.blocks.observations import observe_agent, observe_objects
from robotrial.worlds.blocks.physics import holds
from robotrial.worlds.blocks.physics.base import LoadedScene, Physics
from robotrial.worlds.blocks.physics.control import ABSOLUTE, Controller
from robotrial.worlds.blocks.physics.cpu import CpuPhysics
from robotrial.worlds.blocks.physics.gain_switch import GainSwitch
from robotrial.worlds.blocks.physics.indices import ARM, DRIVEN_JOINTS, FINGER, ROBOT_JOINTS, TWIST_SIZE
from robotrial.worlds.blocks.physics.state import BlocksState
from robotrial.worlds.blocks.scoring import lost_starts
from robotrial.worlds.blocks.scoring.contact_metrics import ContactMetrics
from robotrial.worlds.blocks.scoring.judge import Judge
from robotrial.worlds.blocks.scoring.motion import EeFrame, MotionMetrics
from robotrial.worlds.blocks.scoring.notes import HELD_WIDE_OPEN
from robotrial.worlds.blocks.scoring.predicates import Predicates
from robotrial.worlds.blocks.scoring.sub_goals import SubGoals
from robotrial.worlds.blocks.shoves import Shoves
from robotrial.worlds.blocks.workcell import POSE_SIZE

if TYPE_CHECKING:
    from robotrial.worlds.blocks.cameras.renderer import Renderer
    from robotrial.worlds.blocks.verification.verifier import Verifier

_TOPPLING_STEPS = workcell.CONTROL_HZ // 2
"""A block that leaves its place this early, with no help from the arm, does so before a policy could prevent it."""


class BlocksWorld(VerifiesScenes, TracksCommands, LabelsObjects, KnowsOutcomeAtStart, ChangesControlMode, World):
    """An FR3 arm and cubes on a table in each slot, with a PDDL goal.

    Args:
        physics: The engine, which sets the number of slots.
        predicates: How goals are graded. Unset: as in ToyBlocks.
        control_mode: How actions are read. Unset: as absolute joint targets.
        count_collisions: Whether it is held against a trial if a block moves that should stay.
        contact_filters: If the physics keeps its contacts: the pairs that get metrics of their own. Unset: none.
        ee_frame: What the `ee_` metrics follow.

    Attributes:
        state: The true state of all slots, for metrics and oracles. Each reset and step replaces it.
        episodes: The episode of each slot that has been reset.
    """

    def __init__(
        self,
        physics: Physics,
        predicates: Predicates | None = None,
        control_mode: ControlMode | None = None,
        count_collisions: bool = True,
        contact_filters: ContactFilters | None = None,
        ee_frame: EeFrame = "hand",
    ) -> None:
        self.num_envs = len(physics.counts)
        self.predicates = predicates or Predicates()
        self.episodes: dict[int, BlocksEpisode] = {}

        self._physics = physics
        self._controller = Controller(self.num_envs, control_mode or ABSOLUTE)
        self._gain_switch = GainSwitch(self.num_envs)
        self.action_space = self._controller.action_space()

        self._count_collisions = count_collisions
        self._judge = Judge(self.num_envs, self.predicates)
        self._sub_goals = SubGoals(self.num_envs, self.predicates, self._judge, count_collisions)
        self._motion = MotionMetrics(self.num_envs, ee_frame)
        self._contacts = None
        if physics.keeps_contacts:
            self._contacts = ContactMetrics(physics, contact_filters or ContactFilters())
        self._shoves = Shoves(physics, self._judge)
        self._topples: dict[int, bool] = {}
        self._has_skipped_ticks = False  # Whether any episode so far has. Other runs need not look.

        self._renderers: dict[tuple[Any, ...], Renderer] = {}
        self._edge = np.zeros(self.num_envs)
        self._table_top = np.zeros((self.num_envs, 3))
        self.state = self._read_state()

    def reset(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> None:
        """Start `episodes[i]` in `slots[i]`, with its numbers rounded as a dataset would record them."""
        episodes = [as_recorded(episode) for episode in episodes]
        for slot, episode in zip(slots.tolist(), episodes, strict=True):
            self.episodes[slot] = episode
            self._edge[slot] = episode.edge
            self._table_top[slot] = episode.table_top
            self._topples.pop(slot, None)
            if episode.motion is not None and episode.motion.skipped_ticks is not None:
                self._has_skipped_ticks = True

        self._physics.reset(slots, episodes)
        self._controller.reset(slots, episodes)
        self._gain_switch.reset(slots, episodes)
        self.state = self._read_state()

        self._motion.reset(slots)
        if self._contacts is not None:
            self._contacts.reset(slots, episodes)
        self._sub_goals.reset(slots)
        self._shoves.reset(slots, episodes)
        self._judge.reset(slots, episodes, self.state)
        self._judge.releases.reset(slots, self._controller.is_closing(slots))

    def verify(self, slots: np.ndarray) -> dict[int, Verification]:
        """Compare the scenes with their recordings, for those of the slots whose episode comes from a dataset.

        A varied scene is meant to differ from its recording, so the one that it was varied from is compared.
        """
        recorded_slots = [slot for slot in slots.tolist() if self.episodes[slot].recorded]
        if not recorded_slots:
            return {}

        episodes = [self.episodes[slot] for slot in recorded_slots]
        scenes = self._physics.read_back(np.array(recorded_slots))
        for row, episode in enumerate(episodes):
            if episode.unvaried is not None:
                episodes[row], scenes[row] = self._spare_world._load(episode.unvaried)
        return dict(zip(recorded_slots, self._verifier.verify(episodes, scenes), strict=True))

    def step(self, slots: np.ndarray, actions: np.ndarray) -> dict[int, str]:
        """Play one action in each of these slots. Returns the reason for each whose simulation broke down."""
        recorded_joint_pos = self.state.joint_pos  # A switch of gains moves the joints on from here.

        faults: dict[int, str] = {}
        mode_column = len(self.action_space.low)
        if actions.shape[1] > mode_column:
            faults = self._switch_gains(slots, actions[:, mode_column])
        if faults:
            is_intact = ~np.isin(slots, list(faults))
            slots = slots[is_intact]
            actions = actions[is_intact]

        before = self.state
        self._shoves.give(slots, before)
        controls = self._controller.command(slots, actions, before.joint_pos[slots], recorded_joint_pos[slots])
        self._judge.releases.note_commands(slots, self._controller.is_closing(slots), before)
        faults |= self._physics.step(slots, controls)
        if self._has_skipped_ticks:
            faults |= self._play_skipped_ticks(slots, actions)
        self.state = self._read_state()

        self._motion.advance(slots, before, self.state)
        if self._contacts is not None:
            self._contacts.advance(slots)
        self._judge.advance(slots, self.state)
        self._sub_goals.advance(slots, self.state)
        return faults

    @contextmanager
    def reading_actions_as(self, control_mode: ControlMode | None) -> Iterator[None]:
        """A context in which this is a world of another control mode. The joints' targets carry over both ways."""
        own_mode = self._controller.mode
        self._set_control_mode(control_mode or ABSOLUTE)
        try:
            yield
        finally:
            self._set_control_mode(own_mode)

    def with_present_gains(self, slot: int) -> BlocksEpisode:
        """A slot's episode with the gains that its arm has now. A policy may have switched them."""
        return self._gain_switch.with_present_gains(slot, self.episodes[slot])

    def announce(self, slot: int, command: Command, anew: bool) -> None:
        """Begin to score the command that a slot's high level has given."""
        self._sub_goals.announce(slot, self.episodes[slot], self.state, command, anew)

    def labelled_goal(self, slot: int) -> str:
        """The goal of a slot's trial, with each labelled block named after its label."""
        return labelled_goal(self.episodes[slot])

    def steps_taken(self, slot: int) -> int:
        """How many steps a slot's trial has taken."""
        steps, _ = self._judge.progress(slot)
        return steps

    def is_settling(self, slot: int) -> bool:
        """Whether it is too early to tell that the blocks of a captured start are at rest."""
        return self._judge.settling.is_waiting(slot)

    def evaluate(self) -> Evaluation:
        """How each slot stands with its goal, and the metrics of its arm's motion and contacts."""
        evaluation = self._judge.evaluate(self.state)
        efforts = self._controller.efforts(self.state.joint_pos, self.state.joint_vel)
        evaluation.stats.update(self._motion.stats(self.state, efforts))
        if self._contacts is not None:
            evaluation.stats.update(self._contacts.stats())
        return evaluation

    def record(self) -> np.ndarray:
        """For each slot the arm's 7 velocities, then `qpos`: the robot's 11 joints and 7 values per block."""
        return np.concatenate([self._physics.qvel[:, ARM], self._physics.qpos], axis=1)

    def outcome_at_start(self, slot: int) -> bool | None:
        """`False` if no policy could have won a slot's trial, else `None`."""
        if self._why_lost(slot):
            return False
        return None

    def report(self, slot: int) -> dict[str, Any]:
        """The keys of a trial's record that tell of its goal, its commands and its control mode, and any notes."""
        notes = []
        why_lost = self._why_lost(slot)
        if why_lost:
            notes.append(why_lost)
        if self.state.hand_open[slot] and self.state.is_gripping(np.array([slot]))[0]:
            notes.append(HELD_WIDE_OPEN)
        if self._shoves.has_not_come(slot):
            notes.append(NEVER_SHOVED)

        report = self._judge.report(slot, self.episodes[slot]) | self._sub_goals.report(slot)
        report |= self._shoves.report(slot)
        report["control_mode"] = self._controller.mode
        if notes:
            report["notes"] = notes
        return report

    def hold(self, slots: np.ndarray) -> np.ndarray:
        """The actions that keep the arms still, and the grippers as they are."""
        return self._controller.hold(slots)

    def observe(self, slots: np.ndarray, sensors: Sensors) -> dict[str, Any]:
        """The `agent` and its `prompt`, and as the sensors ask also `images`, or the `objects` and the `goal`."""
        episodes = [self.episodes[slot] for slot in slots]
        observation: dict[str, Any] = {
            "agent": observe_agent(self.state, self._controller.targets, slots),
            "prompt": [episode.prompt for episode in episodes],
        }
        if sensors.cameras:
            observation["images"] = self._renderer(sensors).draw(episodes, self.record()[slots])
        if sensors.state:
            observation["objects"] = observe_objects(self.state, slots, episodes)
            observation["goal"] = {"pddl": [episode.pddl_goal for episode in episodes]}
        return observation

    def _why_lost(self, slot: int) -> str | None:
        """Why no policy could have won a slot's trial, or `None`."""
        reason = lost_starts.why_unsatisfiable(self.episodes[slot], self.predicates)
        if reason:
            return reason

        collision_step = self._judge.collision_step(slot)
        if collision_step is None or collision_step > _TOPPLING_STEPS:
            return None
        if not self._count_collisions or self._judge.is_commanded(slot):  # A command could have freed that block.
            return None

        if slot not in self._topples:
            self._topples[slot] = self._spare_world._is_disturbed_when_still(self.episodes[slot])
        if self._topples[slot]:
            return lost_starts.TOPPLES
        return None

    def _is_disturbed_when_still(self, episode: BlocksEpisode) -> bool:
        """Play an episode's first steps in slot 0 holding still, and say whether a block left its place."""
        slots = np.array([0])
        self.reset(slots, [episode])
        for _ in range(_TOPPLING_STEPS):
            faults = self.step(slots, self.hold(slots))
            if faults:
                return False
        return self._judge.collision_step(0) is not None

    def _load(self, episode: BlocksEpisode) -> tuple[BlocksEpisode, LoadedScene]:
        """Start an episode in slot 0, and return it as the world and as the physics hold it."""
        slots = np.array([0])
        self.reset(slots, [episode])
        (scene,) = self._physics.read_back(slots)
        return self.episodes[0], scene

    @cached_property
    def _spare_world(self) -> "BlocksWorld":
        """A world of one slot, in which a start is tried out without touching any trial."""
        return BlocksWorld(CpuPhysics(num_envs=1, threads=1), self.predicates)

    def _set_control_mode(self, mode: ControlMode) -> None:
        self._controller.mode = mode
        self.action_space = self._controller.action_space()

    def _switch_gains(self, slots: np.ndarray, mode_values: np.ndarray) -> dict[int, str]:
        """Give the arms the gains that their actions ask for. Returns the reason for each slot that broke down.

        An arm that gets other gains first holds still under them, for steps that are neither counted nor kept.
        """
        switched, episodes, hold_steps = self._gain_switch.switch(slots, mode_values)
        if not len(switched):
            return {}
        self._physics.refit(switched, episodes)
        self._controller.tune(switched, episodes)

        controls = np.column_stack([self.state.joint_pos[switched, ARM], self._controller.targets[switched, FINGER]])
        faults = holds.hold(self._physics, switched, hold_steps, lambda is_holding: controls[is_holding])
        self.state = self._read_state()
        return faults

    def _play_skipped_ticks(self, slots: np.ndarray, actions: np.ndarray) -> dict[int, str]:
        """In a replay, let each action go on for the steps that its recording has left out."""

        def controls_of(is_holding: np.ndarray) -> np.ndarray:
            joint_pos = self._physics.qpos[slots[is_holding], :DRIVEN_JOINTS]
            return self._controller.command(slots[is_holding], actions[is_holding], joint_pos)

        episodes = [self.episodes[slot] for slot in slots.tolist()]
        ticks = holds.skipped_ticks(episodes, [self.steps_taken(slot) for slot in slots.tolist()])
        ticks[self._physics.counts[slots] == 0] = 0  # These have just broken down.
        return holds.hold(self._physics, slots, ticks, controls_of)

    @cached_property
    def _verifier(self) -> "Verifier":
        from robotrial.worlds.blocks.verification.verifier import Verifier  # Most runs have no recording.

        return Verifier(self.num_envs)

    def _renderer(self, sensors: Sensors) -> "Renderer":
        from robotrial.worlds.blocks.cameras.renderer import Renderer  # Warp takes a second to import.

        key = (sensors.depth, sensors.image_size)
        if key not in self._renderers:
            self._renderers[key] = Renderer(
                workcell.IMAGE_SIZE, sensors.depth, batch_size=self.num_envs, resized=sensors.image_size
            )
        return self._renderers[key]

    def _read_state(self) -> BlocksState:
        """A copy of the physics' present state, which later steps leave as it is."""
        qpos = self._physics.qpos.copy()
        qvel = self._physics.qvel.copy()
        poses = qpos[:, ROBOT_JOINTS:].reshape(self.num_envs, self._physics.capacity, POSE_SIZE)
        twists = qvel[:, ROBOT_JOINTS:].reshape(self.num_envs, self._physics.capacity, TWIST_SIZE)
        return BlocksState(
            joint_pos=qpos[:, :DRIVEN_JOINTS],
            joint_vel=qvel[:, :DRIVEN_JOINTS],
            block_pos=poses[..., :3],
            block_quat=poses[..., 3:],
            block_lin_vel=twists[..., :3],
            block_ang_vel=twists[..., 3:],
            edge=self._edge.copy(),
            table_top=self._table_top.copy(),
        )
