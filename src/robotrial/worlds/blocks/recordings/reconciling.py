"""Bringing the blocks world's datasets to one layout for a merge: ToyBlocks' own, and robotrial's of any release."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from robotrial.core.columns import Repeated
from robotrial.core.features import ENVIRONMENT_STATE, STATE
from robotrial.core.prompt_code import PROMPT_CODE_SIZE, encode_prompts
from robotrial.datasets.files import Description
from robotrial.datasets.merge_source import MergeSource, Part
from robotrial.datasets.reconciling import Reconciler
from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks.episodes import column_names
from robotrial.worlds.blocks.episodes.cells import Cells, reading_own_scene
from robotrial.worlds.blocks.episodes.removed_columns import refuse_removed_columns
from robotrial.worlds.blocks.physics.control import CLOSE, OPEN
from robotrial.worlds.blocks.recordings.adopting import RENAMED, Adopter
from robotrial.worlds.blocks.recordings.component_names import (
    ACTION_NAMES,
    INFO,
    LEAST_DEVIATIONS,
    component_names,
)
from robotrial.worlds.blocks.recordings.gain_columns import with_gripper
from robotrial.worlds.blocks.recordings.scene_columns import PARKED_POSE
from robotrial.worlds.blocks.workcell import ARM_JOINTS, POSE_SIZE

_UNKNOWN_AS_ZEROS = (column_names.CAMERA_POSE_PREFIX, column_names.INTRINSICS_PREFIX)
"""How the names of the columns begin in which zeros stand for a camera's standard values."""


def is_of_blocks(source: MergeSource) -> bool:
    """Whether a dataset was recorded in a blocks world. It is told by what lerobot's tools keep of it."""
    return _has_scenes(source) or _has_absolute_actions(source)


