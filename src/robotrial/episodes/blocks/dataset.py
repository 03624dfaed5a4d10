"""The episodes of a LeRobot dataset in ToyBlocks' layout, or of a folder of such datasets."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from robotrial.episodes import clips
from robotrial.episodes.base import EpisodeSource
from robotrial.episodes.blocks import setup
from robotrial.episodes.blocks.episode import BlocksEpisode
from robotrial.episodes.blocks.row import Row, is_needed
from robotrial.episodes.lerobot import LeRobotDataset
from robotrial.errors import InputError, unknown
from robotrial.hashing import digest


class DatasetSource(EpisodeSource):
    """In a folder of datasets, episodes are numbered through the datasets in the order of their names."""

    def __init__(self, path: Path, robot_id: str | None = None, scene_id: str | None = None) -> None:
        path = path.absolute()
        self.name, self._robot_id, self._scene_id = path.name, robot_id, scene_id
        roots = [path] if LeRobotDataset.exists(path) else sorted(filter(LeRobotDataset.exists, path.glob("*")))
        if not roots:
            raise InputError(f"No LeRobot dataset is at {path}. Name the folder that holds meta/info.json.")
        self._datasets = [LeRobotDataset(root, is_needed) for root in roots]
        listed = [(dataset, index) for dataset in self._datasets for index in dataset.episodes]
        self._episodes = dict(enumerate(listed)) if len(roots) > 1 else {item[1]: item for item in listed}
        self.indices = list(self._episodes)

    def load(self, index: int) -> BlocksEpisode:
        dataset, recorded_index = self._episodes[index]
        try:
            return self._load(index, dataset, recorded_index)
        except InputError as error:
            raise InputError(f"Episode {recorded_index} of {dataset.root}: {error}") from error

    def _load(self, index: int, dataset: LeRobotDataset, recorded_index: int) -> BlocksEpisode:
        row = Row(dataset.first_row(recorded_index), dataset.info)
        robot_id = row.identifier("robot_id", self._robot_id, "--robot-id")
        scene_id = row.identifier("scene_id", self._scene_id, "--scene-preset")
        for kind, name, known, flag in (
            ("robot id", robot_id, setup.ROBOTS, "--robot-id"),
            ("scene id", scene_id, setup.SCENES, "--scene-preset"),
        ):
            if name not in known:
                raise InputError(f"{unknown(kind, name, known)} Name one with {flag} to use it instead.")
        length = dataset.episodes[recorded_index].length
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
                "init_frame_index": 0,
                **clips.to_record(dataset.videos(recorded_index)),
            },
            **row.scene(robot_id),
        )
        return replace(episode, prompt=row.prompt())  # Only a goal that was accepted can be put into words.

    def fingerprint(self) -> str:
        sizes = []
        for dataset in self._datasets:
            paths = [dataset.root / file for file in sorted({item.file for item in dataset.episodes.values()})]
            sizes.append([path.stat().st_size if path.exists() else None for path in paths])
        return digest([sizes, [item.length for data in self._datasets for item in data.episodes.values()]])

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
