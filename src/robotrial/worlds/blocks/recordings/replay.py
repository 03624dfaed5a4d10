"""`--replay`: a recording's actions, played open loop, and how far the outcome is from the recorded one."""

from typing import Any

import numpy as np

from robotrial.core.actor import Actor, Chunk, Turn
from robotrial.core.divergence import THRESHOLDS, measure_of
from robotrial.core.episode import Episode
from robotrial.core.world import World
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.recorded import KEEP_MODE, RecordedMotion
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.physics.control import ABSOLUTE
from robotrial.worlds.blocks.physics.gain_switch import HOLD_STEPS
from robotrial.worlds.blocks.recordings import state_layout
from robotrial.worlds.blocks.verification.geometry import chord
from robotrial.worlds.blocks.workcell import ARM_JOINTS
from robotrial.worlds.blocks.world import BlocksWorld

_CHUNK_STEPS = 25
"""A slot whose recording ends waits no longer than this for its next one."""
_MODE = 8
"""The column of an action that chooses the arm's gains."""
_CLIPPED_FROM_RAD = 1e-6
"""A target that is further than this beyond a joint's limit counts as clipped."""

_Errors = dict[str, np.ndarray]
"""Each measure's error after every step, by the name of the measure."""


class ReplayActor(Actor):
    """Plays each episode's recorded actions to their end, and measures how far the world strays from the recording."""

    control_mode = ABSOLUTE
    success_steps = None

    def act(self, world: World, turn: Turn) -> Chunk:
        """Return the next recorded actions of each trial."""
        assert isinstance(world, BlocksWorld)
        remaining = []
        for slot, step in zip(turn.slots, turn.steps, strict=True):
            remaining.append(_motion_of(world.episodes[slot]).actions[step:])

        action_size = remaining[0].shape[1]
        actions = np.zeros((_CHUNK_STEPS, len(remaining), action_size))
        for trial, trial_actions in enumerate(remaining):
            next_actions = trial_actions[:_CHUNK_STEPS]
            actions[: len(next_actions), trial] = next_actions

        steps_left = np.array([len(trial_actions) for trial_actions in remaining])
        return Chunk(actions, lengths=steps_left.clip(max=_CHUNK_STEPS), done=steps_left <= _CHUNK_STEPS)

    def review(self, episode: Episode, states: np.ndarray) -> dict[str, Any]:
        """Compare a finished trial's states with the recording, and return the `replay_` keys of its record."""
        assert isinstance(episode, BlocksEpisode)
        motion = _motion_of(episode)
        errors = _errors(episode, motion, states)
        excess = _excess_over_limits(motion.actions[:, :ARM_JOINTS])

        modes = motion.actions[:, _MODE]
        switches = _switch_steps(modes)
        first_switch = int(switches[0]) if len(switches) else None
        held_steps = HOLD_STEPS[modes[switches].astype(int)]

        record: dict[str, Any] = {
            "replay_num_frames": len(motion.actions),
            "replay_first_divergence_step": _first_divergence(errors),
            "replay_profile_switch_frame": first_switch,
            "replay_unrecorded_ticks": int(held_steps.sum()),
            "replay_clipped_frames": int(np.count_nonzero(excess > _CLIPPED_FROM_RAD)),
            "replay_clip_max_rad": float(excess.max()),
        }
        record |= _summarise("replay_", errors, slice(None))
        if first_switch is not None:
            record |= _summarise("replay_pre_switch_", errors, slice(first_switch))
            record |= _summarise("replay_post_switch_", errors, slice(first_switch, None))
        if motion.notes:
            record["notes"] = list(motion.notes)
        return record


def _motion_of(episode: BlocksEpisode) -> RecordedMotion:
    assert episode.motion is not None
    return episode.motion


def _errors(episode: BlocksEpisode, motion: RecordedMotion, states: np.ndarray) -> _Errors:
    """How far the arm and each block are from the recording after each step."""
    rows = slice(1, min(len(states), len(motion.joints)))
    # States are rounded as a dataset stores them, so an exact replay has no error at all.
    rounded = states[rows].astype(np.float32).astype(float)

    joint_errors = np.abs(rounded[:, state_layout.ARM_ANGLES] - motion.joints[rows])
    errors = {"joint_pos_error": joint_errors.max(axis=1)}
    recorded_count = motion.blocks.shape[1]  # The distractors of `--vary` follow the recorded blocks.
    for index, block in enumerate(episode.blocks[:recorded_count]):
        replayed = state_layout.block_poses(rounded, index)
        recorded = motion.blocks[rows, index]
        errors[f"object_{block.name}_pos_error"] = np.linalg.norm(replayed[:, :3] - recorded[:, :3], axis=1)
        errors[f"object_{block.name}_quat_error"] = chord(replayed[:, 3:], np.ascontiguousarray(recorded[:, 3:]))
    return errors


def _first_divergence(errors: _Errors) -> int | None:
    """The first step, counted from 1, after which some error is above its threshold."""
    above_threshold = [values > THRESHOLDS[measure_of(name)] for name, values in errors.items()]
    diverged = np.any(above_threshold, axis=0)
    if not diverged.any():
        return None
    return int(diverged.argmax()) + 1


def _switch_steps(modes: np.ndarray) -> np.ndarray:
    """The steps that ask for another mode than the last step that asked for one."""
    asking = np.flatnonzero(modes != KEEP_MODE)
    differs = np.diff(modes[asking]) != 0
    return asking[1:][differs]


def _excess_over_limits(joint_targets: np.ndarray) -> np.ndarray:
    """For each step, how far its worst target lies beyond that joint's limits, in radians."""
    allowed = joint_targets.clip(kinematics.JOINT_LOW, kinematics.JOINT_HIGH)
    return np.abs(joint_targets - allowed).max(axis=1)


def _summarise(prefix: str, errors: _Errors, steps: slice) -> dict[str, float]:
    """The mean, the largest and the last of each error over some steps. Steps that were not recorded are left out."""
    summary = {}
    for name, all_values in errors.items():
        values = all_values[steps]
        values = values[np.isfinite(values)]
        if len(values):
            summary[f"{prefix}{name}_mean"] = float(values.mean())
            summary[f"{prefix}{name}_max"] = float(values.max())
            summary[f"{prefix}{name}_final"] = float(values[-1])
    return summary
