"""The episodes of a LeRobot dataset in ToyBlocks' layout, or of a folder of such datasets."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from robotrial.core.episode import EpisodeSource
from robotrial.datasets import clips
from robotrial.datasets.lerobot import LeRobotDataset
from robotrial.helpers.arrow import pa
from robotrial.helpers.errors import InputError, unknown
from robotrial.helpers.hashing import digest
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes import demonstration, evidence
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.gain_modes import DEFAULT_GAINS, TwoModeEpisode
from robotrial.worlds.blocks.episodes.row import (
    GAIN_COLUMNS,
    OWN_SCENE,
    PD_MODE,
    Row,
    is_changing,
    is_needed,
    object_names,
)
from robotrial.worlds.blocks.workcell import Gains

_IS_VALID = "action.is_valid"


class DatasetSource(EpisodeSource):
    """In a folder of datasets, episodes are numbered through the datasets in the order of their names."""

    def __init__(
        self,
        path: Path,
        robot_id: str | None = None,
        scene_id: str | None = None,
        init_after: str | None = None,
        *,
        verify: bool = False,
        replay: bool = False,
    ) -> None:
        """With `verify` and `replay`, each episode carries what those need of its recording."""
        path = path.absolute()
        self.name, self._robot_id, self._scene_id = path.name, robot_id, scene_id
        self._init_after = demonstration.action_names(init_after or "")
        self._verify, self._replay = verify, replay
        self._robot_columns = evidence.ROBOT_COLUMNS if verify else frozenset()
        self._mode_gains = cache(_read_mode_gains)
        self._recognised: set[LeRobotDataset] = set()
        roots = [path] if LeRobotDataset.exists(path) else sorted(filter(LeRobotDataset.exists, path.glob("*")))
        if not roots:
            raise InputError(f"No LeRobot dataset is at {path}. Name the folder that holds meta/info.json.")
        self._datasets = [
            LeRobotDataset(root, lambda name: is_needed(name) or name in self._robot_columns) for root in roots
        ]
        listed = [(dataset, index) for dataset in self._datasets for index in dataset.episodes]
        self._episodes = dict(enumerate(listed)) if len(roots) > 1 else {item[1]: item for item in listed}
        self.indices = list(self._episodes)

    def load(self, index: int) -> BlocksEpisode:
        self.check_recognised(index)
        dataset, recorded_index = self._episodes[index]
        try:
            return self._load(index, dataset, recorded_index)
        except InputError as error:
            raise InputError(f"Episode {recorded_index} of {dataset.root}: {error}") from error

    def check_recognised(self, index: int) -> None:
        """Raises `InputError` if this episode's dataset was not recorded in a blocks world."""
        dataset, recorded_index = self._episodes[index]
        if dataset not in self._recognised:
            _check_is_of_blocks(dataset, recorded_index)
            self._recognised.add(dataset)

    def _load(self, index: int, dataset: LeRobotDataset, recorded_index: int) -> BlocksEpisode:
        cells, actions = dataset.first_row(recorded_index), demonstration.read_actions(dataset, recorded_index)
        start = demonstration.row_after(actions, self._init_after) if self._init_after else 0
        if start:
            changing = [name for name in cells if is_changing(name) or name in self._robot_columns]
            cells |= dataset.rows(recorded_index, changing).slice(start, 1).to_pylist()[0]
        row = Row(cells, dataset.info)
        robot_id = row.identifier("robot_id", self._robot_id, "--robot-id")
        scene_id = row.identifier("scene_id", self._scene_id, "--scene-preset")
        for kind, name, known, flag in (
            ("robot id", robot_id, workcell.ROBOTS, "--robot-id"),
            ("scene id", scene_id, workcell.SCENES, "--scene-preset"),
        ):
            if name not in known:
                raise InputError(f"{unknown(kind, name, known)} Name one with {flag} to use it instead.")
        length = dataset.episodes[recorded_index].length - start
        videos = {
            camera: replace(clip, start_s=clip.start_s + start / dataset.fps)
            for camera, clip in dataset.videos(recorded_index).items()
        }
        episode = BlocksEpisode(
            index=index,
            expert_seconds=length / dataset.fps,
            provenance={
                "source_dataset_path": str(dataset.root),
                "source_dataset_episode_idx": recorded_index,
                "source_dataset_episode_id": f"ep_{recorded_index:06d}",
                "source_problem": row.text("source_problem") or None,
                "policy_pddl_goal": row.text("pddl_goal"),
                "robot_id": robot_id,
                "scene_id": scene_id,
                "expert_episode_length": length,
                "expert_episode_seconds": length / dataset.fps,
                "expert_skill": demonstration.skill_label([action for action in actions if action.end > start]),
                "init_frame_index": start,
                "init_after_hl_action": next((action.name for action in actions if action.end == start), None),
                **clips.to_record(videos),
            },
            **row.scene(robot_id),
        )
        episode = replace(
            episode,
            prompt=row.prompt(),  # Only a goal that was accepted can be put into words.
            recorded=evidence.read_start(dataset, recorded_index, start, row, episode, videos)
            if self._verify
            else None,
            motion=evidence.read_motion(dataset, recorded_index, row, episode) if self._replay else None,
        )
        if row.text(OWN_SCENE):
            own = row.own_fields(at_start=not start)
            return (TwoModeEpisode if "pd_mode" in own else BlocksEpisode)(**vars(episode) | own)
        if (mode := row.pd_mode()) is None:
            return episode
        return TwoModeEpisode(**vars(episode), pd_mode=mode, other_gains=self._mode_gains(dataset)[1 - mode])

    def fingerprint(self) -> str:
        sizes = []
        for dataset in self._datasets:
            paths = [dataset.root / file for file in sorted({item.file for item in dataset.episodes.values()})]
            sizes.append([path.stat().st_size if path.exists() else None for path in paths])
        return digest([sizes, [item.length for data in self._datasets for item in data.episodes.values()]])

    def content_sha256(self, indices: Sequence[int]) -> str:
        """Covers all that the episodes are made from: the bytes of their files, their list, and the options."""
        chosen: dict[LeRobotDataset, list[int]] = defaultdict(list)
        for index in indices:
            dataset, recorded_index = self._episodes[index]
            chosen[dataset].append(recorded_index)
        parts: list[Any] = [self._init_after]
        for dataset, recorded_indices in chosen.items():
            lengths = [dataset.episodes[index].length for index in recorded_indices]
            parts.append([self._settings(dataset), recorded_indices, lengths, dataset.data_sha256(recorded_indices)])
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()

    def _settings(self, dataset: LeRobotDataset) -> dict[str, Any]:
        """What episodes take from `meta/info.json`. The videos that `render` adds to it change none of them."""
        features = dataset.info.get("features") or {}
        images = [] if OWN_SCENE in features else [key for key in features if key.startswith("observation.images.")]
        return {
            "fps": dataset.fps,
            "robot_id": [self._robot_id, dataset.info.get("robot_id")],
            "scene_id": [self._scene_id, dataset.info.get("scene_id")],
            "image_shapes": {key: features[key].get("shape") for key in images if isinstance(features[key], dict)},
        }

    def objects(self) -> dict[str, tuple[str, ...]]:
        """Every object that a `meta/info.json` has a column for. Their types are not known from there."""
        columns = [column for dataset in self._datasets for column in dataset.info.get("features") or {}]
        return dict.fromkeys(object_names(columns), ())

    def provenance(self) -> dict[str, Any]:
        return {"datasets": [self._describe(dataset) for dataset in self._datasets]}

    @staticmethod
    def _describe(dataset: LeRobotDataset) -> dict[str, Any]:
        recorded = (dataset.root / "meta/provenance.json").is_file()
        return {
            "path": str(dataset.root),
            "codebase_version": dataset.info.get("codebase_version"),
            "fps": dataset.fps,
            "total_episodes": len(dataset.episodes),
            "provenance": dataset.read_json("meta/provenance.json") if recorded else None,
        }


