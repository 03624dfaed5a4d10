"""Turning one row in ToyBlocks' columns into an episode."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from robotrial.goals import domain
from robotrial.goals.english import to_english
from robotrial.goals.syntax import parse_goal
from robotrial.helpers.errors import InputError, describe, unknown
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes import episode
from robotrial.worlds.blocks.episodes.episode import Block
from robotrial.worlds.blocks.workcell import Camera, Gains, Vector

_STATE = "observation.state."
_POSE = _STATE + "object_pose."
_CAMERA_POSE = "observation.camera_pose."
_INTRINSICS = "observation.camera_intrinsics."
_GAINS = {name: f"{_STATE}current_{name}" for name in ("stiffness", "damping", "effort_limit", "velocity_limit")}
PD_MODE = "action.pd_mode"
OWN_SCENE = "robotrial_scene"
"""What ToyBlocks' columns leave out, as JSON: the blocks' order and types, a start in mid-trial, two sets of gains."""
GAIN_COLUMNS = (PD_MODE, *_GAINS.values())
_COLUMNS = {
    *("pddl_goal", "goal.hl_prompt", "glyph_map", "block_variable_map"),
    *("scene_id", "robot_id", "source_problem", OWN_SCENE),
    *(_STATE + name for name in ("joint_position", "gripper_position", "cube_scale")),
    *(_STATE + name for name in ("table_height_delta", "table_friction", "friction_properties")),
    *GAIN_COLUMNS,
}
_FURNITURE = (*domain.TABLES, "robot_table")
CAMERA_ALIASES = {"external_camera": "front_camera", "wrist_camera": "gripper_camera"}
OPTICAL_AXES = workcell.rotation((0.5, -0.5, 0.5, -0.5))
"""Optical axes (x right, y down, z forward) in the recorded ones (x forward, y left, z up)."""


def is_needed(column: str) -> bool:
    return column in _COLUMNS or column.startswith((_POSE, _CAMERA_POSE, _INTRINSICS))


def is_changing(column: str) -> bool:
    """Whether a needed column can differ between the rows of an episode."""
    moving = (_POSE, _CAMERA_POSE, _STATE + "joint_position", _STATE + "gripper_position")
    return column in GAIN_COLUMNS or column.startswith(moving)


def object_names(columns: Iterable[str]) -> list[str]:
    """The objects that have a pose among these columns, without the furniture."""
    names = (column.removeprefix(_POSE).lower() for column in columns if column.startswith(_POSE))
    return [name for name in names if not name.startswith(_FURNITURE)]


def text_of(cell: Any) -> str:
    if isinstance(cell, list):
        cell = cell[0] if cell else None
    return (cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell or "")).strip()


class Row:
    """The row that an episode starts from. `info` is the dataset's `meta/info.json`."""

    def __init__(self, cells: Mapping[str, Any], info: Mapping[str, Any]) -> None:
        self._cells, self._info, self.columns = cells, info, cells.keys()
        self._features = info.get("features") or {}

    def text(self, column: str) -> str:
        return text_of(self._cells.get(column))

    def numbers(self, column: str, count: int) -> Vector | None:
        """The first `count` values, or `None` for a cell that is missing, empty or all NaN."""
        try:
            values = np.asarray(self._cells.get(column), dtype=float).ravel()
        except (TypeError, ValueError) as error:
            raise InputError(f"{column} must hold numbers ({error}). Export it as float32.") from error
        if np.isnan(values).all():
            return None
        if len(values) < count or not np.isfinite(values[:count]).all():
            raise InputError(f"{column} is {values.tolist()}. It needs {count} finite numbers.")
        return tuple(values[:count].tolist())

    def number(self, column: str, limits: tuple[float, float], default: float) -> float:
        (value,) = self.numbers(column, 1) or (default,)
        if not limits[0] <= round(value, 6) <= limits[1]:  # As a float32, 0.2 is over 0.2.
            raise InputError(f"{column} is {value:g}. It must lie between {limits[0]} and {limits[1]}.")
        return value

    def identifier(self, column: str, override: str | None, flag: str) -> str:
        """The id of the robot or the scene, which datasets record in a column or in `meta/info.json`."""
        value = override or self.text(column) or self._info.get(column)
        if not value:
            raise InputError(f"No {column} is recorded. Add the column, or name one with {flag}.")
        return str(value).lower()

    def scene(self, robot_id: str) -> dict[str, Any]:
        """The fields of a `BlocksEpisode`."""
        goal, joints = self.text("pddl_goal"), self.numbers(_STATE + "joint_position", 7)
        if not goal or joints is None:
            raise _missing(_STATE + "joint_position" if goal else "pddl_goal")
        if max(map(abs, joints)) > 2 * np.pi:
            raise InputError(f"{_STATE}joint_position is {list(joints)}. Record it in radians.")
        blocks, recorded_names = self._with_looks(self._as_listed(self._blocks()))
        graded = re.sub(r"(?<![\w?-])[\w-]+", lambda word: recorded_names.get(word[0].lower(), word[0]), goal)
        friction = self.number(_STATE + "friction_properties", episode.FRICTION_RANGE, 0.4)
        return {
            "pddl_goal": graded,
            "blocks": blocks,
            "edge": self._edge(),
            "block_friction": friction,
            "table_friction": self.number(_STATE + "table_friction", episode.FRICTION_RANGE, friction),
            "table_top": self._table_top(),
            "joints": joints,
            "finger": self._finger(),
            "gains": self.gains(workcell.ROBOTS[robot_id]),
            "cameras": tuple(map(self._camera, workcell.CAMERAS)),
        }

    def prompt(self) -> str:
        """It uses the names that the blocks look like, which `pddl_goal` has."""
        return self.text("goal.hl_prompt") or to_english(parse_goal(self.text("pddl_goal")))

    def _finger(self) -> float:
        """Ours is exact, also where a block has pried the hand open past 0."""
        if self.text(OWN_SCENE):
            return self.number(_STATE + "gripper_position", (-np.pi, np.pi), 0.0)
        return max(0.0, self.number(_STATE + "gripper_position", (-0.1, 1.0), 0.0))

    def _edge(self) -> float:
        column = _STATE + "cube_scale"
        if (column in self._cells or column in self._features) and self.numbers(column, 1) is None:
            raise _missing(column)
        edges = np.asarray(self._cells.get(column), dtype=float).ravel()
        edges = edges[edges > 0]  # Zeros and NaN pad a list.
        if len(edges) > 1 and np.ptp(edges) > 1e-6:
            raise InputError(
                f"{column} is {edges.round(6).tolist()}, but all blocks of an episode are cubes of one size. "
                "Leave the episode out with --episode-indices."
            )
        try:
            return self.number(column, episode.EDGE_RANGE, 0.04)
        except InputError as error:
            raise InputError(f"{error} Record the edge length in metres, not a scale factor.") from error

    def _pose(self, column: str) -> tuple[Vector, Vector] | None:
        pose = self.numbers(column, 7)
        if pose is None:
            return None
        if abs(np.linalg.norm(pose[3:]) - 1) > 0.05:
            raise InputError(f"{column} is {list(pose)}. Record x, y, z and a unit quaternion w, x, y, z.")
        return pose[:3], pose[3:]

    def _blocks(self) -> list[Block]:
        if not any(column.startswith(_POSE) for column in self._cells):
            raise _missing(_POSE + "<block>")
        blocks = []
        for column in sorted(self._cells, key=str.lower):
            name = column.removeprefix(_POSE).lower()
            if column.startswith(_POSE) and not name.startswith(_FURNITURE):
                pose = self._pose(column)
                if pose and pose[0][2] > workcell.FLOOR:  # ToyBlocks parks unused blocks under the floor.
                    blocks.append(Block.named(name, *pose))
        return blocks

    def _as_listed(self, blocks: list[Block]) -> list[Block]:
        """Their order changes the solver's arithmetic."""
        with _reading_own_scene():
            listed = self._mapping(OWN_SCENE).get("blocks", {})
            places = {name: place for place, name in enumerate(listed)}
            typed = [replace(block, types=tuple(map(str, listed.get(block.name, ())))) for block in blocks]
        return sorted(typed, key=lambda block: places.get(block.name, len(places)))

    def own_fields(self, at_start: bool) -> dict[str, Any]:
        """The further fields of an episode that robotrial wrote. Without a `pd_mode`, its gains are fixed."""
        with _reading_own_scene():
            own = self._mapping(OWN_SCENE)
            found: dict[str, Any] = {
                name: bool(own[name])
                for name in ("unsettled", "gripper_closed")
                if at_start and own.get(name) is not None
            }
            if "gains" not in own:
                return found
            mode = int(own["pd_mode"] if at_start else self.pd_mode() or 0)
            gains = [
                Row({column: one[name] for name, column in _GAINS.items()}, {}).gains(
                    replace(workcell.ROBOTS[workcell.DEFAULT_ROBOT], finger_closed=float(one["finger_closed"]))
                )
                for one in own["gains"]
            ]
            return found | {"pd_mode": mode, "gains": gains[mode], "other_gains": gains[1 - mode]}

    def _with_looks(self, blocks: list[Block]) -> tuple[tuple[Block, ...], dict[str, str]]:
        """The blocks as they were rendered, and the recorded name of each block that was renamed for it."""
        looks: dict[str, dict[str, Any]] = {}
        recorded_names = {}
        try:
            for name, glyph in self._mapping("glyph_map").items():
                looks[name.lower()] = {"glyph": _glyph(glyph)}
            for new, entry in self._mapping("block_variable_map").items():
                old = (entry.get("from") or entry["pose_column"].removeprefix(_POSE)).lower()
                recorded_names[new.lower()] = old
                looks[old] = _look(new.lower(), entry)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(
                f"glyph_map or block_variable_map cannot be read ({describe(error)}). They hold JSON such as "
                '{"block_a": "X"} and {"block_x": {"from": "block_a", "kind": "glyph", "glyph": "X"}}.'
            ) from error
        return tuple(replace(block, **looks.get(block.name, {})) for block in blocks), recorded_names

    def _mapping(self, column: str) -> dict[str, Any]:
        return json.loads(self.text(column) or "{}") or {}

    def _table_top(self) -> Vector:
        columns = [c for table in domain.TABLES for c in sorted(self._cells) if c.startswith(_POSE + table)]
        for column in columns:
            if pose := self.numbers(column, 3):
                return (pose[0], pose[1], pose[2] + workcell.TABLE_TOP)
        column = _STATE + "table_height_delta"
        if self.numbers(column, 1) is None:
            raise _missing(f"{column} (or {_POSE}workspace_table)")
        return (*workcell.TABLE_CENTER, workcell.TABLE_TOP + self.number(column, episode.TABLE_DELTA_RANGE, 0.0))

    def pd_mode(self) -> int | None:
        """1 for stiff, and 0 for compliant."""
        mode = self.numbers(PD_MODE, 1)
        return None if mode is None else int(mode[0] >= 0.5)

    def gains(self, default: Gains) -> Gains:
        recorded: dict[str, Any] = {name: self.numbers(column, 7) for name, column in _GAINS.items()}
        usable = {name: values for name, values in recorded.items() if values and min(values) > 0}
        return replace(default, **usable)

    def _camera(self, camera: Camera) -> Camera:
        for column in self._cells:
            name = re.split("[.:]", column)[-1]
            if CAMERA_ALIASES.get(name, name) != camera.name:
                continue
            if column.startswith(_CAMERA_POSE) and any(self.numbers(column, 7) or ()):
                position, quaternion = self._pose(column) or ((), ())
                optical = workcell.quaternion_of(workcell.rotation(quaternion) * OPTICAL_AXES)
                camera = replace(camera, position=position, quaternion=optical, in_hand_frame=False)
            elif column.startswith(_INTRINSICS) and (k := self.numbers(column, 9)) and min(k[0], k[4]) > 0:
                x, y = self.image_scale(column.removeprefix(_INTRINSICS))
                camera = replace(camera, intrinsics=(k[0] * x, k[4] * y, k[2] * x, k[5] * y))
        return camera

    def image_scale(self, camera: str) -> tuple[float, float]:
        """From the pixels of the recorded images, which are HWC or CHW, to ours."""
        key = f"observation.images.{camera}"
        if key not in self._features or self.text(OWN_SCENE):  # Ours do not change with the videos.
            return 1.0, 1.0
        try:
            shape = self._features[key]["shape"]
            height, width = shape[1:] if shape[0] == 3 else shape[:2]
            return workcell.IMAGE_SIZE[0] / width, workcell.IMAGE_SIZE[1] / height
        except (LookupError, TypeError, ValueError, ArithmeticError) as error:
            raise InputError(f"{key} has no usable shape in meta/info.json. Give one, as in [360, 640, 3].") from error


@contextmanager
def _reading_own_scene() -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{OWN_SCENE} cannot be read ({describe(error)}). Copy the dataset again.") from error


def _missing(column: str) -> InputError:
    return InputError(f"The column {column} is missing or empty. Export the dataset with it.")


def _glyph(text: str) -> str:
    if not re.fullmatch("[A-Za-z0-9]", str(text)):
        raise unknown("glyph", text, ["A to Z", "0 to 9"])
    return str(text).upper()


def _look(name: str, entry: Mapping[str, Any]) -> dict[str, Any]:
    glyph = None if entry.get("kind") == "cuboid" else entry.get("glyph") or domain.glyph_of(name)
    if glyph:
        return {"glyph": _glyph(glyph)}
    word = domain.color_of(str(entry.get("color") or name).lower()) or "gray"
    red, green, blue = map(float, entry.get("rgb") or domain.COLORS[word])
    scale = 255 if max(red, green, blue) > 1 else 1
    return {"glyph": None, "color": (red / scale, green / scale, blue / scale)}
