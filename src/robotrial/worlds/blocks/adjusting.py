"""The options that change every episode of a source: its cameras, table, goal, gripper or recorded actions."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict, replace
from typing import Any

from robotrial.core.episode import EpisodeSource
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.axes.placing import with_table_raised
from robotrial.worlds.blocks.axes.validity import Start
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.gain_modes import TwoModeEpisode
from robotrial.worlds.blocks.episodes.target_bands import TargetBands
from robotrial.worlds.blocks.options import BlocksOptions
from robotrial.worlds.blocks.workcell import Camera


def adjustments(config: BlocksOptions) -> dict[str, Any]:
    """The keys of the world's protocol for these options. There are none if the episodes stay as they are."""
    keys: dict[str, Any] = {}
    if config.use_calibrated_cameras:
        keys["camera_intrinsics"] = "calibrated"
    if config.has_calibrated_poses:
        keys["camera_poses"] = "calibrated"
    if config.eval_table_z_offset:
        keys["eval_table_z_offset"] = config.eval_table_z_offset
    if config.symmetric_glyphs:
        keys["symmetric_glyphs"] = True
    if config.replay_gripper_close_target is not None:
        keys["gripper_close_target"] = config.replay_gripper_close_target
    if config.replay_clip_stats is not None:
        keys["replay_clip"] = asdict(TargetBands.read(config.replay_clip_stats))
    return keys


class AdjustedSource(EpisodeSource):
    """The episodes of another source, as these options change them.

    Each keeps the episode that it was made from, as it is that one which scene verification holds against a recording.
    """

    def __init__(self, source: EpisodeSource, config: BlocksOptions) -> None:
        self._source = source
        self._config = config
        self._bands = None
        if config.replay_clip_stats is not None:
            self._bands = TargetBands.read(config.replay_clip_stats)
        self.name = source.name
        self.indices = source.indices
        self.hashed_whole = source.hashed_whole

    def load(self, index: int) -> BlocksEpisode:
        """The adjusted episode with this index."""
        original = self._source.load(index)
        assert isinstance(original, BlocksEpisode)

        episode = original
        if self._config.eval_table_z_offset:
            episode = with_table_raised(Start(original), self._config.eval_table_z_offset)
        if self._config.symmetric_glyphs:
            episode = replace(episode, symmetric_glyphs=True)
        if self._config.replay_gripper_close_target is not None:
            episode = _closing_to(episode, self._config.replay_gripper_close_target)
        if self._bands is not None and episode.motion is not None:
            episode = replace(episode, motion=self._bands.clip(episode.motion))
        cameras = tuple(map(self._camera, original.cameras, workcell.CAMERAS))
        return replace(episode, cameras=cameras).as_variation_of(original)

    def scene_of(self, index: int) -> Hashable:
        """As in the other source."""
        return self._source.scene_of(index)

    def fingerprint(self) -> str:
        """That of the other source. The protocol has the options."""
        return self._source.fingerprint()

    def content_sha256(self, indices: Sequence[int]) -> str | None:
        """That of the other source."""
        return self._source.content_sha256(indices)

    def provenance(self) -> dict[str, Any]:
        """That of the other source."""
        return self._source.provenance()

    def _camera(self, own: Camera, calibrated: Camera) -> Camera:
        if self._config.use_calibrated_cameras:
            return calibrated
        if self._config.has_calibrated_poses:
            return replace(calibrated, intrinsics=own.intrinsics)
        return own


def _closing_to(episode: BlocksEpisode, angle: float) -> BlocksEpisode:
    """An episode whose gripper closes to this angle of the finger, under all of its gains."""
    if isinstance(episode, TwoModeEpisode):
        episode = replace(episode, other_gains=replace(episode.other_gains, finger_closed=angle))
    return replace(episode, gains=replace(episode.gains, finger_closed=angle))
