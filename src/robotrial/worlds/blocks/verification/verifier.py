"""Reading back what the physics and the renderer hold after a reset, and handing it to the checks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from robotrial.core.verification import Diff, Verification
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.cameras.visuals import VisualModel
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.recorded import THUMBNAIL_SIZE, RecordedStart
from robotrial.worlds.blocks.physics.base import LoadedScene
from robotrial.worlds.blocks.verification import geometry, pictures

_Images = dict[str, dict[str, np.ndarray]]
"""Images by camera, and then by kind: `rgb` and `depth`."""

_CONTEXT_KEYS = ("robot_id", "scene_id", "source_dataset_episode_idx", "init_frame_index")
"""The keys of an episode's provenance that a verification repeats."""


class Verifier:
    """Compares freshly loaded scenes with the recordings that they were built from.

    Args:
        num_envs: The number of scenes that the renderer draws at once.
    """

    def __init__(self, num_envs: int) -> None:
        self._num_envs = num_envs
        self._visual_model_for = cache(VisualModel)  # One for each number of blocks.

    def verify(self, episodes: Sequence[BlocksEpisode], scenes: Sequence[LoadedScene]) -> list[Verification]:
        """Run all checks, and return one verification for each episode.

        Args:
            episodes: The episodes. Each must have a recorded start.
            scenes: The scene of each episode, as the physics holds it.
        """
        starts = [episode.recorded for episode in episodes if episode.recorded]
        images = self._draw(episodes, scenes, starts)

        verifications = []
        for number, (episode, scene, recorded) in enumerate(zip(episodes, scenes, starts, strict=True)):
            verification = Verification(
                dataset_path=episode.provenance["source_dataset_path"],
                episode_index=episode.index,
                sim_context=_describe_scene(episode, scene),
                diffs=list(self._compare(episode, scene, recorded, images.get(number, {}))),
            )
            verifications.append(verification)
        return verifications

    def _compare(
        self, episode: BlocksEpisode, scene: LoadedScene, recorded: RecordedStart, images: _Images
    ) -> Iterator[Diff]:
        block_names = [block.name for block in episode.blocks]
        yield from geometry.check_robot(recorded, scene)
        yield from geometry.check_table(recorded, scene)
        yield from geometry.check_blocks(recorded, scene, block_names)
        yield from geometry.check_support(recorded, scene, block_names)

        # The other checks need the renderer's model, which is built only if there is something to compare it with.
        frames = recorded.frames.by_camera
        if not (recorded.links or recorded.camera_poses or recorded.intrinsics or frames):
            return

        visual_model = self._visual_model_for(len(block_names))
        visual_model.show(episode, _state_at_rest(scene))
        yield from geometry.check_links(recorded, visual_model.data)

        for standard_camera in workcell.CAMERAS:
            camera = visual_model.camera(standard_camera.name)
            yield from geometry.check_camera(recorded, camera)

            frame = frames.get(camera.name)
            if frame is None:
                continue
            why_useless = pictures.why_useless(frame, camera.name)
            if why_useless:
                yield Diff(f"first_frame/{camera.name}", 1, 0, why_useless, hard=False)
            elif isinstance(frame, np.ndarray):
                view = pictures.View(camera, images[camera.name], episode.blocks, scene)
                yield from pictures.check_frame(frame, view)

    def _draw(
        self, episodes: Sequence[BlocksEpisode], scenes: Sequence[LoadedScene], starts: Sequence[RecordedStart]
    ) -> dict[int, _Images]:
        """Draw the scenes that have a frame to be compared with. The result's keys are their places in `scenes`."""
        numbers = [number for number, recorded in enumerate(starts) if _has_usable_frame(recorded)]
        if not numbers:
            return {}

        states = [_state_at_rest(scenes[number]) for number in numbers]
        width = max(len(state) for state in states)
        padded_states = np.array([np.resize(state, width) for state in states])
        in_recorded_presets = [replace(episodes[number], preset=starts[number].preset) for number in numbers]
        batch = self._renderer.draw(in_recorded_presets, padded_states)
        return {number: _images_at(batch, row) for row, number in enumerate(numbers)}

    @cached_property
    def _renderer(self) -> Any:
        from robotrial.worlds.blocks.cameras.renderer import Renderer  # Warp takes a second to import.

        return Renderer(THUMBNAIL_SIZE, depth=True, batch_size=self._num_envs)


def _has_usable_frame(recorded: RecordedStart) -> bool:
    return any(not pictures.why_useless(frame, camera) for camera, frame in recorded.frames.by_camera.items())


def _images_at(batch: _Images, row: int) -> _Images:
    """The images of one scene, out of those of a batch."""
    images = {}
    for camera, by_kind in batch.items():
        images[camera] = {kind: stacked[row] for kind, stacked in by_kind.items()}
    return images


def _state_at_rest(scene: LoadedScene) -> np.ndarray:
    """The scene as a recorded state, which starts with the arm's velocities."""
    return np.concatenate([np.zeros(workcell.ARM_JOINTS), scene.qpos])


def _describe_scene(episode: BlocksEpisode, scene: LoadedScene) -> dict[str, Any]:
    context = {key: episode.provenance[key] for key in _CONTEXT_KEYS}
    context["table_top_z"] = round(float(scene.table_top[2]), 6)
    context["cube_size"] = round(float(scene.sizes.max()), 6)
    context["objects"] = [block.name for block in episode.blocks]
    return context
