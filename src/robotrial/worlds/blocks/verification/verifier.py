"""Reads back what the physics and the renderer hold, and hands it to the checks."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np

from robotrial.core.verification import Diff, Verification
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.cameras.visuals import Stage
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.recorded import THUMBNAIL_SIZE, RecordedStart
from robotrial.worlds.blocks.physics.base import Loaded
from robotrial.worlds.blocks.verification import geometry, pictures


class Verifier:
    def __init__(self, num_envs: int) -> None:
        self._num_envs = num_envs
        self._stage = cache(Stage)

    def verify(self, episodes: Sequence[BlocksEpisode], scenes: Sequence[Loaded]) -> list[Verification]:
        """Each episode must have a recorded start."""
        starts = [episode.recorded for episode in episodes if episode.recorded]
        drawn = self._draw(episodes, scenes, starts)
        return [
            Verification(
                episode.provenance["source_dataset_path"],
                episode.index,
                _context(episode, scene),
                self._compare(episode, scene, recorded, drawn.get(row, {})),
            )
            for row, (episode, scene, recorded) in enumerate(zip(episodes, scenes, starts, strict=True))
        ]

    def _compare(
        self, episode: BlocksEpisode, scene: Loaded, recorded: RecordedStart, drawn: dict[str, dict[str, np.ndarray]]
    ) -> list[Diff]:
        names = [block.name for block in episode.blocks]
        diffs = [
            *geometry.check_robot(recorded, scene),
            *geometry.check_table(recorded, scene),
            *geometry.check_blocks(recorded, scene, names),
            *geometry.check_support(recorded, scene, names),
        ]
        if not (recorded.links or recorded.camera_poses or recorded.intrinsics or recorded.frames.by_camera):
            return diffs
        stage = self._stage(len(names))
        stage.show(episode, _state(scene))
        diffs += geometry.check_links(recorded, stage.data)
        for camera in map(stage.camera, (camera.name for camera in workcell.CAMERAS)):
            diffs += geometry.check_camera(recorded, camera)
            frame = recorded.frames.by_camera.get(camera.name)
            if frame is not None and (reason := pictures.why_useless(frame, camera.name)):
                diffs.append(Diff(f"first_frame/{camera.name}", 1, 0, reason, hard=False))
            elif isinstance(frame, np.ndarray):
                view = pictures.View(camera, drawn[camera.name], episode.blocks, scene)
                diffs += pictures.check_frame(frame, view)
        return diffs

    def _draw(
        self, episodes: Sequence[BlocksEpisode], scenes: Sequence[Loaded], starts: Sequence[RecordedStart]
    ) -> dict[int, dict[str, dict[str, np.ndarray]]]:
        """By row and camera, for the episodes that have a frame to compare with."""
        rows = [
            row
            for row, recorded in enumerate(starts)
            if not all(pictures.why_useless(frame, camera) for camera, frame in recorded.frames.by_camera.items())
        ]
        if not rows:
            return {}
        width = max(len(_state(scenes[row])) for row in rows)
        states = np.array([np.resize(_state(scenes[row]), width) for row in rows])
        views = self._renderer.draw([episodes[row] for row in rows], states)
        return {
            row: {camera: {kind: values[at] for kind, values in view.items()} for camera, view in views.items()}
            for at, row in enumerate(rows)
        }

    @cached_property
    def _renderer(self) -> Any:
        from robotrial.worlds.blocks.cameras.renderer import Renderer  # Warp takes a second to import.

        return Renderer(THUMBNAIL_SIZE, True, self._num_envs)


def _state(scene: Loaded) -> np.ndarray:
    return np.concatenate([np.zeros(7), scene.qpos])


def _context(episode: BlocksEpisode, scene: Loaded) -> dict[str, Any]:
    known = ("robot_id", "scene_id", "source_dataset_episode_idx", "init_frame_index")
    return {key: episode.provenance[key] for key in known} | {
        "table_top_z": round(float(scene.table_top[2]), 6),
        "cube_size": round(float(scene.sizes.max()), 6),
        "objects": [block.name for block in episode.blocks],
    }
