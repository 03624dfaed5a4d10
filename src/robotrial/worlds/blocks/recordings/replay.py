"""`--replay`: a recording's actions, played open loop, and how far the outcome is from the recorded one."""

from typing import Any

import numpy as np

from robotrial.core.actor import Actor, Chunk, Turn
from robotrial.core.divergence import THRESHOLDS, measure_of
from robotrial.core.episode import Episode
from robotrial.core.world import World
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.recorded import KEEP_MODE, RecordedMotion, changes_of
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.physics.control import ABSOLUTE
from robotrial.worlds.blocks.physics.gain_switch import HOLD_STEPS
from robotrial.worlds.blocks.physics.indices import ARM, PD_MODE
from robotrial.worlds.blocks.recordings import state_layout
from robotrial.worlds.blocks.verification.geometry import chord
from robotrial.worlds.blocks.world import BlocksWorld

_CHUNK_STEPS = 25
"""A slot whose recording ends waits no longer than this for its next one."""
_PAST_LIMIT_FROM_RAD = 1e-6
"""A target counts as past a joint's limit if it is further than this beyond it."""
_JOINT_KEYS_AROUND_SWITCH = [
    f"replay_{phase}_switch_joint_pos_error_{statistic}"
    for phase in ("pre", "post")
    for statistic in ("mean", "max", "final")
]
"""As in ToyBlocks, a record has these keys also if the gains never switch."""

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

        record: dict[str, Any] = {"replay_first_divergence_step": _first_divergence(errors)}
        record |= _describe_actions(motion)
        record |= _summarise("replay_", errors, slice(None))
        if motion.switch_frame is None:
            record |= dict.fromkeys(_JOINT_KEYS_AROUND_SWITCH)
        else:
            record |= _summarise("replay_pre_switch_", errors, slice(motion.switch_frame))
            record |= _summarise("replay_post_switch_", errors, slice(motion.switch_frame, None))
        if motion.notes:
            record["notes"] = list(motion.notes)
        return record


def _motion_of(episode: BlocksEpisode) -> RecordedMotion:
    assert episode.motion is not None
    return episode.motion


def _describe_actions(motion: RecordedMotion) -> dict[str, Any]:
    """The keys of a record that say how many actions were played, and which were held or clipped."""
    modes = motion.actions[:, PD_MODE]
    new_modes = modes[changes_of(modes, is_known=modes != KEEP_MODE)]
    excess = _excess_over_limits(motion.actions[:, ARM])

    keys = {
        "replay_num_frames": len(motion.joints),
        "replay_num_actions": len(motion.actions),
        "replay_profile_switch_frame": motion.switch_frame,
        "replay_switch_hold_steps": int(HOLD_STEPS[new_modes.astype(int)].sum()),
        "replay_unrecorded_ticks": 0,
        "replay_past_limit_frames": int(np.count_nonzero(excess > _PAST_LIMIT_FROM_RAD)),
        "replay_past_limit_max_rad": float(excess.max()),
    }
    if motion.skipped_ticks is not None:
        keys["replay_unrecorded_ticks"] = int(motion.skipped_ticks.sum())
    if motion.clipped_by is not None:
        keys["replay_clipped_frames"] = int(np.count_nonzero(motion.clipped_by))
        keys["replay_clip_max_rad"] = float(motion.clipped_by.max())
    return keys


def _errors(episode: BlocksEpisode, motion: RecordedMotion, states: np.ndarray) -> _Errors:
    """How far the arm and each block are from the recording after each step."""
    rows = slice(1, min(len(states), len(motion.joints)))
    # States are rounded as a dataset stores them, so an exact replay has no error at all.
    rounded = states[rows].astype(np.float32).astype(float)

    joint_errors = np.abs(rounded[:, state_layout.ARM_ANGLES] - motion.joints[rows])
    errors = {"joint_pos_error": np.linalg.norm(joint_errors, axis=1), "worst_joint_error": joint_errors.max(axis=1)}
    recorded_count = motion.blocks.shape[1]  # The distractors of `--vary` follow the recorded blocks.
    for index, block in enumerate(episode.blocks[:recorded_count]):
        replayed = state_layout.block_poses(rounded, index)
        recorded = motion.blocks[rows, index]
        distance = chord(replayed[:, 3:], np.ascontiguousarray(recorded[:, 3:]))
        errors[f"object_{block.name}_pos_error"] = np.linalg.norm(replayed[:, :3] - recorded[:, :3], axis=1)
        errors[f"object_{block.name}_quat_error"] = distance**2 / 2  # This is 1 - |dot|, without its rounding.
        errors[f"object_{block.name}_quat_chord"] = distance
    return errors


def _first_divergence(errors: _Errors) -> int | None:
    """The first step, counted from 1, after which some error is above its threshold."""
    above_threshold = [values > THRESHOLDS.get(measure_of(name), np.inf) for name, values in errors.items()]
    diverged = np.any(above_threshold, axis=0)
    if not diverged.any():
        return None
    return int(diverged.argmax()) + 1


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