class BlocksReconciler(Reconciler):
    """Gives each part the blocks of all datasets, today's `action` and one kind of `observation.environment_state`."""

    def __init__(self, sources: Sequence[MergeSource]) -> None:
        super().__init__(sources)
        self._is_lean = not all(_has_scenes(source) for source in sources)
        self._adopters = {source: Adopter(source) for source in sources if _is_foreign(source)}
        self._with_mode = any(_switches_gains(source) for source in sources)
        stiffness_widths = [_width_of(source, column_names.GAINS["stiffness"]) for source in sources]
        self._with_gripper_gains = max(stiffness_widths) > ARM_JOINTS
        self._environment_width = self._choose_environment_width()

        self._features: dict[str, Any] = {}
        for source in reversed(sources):
            self._features |= source.features
        self._pose_columns = sorted({column.lower() for column in column_names.block_pose_columns(self._features)})

        for source in sources:
            if not _has_absolute_actions(source):
                self.notes.append(
                    f"The relative `action` of {source.root} is now absolute, with -1 to close the gripper. "
                    f"{column_names.RELATIVE_JOINT_TARGET} has the relative one."
                )
            if _is_foreign(source):
                self.notes.append(f"The task of each episode of {source.root} is now its prompt.")

    def check_alike(self) -> None:
        """Raise `InputError` unless all datasets are of the blocks world, with actions that can be made absolute."""
        for source in self.sources:
            if not is_of_blocks(source):
                other = next(other for other in self.sources if is_of_blocks(other))
                raise InputError(
                    f"{other.root} is a dataset of the blocks world, and {source.root} is not. Merge only datasets of "
                    "one robot."
                )
            if not _has_absolute_actions(source):
                _check_convertible(source)

    def convert(self, part: Part) -> None:
        """Change a part in place, so that it is as a run of today would write it beside the other datasets' blocks."""
        super().convert(part)
        for column in column_names.block_pose_columns(list(part.columns)):
            part.columns[column.lower()] = part.columns.pop(column)
        if part.source in self._adopters:
            self._adopters[part.source].adopt(part)
        elif _has_scenes(part.source):
            _check_complete(part)

        self._convert_actions(part)
        if _has_scenes(part.source):
            self._fill_poses(part)
            self._fill_columns(part)
        if self._environment_width and not self._has_environment_state(part.source):
            part.columns[ENVIRONMENT_STATE] = self._environment_state(part)

    def is_needed(self, column: str) -> bool:
        """Unless the merged dataset is lean, it also needs the columns that episodes are built from."""
        is_furniture = column.startswith(column_names.OBJECT_POSE_PREFIX) and column not in self._pose_columns
        defines_episode = column_names.is_needed(column) and not is_furniture
        return super().is_needed(column) or (defines_episode and not self._is_lean)

    def describe(self) -> Description:
        """The metadata that a run's dataset with the merged columns has."""
        names = {name: feature.get("names") for name, feature in self._features.items()}
        most_blocks = self._environment_width // POSE_SIZE
        policy_width = _width_of(self.sources[0], column_names.POLICY_ACTION)
        block_names = column_names.object_names(self._pose_columns)
        names |= component_names(block_names, most_blocks, self._with_mode, policy_width, self._with_gripper_gains)

        environment_state = None
        if self._environment_width == PROMPT_CODE_SIZE:
            environment_state = "prompt"
            names[ENVIRONMENT_STATE] = None
        elif self._environment_width:
            environment_state = "scene"

        provenance = {"environment_state": environment_state, "lean": self._is_lean}
        return Description(column_names.OWN_ROBOT_TYPE, names, LEAST_DEVIATIONS, INFO, provenance)

    def _convert_actions(self, part: Part) -> None:
        """Make `action` absolute, and give it the mode if any dataset switches gains."""
        if _has_absolute_actions(part.source):
            actions = part.numbers("action")[:, : len(ACTION_NAMES) + 1]
        else:
            targets = part.numbers(column_names.JOINT_TARGET)
            is_closed = part.numbers(column_names.GRIPPER_TARGET) > 0.5
            actions = np.hstack([targets, np.where(is_closed, CLOSE, OPEN)], dtype=np.float32)
            relative_targets = targets - part.numbers(column_names.JOINT_POSITION)
            part.columns.setdefault(column_names.RELATIVE_JOINT_TARGET, relative_targets)

        lacks_mode = self._with_mode and actions.shape[1] == len(ACTION_NAMES)
        if lacks_mode and column_names.PD_MODE in part.columns:
            actions = np.hstack([actions, part.numbers(column_names.PD_MODE)])
        part.columns["action"] = actions

    def _fill_poses(self, part: Part) -> None:
        """Park the other datasets' blocks, and those that are NaN."""
        parked = np.array(PARKED_POSE, dtype=np.float32)
        for column in self._pose_columns:
            if column in part.columns:
                poses = part.numbers(column)
                part.columns[column] = np.where(np.isnan(poses).all(axis=1, keepdims=True), parked, poses)
            else:
                part.columns[column] = np.tile(parked, (part.row_count, 1))

    def _fill_columns(self, part: Part) -> None:
        """Add the other datasets' columns in which some value says "none", and the gripper's gains if any has them."""
        for field, column in column_names.GAINS.items():
            if self._with_gripper_gains and _width_of(part.source, column) == ARM_JOINTS:
                part.columns[column] = with_gripper(field, part.numbers(column))

        for name, feature in self._features.items():
            shape = (part.row_count, *feature["shape"])
            if feature["dtype"] == "string":
                part.columns.setdefault(RENAMED.get(name, name), Repeated([""], np.array([part.row_count])))
            elif name.startswith(_UNKNOWN_AS_ZEROS):
                part.columns.setdefault(name, np.zeros(shape, dtype=np.float32))
            elif name.startswith(column_names.POINT):
                points = np.full(shape, column_names.NO_POINT, dtype=np.float32)
                if name in part.columns:
                    np.copyto(points, part.numbers(name), where=np.isfinite(part.numbers(name)))
                part.columns[name] = points

    def _choose_environment_width(self) -> int:
        """The width of `observation.environment_state`, or 0 for none. The first dataset with one decides its kind."""
        widths = [_width_of(source, ENVIRONMENT_STATE) for source in self.sources]
        if not any(widths):
            return 0
        if next(filter(None, widths)) == PROMPT_CODE_SIZE:
            content = "the prompt's code"
            lacking = [source for source, width in zip(self.sources, widths, strict=True) if width != PROMPT_CODE_SIZE]
            chosen = PROMPT_CODE_SIZE
        else:
            content = "the blocks' poses"
            lacking = [source for source in self.sources if not _has_scene_state(source)]
            chosen = max(self._scene_width(source) for source in self.sources)

        for source in lacking:
            self.notes.append(f"{ENVIRONMENT_STATE} now has {content} also for the episodes of {source.root}.")
        return chosen

    def _has_environment_state(self, source: MergeSource) -> bool:
        return _width_of(source, ENVIRONMENT_STATE) == self._environment_width

    def _scene_width(self, source: MergeSource) -> int:
        """The width that the poses of a dataset's largest scene take."""
        if _has_scene_state(source):
            return _width_of(source, ENVIRONMENT_STATE)
        if not _has_scenes(source):
            raise InputError(
                f"{source.root} is lean, and lacks the blocks' poses that another dataset has as {ENVIRONMENT_STATE}. "
                "Repeat the `robotrial generate` that wrote it with --no-cameras, and without --encode-prompt."
            )

        most_blocks = 0
        for part in source.parts([column_names.OWN_SCENE]):
            if source in self._adopters:
                counts = [len(episode.blocks) for episode in self._adopters[source].episodes(part)]
            else:
                counts = [len(names) for names in _blocks_by_episode(part)]
            most_blocks = max(most_blocks, *counts)
        return POSE_SIZE * most_blocks

    def _environment_state(self, part: Part) -> np.ndarray | Repeated:
        if self._environment_width == PROMPT_CODE_SIZE:
            return Repeated(encode_prompts(list(part.tasks.values)), part.tasks.counts)

        state = np.zeros((part.row_count, self._environment_width), dtype=np.float32)
        if _has_scene_state(part.source):
            recorded = part.numbers(ENVIRONMENT_STATE)
            state[:, : recorded.shape[1]] = recorded
            return state

        for first_row, length, blocks in zip(part.first_rows, part.lengths, _blocks_by_episode(part), strict=True):
            rows = slice(first_row, first_row + length)
            poses = [part.numbers(column_names.OBJECT_POSE_PREFIX + block)[rows] for block in blocks]
            state[rows, : POSE_SIZE * len(blocks)] = np.hstack(poses)
        return state


