"""What a reader of a run's results should know about its trials."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from robotrial.core.protocol import corrected_since, task_protocols
from robotrial.results.former_keys import is_former_replay
from robotrial.results.store import Header

CHOSEN_SCENES = (
    "A search for failures has chosen the scenes of this run. Its success rate is not that of the policy on the task."
)
"""The note in the header of each run of `robotrial stress --search`."""

_SHOWN_NOTES = 10
_SHOWN_RANGES = 20
_CHECKPOINT_KEYS = ("checkpoint", "model_path")


class Notes:
    """Collects what limits the result of a run from its records, one at a time, and puts it into sentences."""

    def __init__(self, header: Header) -> None:
        self._header = header
        self._ends_at_goal = any(task["scoring"]["episode_end"] == "goal" for task in task_protocols(header.protocol))
        self._remarks: Counter[str] = Counter()
        self._invalid_actions: Counter[str] = Counter()
        self._left_out: set[int] = set()
        self._reasons_left_out: Counter[str] = Counter()
        self._after_reconnect: list[int] = []
        self._has_rewards = False
        self._has_cut_returns = False
        self._without_return = 0
        self._former_replays = 0
        self.solved_at_start: set[int] = set()
        self.lost_at_start: set[int] = set()

    def add(self, record: Mapping[str, Any]) -> None:
        """Take note of one trial's record."""
        scene = record["episode_index"]
        self._remarks.update(record.get("notes", ()))
        if record.get("left_out"):
            self._left_out.add(scene)
            self._reasons_left_out[record["error"]] += 1
        if record["success"] is None:
            return

        if record.get("invalid_action") is not None:
            self._invalid_actions[record["invalid_action"]] += 1
        if record.get("after_reconnect"):
            self._after_reconnect.append(scene)
        self._add_return(record)
        self._former_replays += is_former_replay(record)

        has_nothing_to_do = "partial_progress" in record and record["partial_progress"] is None
        if record.get("outcome_at_start") or has_nothing_to_do:
            self.solved_at_start.add(scene)
        elif record.get("outcome_at_start") is False:
            self.lost_at_start.add(scene)

    def _add_return(self, record: Mapping[str, Any]) -> None:
        env_return = record.get("env_return")
        if env_return is None or not math.isfinite(env_return):
            self._without_return += 1
        if "env_return" not in record:
            return
        self._has_rewards = True
        if record["success"] and self._ends_at_goal:
            self._has_cut_returns = True

    def of_trials(self) -> Iterator[str]:
        """The remarks in the records, and the policy's invalid actions."""
        for text, count in self._remarks.most_common(_SHOWN_NOTES):
            yield f"In {count} of the trials: {text}"
        if self._invalid_actions:
            commonest, _ = self._invalid_actions.most_common(1)[0]
            yield f"{self._invalid_actions.total()} of the trials failed by an invalid action. {commonest}"

    def of_measurement(self) -> Iterator[str]:
        """The ways in which the run may measure something else than it seems to. A comparison repeats these."""
        if CHOSEN_SCENES in self._header.notes:
            yield CHOSEN_SCENES
        if self._left_out:
            commonest, _ = self._reasons_left_out.most_common(1)[0]
            yield (
                f"The variation has made no fair test of {_episodes(self._left_out)}, which are left out. "
                f"The commonest reason: {commonest}"
            )
        if self.solved_at_start:
            yield f"The goal holds from the start in {_episodes(self.solved_at_start)}. Holding still may solve these."
        if self.lost_at_start:
            yield f"No policy could have succeeded in {_episodes(self.lost_at_start)}. These are lost from the start."
        if self._after_reconnect and not self._is_server_known():
            yield (
                "The run reconnected to a server that it cannot identify, as the server names no checkpoint. "
                f"Another model may have played the {len(self._after_reconnect)} trials that ended after that "
                f"(after_reconnect in their records), in {_episodes(self._after_reconnect)}."
            )
        if self._has_cut_returns:
            yield "A trial ends at its first success, and so does its env_return. --episode-end horizon plays it out."
        if self._has_rewards and self._without_return:
            yield f"The mean return leaves out {self._without_return} of the scored trials, for lack of a finite one."
        if self._has_rewards and self._invalid_actions:
            yield "An invalid action cuts a trial's env_return short, which flatters it where rewards are negative."
        if self._former_replays:
            yield (
                f"An older release replayed {self._former_replays} of the trials, and held no step that a recording "
                "skips. Their errors are under replay_worst_joint_error and replay_object_NAME_quat_chord, and the "
                "keys with ToyBlocks' meaning are null. Replay them again to get those."
            )
        rules = corrected_since(self._header.protocol)
        if rules:
            yield f"The run began before these rules were corrected: {'; '.join(rules)}."

    def _is_server_known(self) -> bool:
        """Whether the run started the server itself, or the server says which checkpoint it holds."""
        header = self._header
        levels = [header.high_level_metadata]
        if header.args.get("serve") is None:
            levels.append(header.policy_metadata)
        return all(_names_checkpoint(metadata) for metadata in levels if metadata is not None)


def _names_checkpoint(metadata: Mapping[str, Any]) -> bool:
    return any(metadata.get(key) for key in _CHECKPOINT_KEYS)


def _episodes(indices: Iterable[int]) -> str:
    """Words such as "4 of the episodes (0, 3-5)"."""
    ordered = sorted(set(indices))
    ranges = [_range_text(first, last) for first, last in _consecutive_ranges(ordered)]
    listed = ", ".join(ranges[:_SHOWN_RANGES])
    if len(ranges) > _SHOWN_RANGES:
        listed += " and more"
    return f"{len(ordered)} of the episodes ({listed})"


def _consecutive_ranges(ordered: list[int]) -> list[list[int]]:
    """The first and the last index of each stretch without a gap."""
    ranges: list[list[int]] = []
    for index in ordered:
        if ranges and ranges[-1][1] == index - 1:
            ranges[-1][1] = index
        else:
            ranges.append([index, index])
    return ranges


def _range_text(first: int, last: int) -> str:
    return str(first) if first == last else f"{first}-{last}"
