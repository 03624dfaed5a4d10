"""Capturing the failed trials of a run as an episode set."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from robotrial.helpers.errors import InputError
from robotrial.helpers.files import check_empty, writing_to
from robotrial.helpers.hashing import digest
from robotrial.results.causes import failure_cause
from robotrial.results.store import RunStore, open_store
from robotrial.worlds.blocks.episodes.captured import GRADING, MAX_STATES, Skipped, write_set
from robotrial.worlds.blocks.episodes.content import from_content
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.recovery.states import episode_at

_EVENTS = {"last": "episode_len", "drop": "drop_step", "collision": "collision_step"}


@dataclass(frozen=True)
class Capture:
    folder: Path
    reasons: dict[str, int]
    """How many states were captured for each cause of failure, the commonest first."""
    skipped: list[Skipped]
    unfinished: int
    """The trials of the run that have not ended."""

    @property
    def num_states(self) -> int:
        return sum(self.reasons.values())


def capture(
    run: str | Path,
    output_dir: str | Path,
    *,
    at: str | int = "last",
    successes: bool = False,
    max_states: int | None = None,
) -> Capture:
    """Keep one state of each failed trial as an episode set, as `robotrial capture` does.

    Args:
        at: last, drop, collision, or the number of a step.
        successes: Also capture the trials that succeeded.
        max_states: Keep only the first so many.

    Example:
        robotrial.capture("runs/first", "failures", at="drop")
        robotrial.run(episode_set="failures", policy="oracle")
    """
    run, folder, at = Path(run).expanduser().absolute(), Path(output_dir).expanduser(), str(at).strip().lower()
    if at not in _EVENTS and not re.fullmatch("[0-9]{1,9}", at):
        raise InputError(f"--at is {at[:40]!r}. It takes {', '.join(_EVENTS)}, or the number of a step from 0 up.")
    if max_states is not None and not 1 <= max_states <= MAX_STATES:
        raise InputError(f"--max-states is {max_states}. It must lie between 1 and {MAX_STATES}.")
    check_empty(folder)
    with open_store(run) as store:
        header = store.header()
        if header.protocol["world"].get("name") != "blocks":
            raise InputError(f"{run} is not a run of the blocks world, and only those can be captured.")
        episodes, skipped = _gather(store, at, successes, max_states)
        unfinished = header.num_trials - len(store.outcomes())
    if not episodes:
        raise InputError(f"{run} has nothing to capture. {_why_none(skipped, unfinished == header.num_trials)}")
    source = {"run": str(run), "name": header.name, "protocol_sha256": digest(header.protocol), "at": at}
    with writing_to(folder):
        write_set(folder, source | {name: header.args[name] for name in GRADING}, episodes, skipped)
    reasons = Counter(episode.provenance["reason"] for episode in episodes)
    return Capture(folder, dict(reasons.most_common()), skipped, unfinished)


def _gather(store: RunStore, at: str, successes: bool, most: int | None) -> tuple[list[BlocksEpisode], list[Skipped]]:
    episodes: list[BlocksEpisode] = []
    skipped = []
    outcomes = {(item.episode_index, item.policy_seed): item for item in store.outcomes()}
    for record in store.records():
        outcome = outcomes.get((record["episode_index"], record["policy_seed"]))  # A run that goes on adds records.
        if outcome is None or (record["success"] and not successes):
            continue
        step = record.get(_EVENTS[at]) if at in _EVENTS else int(at)
        if reason := _why_skipped(record, at, step):
            skipped.append(Skipped(outcome.episode_index, outcome.policy_seed, reason))
            continue
        if len(episodes) == MAX_STATES:
            raise InputError(f"A set holds at most {MAX_STATES} states, and this run has more. Add --max-states.")
        assert step is not None
        origin = {key: record[key] for key in ("episode_index", "policy_seed", "trajectory_sha256")} | {"step": step}
        provenance: dict[str, Any] = {"origin": origin, "reason": failure_cause(record) or "success"}
        provenance["source_problem"] = record.get("source_problem")
        (rollout,) = store.rollouts(trial_id=outcome.id)
        episode = episode_at(from_content(rollout.episode), rollout.states, rollout.actions, step)
        episodes.append(replace(episode, index=len(episodes), provenance=provenance))
        if len(episodes) == most:
            break
    return episodes, skipped


def _why_skipped(record: dict[str, Any], at: str, step: int | None) -> str | None:
    if record["success"] is None:
        return "ended in an error"
    if step is None:
        return f"had no {at}"
    return f"ended before step {step}" if step > record["episode_len"] else None


def _why_none(skipped: list[Skipped], is_empty: bool) -> str:
    if is_empty:
        return "No trial has ended. Finish the run with robotrial resume."
    if not skipped:
        return "No trial failed. robotrial capture --successes takes the others too."
    counts = ", ".join(f"{count} {reason}" for reason, count in Counter(item.reason for item in skipped).items())
    return f"Of its trials, {counts}. Choose another --at, or resume the run with --retry-errors."