def _has_scenes(source: MergeSource) -> bool:
    """Whether a dataset has the goals and the poses that episodes are built from."""
    return column_names.GOAL in source.features and bool(column_names.object_names(source.features))


def _is_foreign(source: MergeSource) -> bool:
    """Whether ToyBlocks recorded a dataset."""
    return _has_scenes(source) and column_names.OWN_SCENE not in source.features


def _has_absolute_actions(source: MergeSource) -> bool:
    """Whether `action` is what the world takes. Its components then have our names, also after lerobot's tools."""
    names = source.features.get("action", {}).get("names")
    return isinstance(names, list) and names[: len(ACTION_NAMES)] == ACTION_NAMES


def _has_scene_state(source: MergeSource) -> bool:
    return _width_of(source, ENVIRONMENT_STATE) not in (0, PROMPT_CODE_SIZE)


def _width_of(source: MergeSource, column: str) -> int:
    """A column's width, or 0 if the dataset lacks it."""
    if column not in source.features:
        return 0
    return source.features[column]["shape"][0]


def _check_convertible(source: MergeSource) -> None:
    """Raise `InputError` unless a dataset with relative actions has the columns from which absolute ones follow."""
    if column_names.IS_VALID not in source.features:
        raise InputError(
            f"{source.root} lacks {column_names.IS_VALID}. ToyBlocks wrote such datasets when a row still had the "
            "action that led to it, and not the one that leads on. Record it again with a newer ToyBlocks."
        )
    for column in (STATE, column_names.JOINT_POSITION, column_names.JOINT_TARGET, column_names.GRIPPER_TARGET):
        if column not in source.features:
            raise InputError(
                f"The `action` of {source.root} is relative, and cannot be made absolute without {column}. "
                "Merge the dataset that still has this column."
            )


def _check_complete(part: Part) -> None:
    """Raise `InputError` if a column was removed from one of our datasets, before a value is filled in for it."""
    own_scenes = part.first_texts(column_names.OWN_SCENE)
    for own_scene in dict.fromkeys(own_scenes):
        try:
            refuse_removed_columns(Cells(dict.fromkeys(part.columns) | {column_names.OWN_SCENE: own_scene}))
        except InputError as error:
            raise InputError(f"{part.source.root}: {error}") from error


def _switches_gains(source: MergeSource) -> bool:
    """Whether the mode changes within any episode of a dataset."""
    if _has_absolute_actions(source):
        return _width_of(source, "action") > len(ACTION_NAMES)
    if column_names.PD_MODE not in source.features:
        return False

    for part in source.parts([column_names.PD_MODE, column_names.IS_VALID]):
        modes = part.numbers(column_names.PD_MODE)
        first_modes = np.repeat(modes[part.first_rows], part.lengths, axis=0)
        if np.any((modes != first_modes) & (part.numbers(column_names.IS_VALID) != 0)):
            return True
    return False


def _blocks_by_episode(part: Part) -> list[list[str]]:
    """The names of each episode's blocks, in their order."""
    with reading_own_scene():
        return [list(json.loads(text)["blocks"]) for text in part.first_texts(column_names.OWN_SCENE)]