def _check_is_of_blocks(dataset: LeRobotDataset, index: int) -> None:
    """A dataset with either a goal or a block is taken for one of ours, and is told which column it lacks."""
    columns = dataset.column_names(index)
    if "pddl_goal" in columns or object_names(columns):
        return
    robot_type = dataset.info.get("robot_type")
    robot = f", and its robot is {robot_type!r:.80}" if robot_type else ""
    raise InputError(
        f"{dataset.root} is no dataset of the blocks world: it has neither goals (pddl_goal) nor the poses of blocks "
        f"(observation.state.object_pose.*){robot}. Its scenes cannot be rebuilt. To evaluate a policy that was "
        "trained on it, name its simulator's task with --task in place of --dataset-path."
    )


def _read_mode_gains(dataset: LeRobotDataset) -> list[Gains]:
    """The compliant and the stiff gains. As in ToyBlocks, only the first file is searched for them."""
    table, gains = dataset.first_file((*GAIN_COLUMNS, _IS_VALID)), list(DEFAULT_GAINS)
    if PD_MODE not in table.column_names:
        return gains
    modes = _numbers(table, PD_MODE)
    if _IS_VALID in table.column_names:  # An episode's last row has zeros for its action, whatever its gains.
        modes = np.where(_numbers(table, _IS_VALID) == 0, np.nan, modes)
    for mode, shown in enumerate((modes < 0.5, modes >= 0.5)):
        if shown.any():
            gains[mode] = Row(table.slice(shown.argmax(), 1).to_pylist()[0], {}).gains(gains[mode])
    return gains


def _numbers(table: pa.Table, column: str) -> np.ndarray:
    """One per row, stored bare or as lists of one. NaN stands for an empty cell."""
    cells = table[column].to_pylist()
    return np.array([next(iter(cell), None) if isinstance(cell, list) else cell for cell in cells], dtype=float)
