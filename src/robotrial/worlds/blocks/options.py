"""The options of the blocks world."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from robotrial.config.common import CommonOptions
from robotrial.config.options import Role, Topic, option
from robotrial.config.text import flag
from robotrial.helpers.errors import InputError

WORLD_NAME = "blocks"
"""The name of the world in protocols."""
SOURCES = frozenset({"problem", "dataset_path", "episode_set"})
"""The options that name episodes of the blocks world."""

_ELSEWHERE = "is for the blocks world. Leave it out."
_TOPICS_UNUSED_IN_REPLAY = (Topic.POLICY, Topic.SERVER, Topic.TWO_LEVEL)
_OPTIONS_UNUSED_IN_REPLAY = (
    "init_after_hl_action",
    "episode_length_s",
    "expert_timeout_scale",
    "episode_end",
    "save_first_batch_data",
)


@dataclass(frozen=True, kw_only=True)
class BlocksOptions(CommonOptions):
    """An FR3 arm and cubes, from a PDDL problem, a dataset or captured states."""

    topic = "blocks"

    # A resume may find a source in another place: the protocol covers what it holds.
    problem: str | None = option(None, Role.EPISODES, source=True, free_on_resume=True, main=True)
    """A .pddl file, or one of stack2, stack3, unstack, mix, push, spell[:WORD] and spell_turned[:WORD]."""
    dataset_path: Path | None = option(None, Role.EPISODES, source=True, free_on_resume=True, main=True)
    """A LeRobot dataset (v3.0 or v2.1) in ToyBlocks' layout. Each trial starts from an episode's first row."""
    episode_set: Path | None = option(None, Role.EPISODES, source=True, free_on_resume=True)
    """A folder of robotrial capture. Each trial starts from one of its states."""
    problem_ranges: Literal["separate", "tied"] = option("separate", Role.EPISODES)
    """tied lets a .pddl file's ranges of camera, height and size also move its blocks, as older runs did."""
    blocksworld: bool = option(False, Role.EPISODES, elsewhere=_ELSEWHERE)
    """Label a .pddl file's blocks and fit the time limit to it, as for a file that says ontable or arm-empty."""
    init_after_hl_action: str | None = option(None, Role.RULES)
    """Start each episode of a dataset after the last of these actions in its demonstration, as in flip,rotate."""
    robot_id: str | None = option(None, Role.RULES)
    """Use this robot in place of the dataset's."""
    scene_preset: str | None = option(None, Role.RULES)
    """The look of the pictures: sim2real (flat) or lab (shadows, textures, a room). Unset: as recorded, or sim2real."""
    use_calibrated_cameras: bool = option(False, Role.RULES, elsewhere=_ELSEWHERE)
    """Use the workcell's calibrated cameras in place of each episode's own."""
    use_render_params: bool | None = option(None, Role.RULES, elsewhere=_ELSEWHERE)
    """Put the cameras where each episode has them. Unset: unless they are calibrated."""
    eval_table_z_offset: float = option(0.0, Role.RULES, between=(-0.2, 0.2), elsewhere=_ELSEWHERE)
    """Raise the table of each episode, and the blocks on it, by this many metres."""
    replay_clip_stats: Path | None = option(None, Role.RULES, free_on_resume=True, elsewhere=_ELSEWHERE)
    """A stats.json. --replay clips each joint target to its q01 and q99 of action.joint_target."""
    replay_gripper_close_target: float | None = option(None, Role.RULES, between=(0.01, 1), elsewhere=_ELSEWHERE)
    """The finger's target when the gripper closes, in radians, also under a policy. Unset: the robot's, as 0.72."""
    verify_scene: bool = option(True, Role.MACHINERY)
    """Compare each scene of a dataset with its recording. A hard mismatch makes the trial an error."""
    goal_ori_yaw_tol_deg: float = option(40.0, Role.RULES, between=(0, 180))
    """The turn that ori_of allows."""
    strict_sides: bool = option(False, Role.RULES)
    """Make on_left, on_right, on_front and on_back check the side."""
    symmetric_glyphs: bool = option(False, Role.RULES, elsewhere=_ELSEWHERE)
    """Let the blocks H, I and O meet an ori_of also upside down."""
    # The metrics would cover only a part of the run if a resume changed these.
    track_collisions: bool = option(False, Role.MACHINERY, free_on_resume=False, elsewhere=_ELSEWHERE)
    """Measure the contact forces on the robot's links in every step. This changes no score."""
    collision_filter_body_names: tuple[str, ...] = option(
        (), Role.MACHINERY, free_on_resume=False, elsewhere=_ELSEWHERE
    )
    """With --track-collisions: the links whose contacts with each filter are measured, as in left_inner_finger."""
    collision_filter_prim_paths: tuple[str, ...] = option(
        (), Role.MACHINERY, free_on_resume=False, elsewhere=_ELSEWHERE
    )
    """Those filters: blocks, workspace_table or other links. Of a path such as /World/block_a, the last part counts."""

    def check(self) -> None:
        """Refuse the options that cannot work without another, and two choices of cameras."""
        if self.use_render_params and self.use_calibrated_cameras:
            raise InputError("--use-render-params takes the recorded cameras. Add --no-use-calibrated-cameras.")
        if self.replay:
            self._check_replay()
        elif self.replay_clip_stats is not None:
            raise InputError("--replay-clip-stats clips the actions of a recording. Add --replay, or leave it out.")
        if (self.collision_filter_body_names or self.collision_filter_prim_paths) and not self.track_collisions:
            raise InputError("The collision filters choose among the contacts of --track-collisions. Add that flag.")

        is_other_world = bool(self.sources) and self.sources.isdisjoint(SOURCES)
        if self.init_after_hl_action and is_other_world:
            raise InputError("--init-after-hl-action needs demonstrations, and a --task has none. Use --dataset-path.")

    @property
    def has_calibrated_poses(self) -> bool:
        """Whether the cameras stand where the workcell's do, wherever an episode has them."""
        return self.use_calibrated_cameras or self.use_render_params is False

    def to_json(self) -> dict[str, Any]:
        """The keywords that build these options again. A problem's file is stored by its absolute path."""
        values = super().to_json()
        if self.problem is not None and Path(self.problem).is_file():
            values["problem"] = str(Path(self.problem).absolute())
        return values

    def _check_replay(self) -> None:
        if self.dataset_path is None:
            raise InputError("--replay plays the actions that a dataset has recorded. Name one with --dataset-path.")

        given = []
        for name, declared in self.declared().items():
            is_unused = declared.topic in _TOPICS_UNUSED_IN_REPLAY or name in _OPTIONS_UNUSED_IN_REPLAY
            is_for_repeats = name == "policy_seed" and self.allow_duplicate_episodes
            if is_unused and name != "replay" and not is_for_repeats and self.is_given(name):
                given.append(flag(name))
        if given:
            raise InputError(f"--replay plays each recording whole, and asks no policy. Leave out {', '.join(given)}.")
