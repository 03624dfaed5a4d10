"""What a reader of a run's results should know about its trials."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from robotrial.core.protocol import corrected_since
from robotrial.results.store import Header

_SHOWN_NOTES = 10
_SHOWN_RANGES = 20
_CHECKPOINT_KEYS = ("checkpoint", "model_path")


class Notes:
    """Takes the records of a run one at a time, and words what limits its result."""

    def __init__(self, header: Header) -> None:
        self._header = header
        self._remarks: Counter[str] = Counter()
        self._invalid_actions: Counter[str] = Counter()
        self._after_reconnect: list[int] = []
        self._has_rewards = False
        self._has_cut_returns = False
        self._without_return = 0
        self.solved_at_start: set[int] = set()
        self.lost_at_start: set[int] = set()

    def add(self, record: Mapping[str, Any]) -> None:
        scene = record["episode_index"]
        self._remarks.update(record.get("notes", ()))
        if record["success"] is None:
            return
        if record.get("invalid_action") is not None:
            self._invalid_actions[record["invalid_action"]] += 1
        if record.get("after_reconnect"):
            self._after_reconnect.append(scene)
        env_return = record.get("env_return")
        if env_return is None or not math.isfinite(env_return):
            self._without_return += 1
        if "env_return" in record:
            self._has_rewards = True
            self._has_cut_returns |= record["success"] and self._header.args["episode_end"] == "goal"

        has_nothing_to_do = "partial_progress" in record and record["partial_progress"] is None
        if record.get("outcome_at_start") or has_nothing_to_do:
            self.solved_at_start.add(scene)
        elif record.get("outcome_at_start") is False:
            self.lost_at_start.add(scene)

    def of_trials(self) -> Iterator[str]:
        """The remarks in the records, and the policy's invalid actions."""
        for text, count in self._remarks.most_common(_SHOWN_NOTES):
            yield f"In {count} of the trials: {text}"
        if self._invalid_actions:
            ((commonest, _),) = self._invalid_actions.most_common(1)
            yield f"{self._invalid_actions.total()} of the trials failed by an invalid action. {commonest}"

    def of_measurement(self) -> Iterator[str]:
        """The ways in which the run may measure something else than it seems to. A comparison repeats these."""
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
        if rules := corrected_since(self._header.protocol):
            yield f"The run began before these rules were corrected: {'; '.join(rules)}."

    def _is_server_known(self) -> bool:
        """Whether the run started the server itself, or the server says which checkpoint it holds."""
        header = self._header
        started_here = header.args.get("serve") is not None
        levels = [header.high_level_metadata] if started_here else [header.policy_metadata, header.high_level_metadata]
        return all(any(said.get(key) for key in _CHECKPOINT_KEYS) for said in levels if said is not None)


def _episodes(indices: Iterable[int]) -> str:
    """Words such as "4 of the episodes (0, 3-5)"."""
    ordered = sorted(set(indices))
    ranges = []
    for _, neighbours in groupby(enumerate(ordered), key=lambda item: item[1] - item[0]):
        first, *others = (index for _, index in neighbours)
        ranges.append(f"{first}-{others[-1]}" if others else str(first))
    rest = " and more" if len(ranges) > _SHOWN_RANGES else ""
    return f"{len(ordered)} of the episodes ({', '.join(ranges[:_SHOWN_RANGES])}{rest})"
