"""Building the episodes of one LeRobot dataset in ToyBlocks' layout."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from robotrial.datasets import clips
from robotrial.datasets.clips import Clip
from robotrial.datasets.lerobot import LeRobotDataset
from robotrial.helpers.arrow import pa
from robotrial.helpers.errors import InputError, unknown
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes import column_names, demonstration
from robotrial.worlds.blocks.episodes.cells import first_values
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.gain_modes import COMPLIANT, DEFAULT_GAINS, STIFF, STIFF_FROM, TwoModeEpisode
from robotrial.worlds.blocks.episodes.motion_reader import read_motion
from robotrial.worlds.blocks.episodes.removed_columns import refuse_removed_columns
from robotrial.worlds.blocks.episodes.row import Row
from robotrial.worlds.blocks.episodes.start_reader import ROBOT_COLUMNS, read_start
from robotrial.worlds.blocks.workcell import Gains


class DatasetReader:
    """Builds episodes from the rows of one dataset. `DatasetSource` describes the arguments.

    Attributes:
        dataset: The dataset at `root`.
    """

    def __init__(
        self,
        root: Path,
        *,
        robot_id: str | None,
        scene_id: str | None,
        init_after: list[str],
        verify: bool,
        replay: bool,
    ) -> None:
        self._robot_id = robot_id
        self._scene_id = scene_id
        self._init_after = init_after
        self._verify = verify
        self._replay = replay
        self._is_recognised = False
        self.dataset = LeRobotDataset(root, self._is_wanted)

    def check_recognised(self, recorded_index: int) -> None:
        """Raise `InputError` if the dataset was not recorded in a blocks world, judging by one episode's columns.

        A dataset with either a goal or a block is taken for one of ours, and is later told which column it lacks.
        """
        if self._is_recognised:
            return

        columns = self.dataset.column_names(recorded_index)
        if column_names.GOAL in columns or column_names.object_names(columns):
            self._is_recognised = True
            return

        robot_type = self.dataset.info.get("robot_type")
        if robot_type == column_names.OWN_ROBOT_TYPE:
            raise InputError(
                f"{self.dataset.root} has only the columns for training, so its scenes cannot be rebuilt. "
                "Repeat the `robotrial generate` that wrote it without --lean."
            )

        about_robot = f", and its robot is {robot_type!r:.80}" if robot_type else ""
        raise InputError(
            f"{self.dataset.root} is no dataset of the blocks world: it has neither goals (pddl_goal) nor the poses "
            f"of blocks (observation.state.object_pose.*){about_robot}. Its scenes cannot be rebuilt. To evaluate a "
            "policy that was trained on it, name its simulator's task with --task in place of --dataset-path."
        )

    def read(self, recorded_index: int, index: int) -> BlocksEpisode:
        """Build one episode.

        Args:
            recorded_index: The episode's index in this dataset.
            index: The index that the episode gets in the run.

        Raises:
            InputError: If a column is missing or holds something that cannot be used.
        """
        first_cells = self.dataset.first_row(recorded_index)
        refuse_removed_columns(Row(first_cells, self.dataset.info))
        actions = demonstration.read_actions(self.dataset, recorded_index)
        start = 0
        if self._init_after:
            start = demonstration.row_after(actions, self._init_after)
        row = self._row_at(recorded_index, start, first_cells)

        robot_id = row.identifier(column_names.ROBOT_ID, self._robot_id, "--robot-id")
        scene_id = row.identifier(column_names.SCENE_ID, self._scene_id, "--scene-preset")
        _check_known("robot id", robot_id, workcell.ROBOTS, "--robot-id")
        _check_known("scene id", scene_id, workcell.PRESETS, "--scene-preset")

        videos = self._videos_from(recorded_index, start)
        provenance = {
            "source_dataset_path": str(self.dataset.root),
            "source_dataset_episode_idx": recorded_index,
            "source_dataset_episode_id": f"ep_{recorded_index:06d}",
            "source_problem": row.text(column_names.SOURCE_PROBLEM) or None,
            "policy_pddl_goal": row.text(column_names.GOAL),
            "robot_id": robot_id,
            "scene_id": scene_id,
            "block_identity_status": _block_identity_status(row),
            **self._describe_demonstration(recorded_index, actions, start),
            **clips.to_record(videos),
        }
        episode = BlocksEpisode(
            index=index,
            expert_seconds=provenance["expert_episode_seconds"],
            provenance=provenance,
            preset=scene_id,
            **row.scene(robot_id),
        )

        later_fields: dict[str, Any] = {"prompt": row.prompt()}  # Only a goal that was accepted can be put into words.
        if self._verify:
            later_fields["recorded"] = read_start(self.dataset, recorded_index, start, row, episode, videos)
        if self._replay:
            later_fields["motion"] = read_motion(self.dataset, recorded_index, row, episode)
        later_fields |= self._mode_and_own_fields(row, start)
        later_fields |= row.varied_fields(start, [block.name for block in episode.blocks])

        episode_class = TwoModeEpisode if "pd_mode" in later_fields else BlocksEpisode
        return episode_class(**(vars(episode) | later_fields))

    def settings(self) -> dict[str, Any]:
        """What the episodes take from `meta/info.json`, and the ids that override it.

        The videos that `render` adds to a dataset change none of this.
        """
        info = self.dataset.info
        features = info.get("features") or {}

        image_shapes = {}
        if column_names.OWN_SCENE not in features:
            for key in column_names.with_prefix(column_names.IMAGES_PREFIX, features):
                if isinstance(features[key], dict):
                    image_shapes[key] = features[key].get("shape")

        return {
            "fps": self.dataset.fps,
            "robot_id": [self._robot_id, info.get("robot_id")],
            "scene_id": [self._scene_id, info.get("scene_id")],
            "image_shapes": image_shapes,
        }

    def _is_wanted(self, column: str) -> bool:
        return column_names.is_needed(column) or (self._verify and column in ROBOT_COLUMNS)

    def _row_at(self, recorded_index: int, start: int, first_cells: dict[str, Any]) -> Row:
        """Row `start` of an episode. The columns that never change are taken from its first row."""
        if start == 0:
            return Row(first_cells, self.dataset.info)

        changing = [column for column in first_cells if column_names.is_changing(column) or column in ROBOT_COLUMNS]
        rows = self.dataset.rows(recorded_index, changing)
        return Row(first_cells | _cells_of(rows, start), self.dataset.info)

    def _videos_from(self, recorded_index: int, start: int) -> dict[str, Clip]:
        """An episode's videos by camera, each cut to begin at row `start`."""
        skipped_s = start / self.dataset.fps
        videos = self.dataset.videos(recorded_index)
        return {camera: replace(clip, start_s=clip.start_s + skipped_s) for camera, clip in videos.items()}

    def _describe_demonstration(
        self, recorded_index: int, actions: list[demonstration.Action], start: int
    ) -> dict[str, Any]:
        """The keys of a trial's record about the part of the demonstration from row `start` on."""
        length = self.dataset.episodes[recorded_index].length - start
        remaining = [action for action in actions if action.end > start]
        just_finished = next((action.name for action in actions if action.end == start), None)
        commands = None
        if start == 0:
            commands = demonstration.count_commands(self.dataset, recorded_index)
        return {
            "expert_commands": commands,
            "expert_episode_length": length,
            "expert_episode_seconds": length / self.dataset.fps,
            "expert_skill": demonstration.skill_label(remaining),
            "init_frame_index": start,
            "init_after_hl_action": just_finished,
        }

    def _mode_and_own_fields(self, row: Row, start: int) -> dict[str, Any]:
        """The fields for an arm with two modes, and the further ones of a dataset that robotrial wrote."""
        if row.text(column_names.OWN_SCENE):
            return row.own_fields(at_start=start == 0)

        mode = row.pd_mode()
        if mode is None:
            return {}
        return {"pd_mode": mode, "other_gains": self._gains_by_mode[1 - mode]}

    @cached_property
    def _gains_by_mode(self) -> list[Gains]:
        """The compliant and the stiff gains. As in ToyBlocks, only the first file is searched for them."""
        gains = list(DEFAULT_GAINS)
        rows = self.dataset.first_file((*column_names.GAIN_COLUMNS, column_names.IS_VALID))
        if column_names.PD_MODE not in rows.column_names:
            return gains

        modes = first_values(rows, column_names.PD_MODE)
        if column_names.IS_VALID in rows.column_names:
            # An episode's last row has zeros for its action, whatever its gains.
            modes[first_values(rows, column_names.IS_VALID) == 0] = np.nan

        rows_by_mode = {COMPLIANT: modes < STIFF_FROM, STIFF: modes >= STIFF_FROM}
        for mode, is_in_mode in rows_by_mode.items():
            if is_in_mode.any():
                first_in_mode = Row(_cells_of(rows, int(is_in_mode.argmax())), info={})
                gains[mode] = first_in_mode.gains(default=gains[mode])
        return gains


def _check_known(kind: str, name: str, known: Collection[str], flag: str) -> None:
    if name not in known:
        raise InputError(f"{unknown(kind, name, known)} Name one with {flag} to use it instead.")


def _block_identity_status(row: Row) -> str:
    """Whether the recorded pictures gave the blocks other letters or colours, which the episode then has too."""
    has_maps = any(
        row.text(name) not in ("", "{}") for name in (column_names.GLYPH_MAP, column_names.BLOCK_VARIABLE_MAP)
    )
    return "applied" if has_maps else "none"


def _cells_of(rows: pa.Table, number: int) -> dict[str, Any]:
    return rows.slice(number, 1).to_pylist()[0]
