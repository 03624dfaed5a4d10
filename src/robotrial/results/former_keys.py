"""The keys of a record whose meaning has been corrected to ToyBlocks'.

An older record is read with its values under the names that they have today. Where it cannot give the corrected value,
that is `None`. So no column ever holds values of two meanings, also in a run that an older release began.
"""

from collections.abc import Mapping
from typing import Any

from robotrial.core.levels import count_new_answers

_RENAMED_REPLAY_KEYS = {
    "replay_num_frames": "replay_num_actions",
    "replay_unrecorded_ticks": "replay_switch_hold_steps",
    "replay_clipped_frames": "replay_past_limit_frames",
    "replay_clip_max_rad": "replay_past_limit_max_rad",
}
_RENAMED_REPLAY_ERRORS = {"joint_pos_error": "worst_joint_error", "quat_error": "quat_chord"}


def update_keys(record: dict[str, Any], args: Mapping[str, Any]) -> None:
    """Give a stored record today's keys. `args` are the options of its run."""
    if "replay_num_frames" in record and "replay_num_actions" not in record:
        _update_replay(record)
    if "hl_answers" in record and "hl_queries" not in record:
        _update_high_level(record, args)
    if "ll_pause_steps" in record and "ll_hold_steps" not in record:
        _move(record, "ll_pause_steps", "ll_hold_steps")


def is_former_replay(record: Mapping[str, Any]) -> bool:
    """Whether an updated record is of a replay from before the correction."""
    return "replay_num_frames" in record and record["replay_unrecorded_ticks"] is None


def _update_replay(record: dict[str, Any]) -> None:
    for key in [key for key in record if key.startswith("replay_")]:
        series, _, statistic = key.rpartition("_")
        for former, present in _RENAMED_REPLAY_ERRORS.items():
            if series.endswith(former):
                _move(record, key, f"{series.removesuffix(former)}{present}_{statistic}")

    for former, present in _RENAMED_REPLAY_KEYS.items():
        _move(record, former, present)
    record["replay_num_frames"] = record.get("expert_episode_length")


def _update_high_level(record: dict[str, Any], args: Mapping[str, Any]) -> None:
    record["hl_queries"] = record["hl_calls"]
    is_asked_between_skills = args.get("async_hl") or args.get("ll_oracle") or args.get("policy") == "oracle"
    if not is_asked_between_skills:
        record["hl_calls"] = count_new_answers(record["hl_answers"])


def _move(record: dict[str, Any], former: str, present: str) -> None:
    record[present] = record[former]
    record[former] = None
