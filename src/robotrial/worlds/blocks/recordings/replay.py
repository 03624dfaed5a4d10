"""`--replay`: a recording's actions, played open loop, and how far the outcome is from the recorded one."""

from typing import Any

import numpy as np

from robotrial.core.actor import Actor, Chunk, Turn
from robotrial.core.divergence import THRESHOLDS, measure_of
from robotrial.core.episode import Episode
from robotrial.core.world import World
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.recorded import RecordedMotion
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.physics.control import ABSOLUTE
from robotrial.worlds.blocks.physics.gain_switch import HOLD_STEPS
from robotrial.worlds.blocks.physics.scene import ROBOT_JOINTS
from robotrial.worlds.blocks.verification.geometry import chord
from robotrial.worlds.blocks.world import BlocksWorld

_CHUNK = 25
"""A slot whose recording ends waits no longer than this for its next one."""


class ReplayActor(Actor):
    control_mode = ABSOLUTE
    success_steps = None

    def act(self, world: World, turn: Turn) -> Chunk:
        assert isinstance(world, BlocksWorld)
        left = [_motion(world.episodes[slot]).actions[step:] for slot, step in zip(turn.slots, turn.steps, strict=True)]
        counts = np.array([len(actions) for actions in left])
        actions = np.zeros((_CHUNK, len(left), left[0].shape[1]))
        for row, own in enumerate(left):
            actions[: len(own), row] = own[:_CHUNK]
        return Chunk(actions, counts.clip(max=_CHUNK), counts <= _CHUNK)

    def review(self, episode: Episode, states: np.ndarray) -> dict[str, Any]:
        assert isinstance(episode, BlocksEpisode)
        motion = _motion(episode)
        errors = _errors(episode, motion, states)
        beyond = np.any([values > THRESHOLDS[measure_of(name)] for name, values in errors.items()], axis=0)
        rows = np.flatnonzero(motion.actions[:, 8] != 0.5)
        switches = rows[1:][np.diff(motion.actions[rows, 8]) != 0]
        targets = motion.actions[:, :7]
        clipped = np.abs(targets - targets.clip(kinematics.JOINT_LOW, kinematics.JOINT_HIGH)).max(axis=1)
        record = {
            "replay_num_frames": len(motion.actions),
            "replay_first_divergence_step": int(beyond.argmax()) + 1 if beyond.any() else None,
            "replay_profile_switch_frame": int(switches[0]) if len(switches) else None,
            "replay_unrecorded_ticks": int(HOLD_STEPS[motion.actions[switches, 8].astype(int)].sum()),
            "replay_clipped_frames": int((clipped > 1e-6).sum()),
            "replay_clip_max_rad": float(clipped.max()),
            **_statistics("replay_", errors, slice(None)),
        }
        if len(switches):
            record |= _statistics("replay_pre_switch_", errors, slice(switches[0]))
            record |= _statistics("replay_post_switch_", errors, slice(switches[0], None))
        return record | ({"notes": list(motion.notes)} if motion.notes else {})


def _motion(episode: BlocksEpisode) -> RecordedMotion:
    assert episode.motion is not None
    return episode.motion


def _errors(episode: BlocksEpisode, motion: RecordedMotion, states: np.ndarray) -> dict[str, np.ndarray]:
    """After each step. States are rounded as a dataset stores them, so an exact replay has no error at all."""
    rows = slice(1, min(len(states), len(motion.joints)))
    qpos = states[rows, 7:].astype(np.float32).astype(float)
    errors = {"joint_pos_error": np.abs(qpos[:, :7] - motion.joints[rows]).max(axis=1)}
    for index, block in enumerate(episode.blocks):
        ours, theirs = qpos[:, ROBOT_JOINTS + 7 * index :][:, :7], motion.blocks[rows, index]
        errors[f"object_{block.name}_pos_error"] = np.linalg.norm(ours[:, :3] - theirs[:, :3], axis=1)
        errors[f"object_{block.name}_quat_error"] = chord(ours[:, 3:], np.ascontiguousarray(theirs[:, 3:]))
    return errors


def _statistics(prefix: str, errors: dict[str, np.ndarray], steps: slice) -> dict[str, float]:
    known = {name: values[steps][np.isfinite(values[steps])] for name, values in errors.items()}
    return {
        f"{prefix}{name}_{kind}": float(value)
        for name, values in known.items()
        if len(values)
        for kind, value in (("mean", values.mean()), ("max", values.max()), ("final", values[-1]))
    }
