"""Turning one row in ToyBlocks' columns into the fields of an episode."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from robotrial.goals.english import to_english
from robotrial.goals.syntax import parse_goal
from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes import column_names
from robotrial.worlds.blocks.episodes.cells import Cells, missing_column, reading_own_scene
from robotrial.worlds.blocks.episodes.content import variation_fields
from robotrial.worlds.blocks.episodes.episode import EDGE_RANGE, FRICTION_RANGE, TABLE_DELTA_RANGE
from robotrial.worlds.blocks.episodes.gain_modes import COMPLIANT, STIFF, STIFF_FROM
from robotrial.worlds.blocks.episodes.row_blocks import read_blocks
from robotrial.worlds.blocks.workcell import ARM_JOINTS, POSE_SIZE, Camera, Gains, Vector

_DEFAULT_EDGE_M = 0.04
_DEFAULT_FRICTION = 0.4
_SAME_EDGE_M = 1e-6
_PDDL_NAME = re.compile(r"(?<![\w?-])[\w-]+")
"""A word of a goal that is no variable."""


class Row(Cells):
    """The row that an episode starts from.

    Args:
        cells: The row's values, by column.
        info: The content of the dataset's `meta/info.json`.
    """

    def __init__(self, cells: Mapping[str, Any], info: Mapping[str, Any]) -> None:
        super().__init__(cells)
        self._info = info
        self._features = info.get("features") or {}

    def identifier(self, column: str, override: str | None, flag: str) -> str:
        """The id of the robot or the scene, which datasets record in a column or in `meta/info.json`.

        Args:
            column: The name of the column, and of the key in `meta/info.json`.
            override: The id that the user gave in its place.
            flag: The flag for `override`, which the error names if there is no id.
        """
        value = override or self.text(column) or self._info.get(column)
        if not value:
            raise InputError(f"No {column} is recorded. Add the column, or name one with {flag}.")
        return str(value).lower()

    def recorded_preset(self) -> str:
        """The preset that the dataset's own pictures are nearest to."""
        recorded = str(self.text(column_names.SCENE_ID) or self._info.get(column_names.SCENE_ID)).lower()
        if recorded in workcell.PRESETS:
            return recorded
        return workcell.DEFAULT_PRESET

    def scene(self, robot_id: str) -> dict[str, Any]:
        """The fields of a `BlocksEpisode` that ToyBlocks' columns hold.

        Args:
            robot_id: The robot whose gains stand in for those that are not recorded.
        """
        goal = self.text(column_names.GOAL)
        joints = self.numbers(column_names.JOINT_POSITION, ARM_JOINTS)
        if not goal:
            raise missing_column(column_names.GOAL)
        if joints is None:
            raise missing_column(column_names.JOINT_POSITION)
        if max(map(abs, joints)) > 2 * np.pi:
            raise InputError(f"{column_names.JOINT_POSITION} is {list(joints)}. Record it in radians.")

        blocks, recorded_names = read_blocks(self)
        block_friction = self.number(column_names.BLOCK_FRICTION, FRICTION_RANGE, _DEFAULT_FRICTION)
        return {
            "pddl_goal": _rename_blocks(goal, recorded_names),
            "blocks": blocks,
            "edge": self._edge(),
            "block_friction": block_friction,
            "table_friction": self.number(column_names.TABLE_FRICTION, FRICTION_RANGE, block_friction),
            "table_top": self._table_top(),
            "joints": joints,
            "finger": self._finger(),
            "gains": self.gains(workcell.ROBOTS[robot_id]),
            "cameras": tuple(map(self._camera, workcell.CAMERAS)),
        }

    def prompt(self) -> str:
        """The recorded prompt, or else the recorded goal in English. Both name the blocks as they look."""
        recorded_prompt = self.text(column_names.PROMPT)
        if recorded_prompt:
            return recorded_prompt
        return to_english(parse_goal(self.text(column_names.GOAL)))

    def own_fields(self, at_start: bool) -> dict[str, Any]:
        """The further fields of an episode that robotrial wrote. Without a `pd_mode` among them, its gains are fixed.

        Args:
            at_start: Whether this is the episode's first row, which is the one that `OWN_SCENE` describes.
        """
        fields: dict[str, Any] = {}
        with reading_own_scene():
            own_scene = self.json_object(column_names.OWN_SCENE)
            for name in ("unsettled", "gripper_closed"):
                if at_start and own_scene.get(name) is not None:
                    fields[name] = bool(own_scene[name])
            if "gains" not in own_scene:
                return fields

            mode = int(own_scene["pd_mode"]) if at_start else self.pd_mode()
            if mode is None:
                mode = COMPLIANT
            gains_by_mode = [_read_stored_gains(stored) for stored in own_scene["gains"]]
            fields["pd_mode"] = mode
            fields["gains"] = gains_by_mode[mode]
            fields["other_gains"] = gains_by_mode[1 - mode]
        return fields

    def varied_fields(self, start: int, block_names: Collection[str]) -> dict[str, Any]:
        """The fields for the mass, friction, shove and look of an episode that robotrial recorded under `--vary`.

        Args:
            start: The number of this row. A shove that came before it does not come again.
            block_names: The blocks of the scene.
        """
        with reading_own_scene():
            own_scene = self.json_object(column_names.OWN_SCENE)
            fields = variation_fields(own_scene, block_names)
            if "shove" in fields:
                fields["shove"] = fields["shove"].after(start, own_scene["shove_step"])
        return fields

    def pd_mode(self) -> int | None:
        """The row's mode, `STIFF` or `COMPLIANT`, or `None` if it records none."""
        recorded = self.numbers(column_names.PD_MODE, 1)
        if recorded is None:
            return None
        return STIFF if recorded[0] >= STIFF_FROM else COMPLIANT

    def gains(self, default: Gains) -> Gains:
        """The recorded gains. `default` stands in for each that is missing, or not positive for every joint."""
        usable: dict[str, Any] = {}
        for field, column in column_names.GAINS.items():
            values = self.numbers(column, ARM_JOINTS)
            if values and min(values) > 0:
                usable[field] = values
        return replace(default, **usable)

    def table_position(self) -> Vector | None:
        """The recorded origin of the table, or `None` if no column has its pose."""
        for column in column_names.table_pose_columns(self.columns):
            position = self.numbers(column, 3)
            if position:
                return position
        return None

    def intrinsics(self, column: str) -> Vector | None:
        """The fx, fy, cx and cy of a camera matrix, scaled to our images, or `None` if it has no focal lengths."""
        matrix = self.numbers(column, 9)
        if matrix is None:
            return None
        fx, _, cx, _, fy, cy, *_ = matrix
        if min(fx, fy) <= 0:
            return None

        scale_x, scale_y = self.image_scale(column.removeprefix(column_names.INTRINSICS_PREFIX))
        return fx * scale_x, fy * scale_y, cx * scale_x, cy * scale_y

    def image_scale(self, camera: str) -> tuple[float, float]:
        """The factors along x and y from the pixels of a camera's recorded images to those of ours."""
        key = column_names.IMAGES_PREFIX + camera
        # The intrinsics that robotrial records do not change with the size of the videos.
        if key not in self._features or self.text(column_names.OWN_SCENE):
            return 1.0, 1.0

        our_width, our_height = workcell.IMAGE_SIZE
        try:
            shape = self._features[key]["shape"]
            has_channels_first = shape[0] == 3
            height, width = shape[1:] if has_channels_first else shape[:2]
            return our_width / width, our_height / height
        except (LookupError, TypeError, ValueError, ArithmeticError) as error:
            raise InputError(f"{key} has no usable shape in meta/info.json. Give one, as in [360, 640, 3].") from error

    def _finger(self) -> float:
        """The finger's angle. robotrial records it exactly, also where a block has pried the hand open past 0."""
        if self.text(column_names.OWN_SCENE):
            return self.number(column_names.GRIPPER_POSITION, limits=(-np.pi, np.pi), default=0.0)

        angle = self.number(column_names.GRIPPER_POSITION, limits=(-0.1, 1.0), default=0.0)
        return max(0.0, angle)

    def _edge(self) -> float:
        """The edge length that all cubes share. Only a dataset without the column gets the default."""
        column = column_names.CUBE_EDGE
        is_declared = column in self.columns or column in self._features
        if is_declared and self.numbers(column, 1) is None:
            raise missing_column(column)

        edges = self.all_numbers(column)
        edges = edges[edges > 0]  # Zeros and NaN pad a list.
        if len(edges) > 1 and np.ptp(edges) > _SAME_EDGE_M:
            raise InputError(
                f"{column} is {edges.round(6).tolist()}, but all blocks of an episode are cubes of one size. "
                "Leave the episode out with --episode-indices."
            )

        try:
            return self.number(column, EDGE_RANGE, _DEFAULT_EDGE_M)
        except InputError as error:
            raise InputError(f"{error} Record the edge length in metres, not a scale factor.") from error

    def _table_top(self) -> Vector:
        """The centre of the table's top, from the table's pose or else from its change in height."""
        position = self.table_position()
        if position:
            x, y, z = position
            return x, y, z + workcell.TABLE_TOP

        column = column_names.TABLE_HEIGHT_DELTA
        if self.numbers(column, 1) is None:
            raise missing_column(f"{column} (or {column_names.TABLE_POSE})")
        height_delta = self.number(column, TABLE_DELTA_RANGE, default=0.0)
        return (*workcell.TABLE_CENTER, workcell.TABLE_TOP + height_delta)

    def _camera(self, camera: Camera) -> Camera:
        """One of the workcell's cameras, with the pose and the intrinsics that the row has for it."""
        for column in self.columns:
            if column_names.camera_of(column) != camera.name:
                continue
            if column.startswith(column_names.CAMERA_POSE_PREFIX):
                camera = self._with_recorded_pose(camera, column)
            elif column.startswith(column_names.INTRINSICS_PREFIX):
                camera = replace(camera, intrinsics=self.intrinsics(column) or camera.intrinsics)
        return camera

    def _with_recorded_pose(self, camera: Camera, column: str) -> Camera:
        if self.nonzero_numbers(column, POSE_SIZE) is None:
            return camera

        pose = self.pose(column)
        assert pose is not None
        optical = workcell.rotation(pose[3:]) * column_names.OPTICAL_AXES
        return replace(camera, position=pose[:3], quaternion=workcell.quaternion_of(optical), in_hand_frame=False)


def _rename_blocks(goal: str, new_names: Mapping[str, str]) -> str:
    """Replace names in a PDDL goal. `new_names` has the old ones in lower case."""

    def rename(match: re.Match[str]) -> str:
        name = match[0]
        return new_names.get(name.lower(), name)

    return _PDDL_NAME.sub(rename, goal)


def _read_stored_gains(stored: Mapping[str, Any]) -> Gains:
    """The gains of one mode in `OWN_SCENE`. They are checked as if they stood in their columns."""
    cells = {column: stored[field] for field, column in column_names.GAINS.items()}
    default = replace(workcell.ROBOTS[workcell.DEFAULT_ROBOT], finger_closed=float(stored["finger_closed"]))
    return Row(cells, info={}).gains(default)
