"""Capturing the failed trials of a run as an episode set."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from robotrial.comparison.moments.model import HARD_SCENE, Moment
from robotrial.core.episode import Episode
from robotrial.core.recovery import MAX_STATES, CapturesStates, Recoverer, Skipped
from robotrial.core.simulator import simulators
from robotrial.helpers.errors import InputError
from robotrial.helpers.files import check_empty, writing_to
from robotrial.helpers.hashing import digest
from robotrial.results.causes import failure_cause
from robotrial.results.store import RunStore, open_store
from robotrial.workflows.diagnose.folder import folders_of
from robotrial.workflows.diagnose.loading import load_diagnosis
from robotrial.workflows.reasons import SUCCESS, choose_causes, names_success, read_reasons

_LOST = "lost"
"""The value of `--at` for the last step from which a diagnosis has won the trial."""
_STEP_KEYS = {"last": "episode_len", "drop": "drop_step", "topple": "topple_step", "collision": "collision_step"}
"""For each event that `--at` can name, the key of a trial's record that holds its step."""


@dataclass(frozen=True)
class Capture:
    """What `capture` has put into an episode set, and what it has left out."""

    folder: Path
    """The folder of the episode set."""
    reasons: dict[str, int]
    """How many states were captured for each cause of failure, the commonest first."""
    skipped: list[Skipped]
    """The trials that have no state of the kind that was asked for."""
    unfinished: int
    """How many trials of the run have not ended."""

    @property
    def num_states(self) -> int:
        """How many states the episode set holds."""
        return sum(self.reasons.values())


def capture(
    run: str | Path,
    output_dir: str | Path,
    *,
    at: str | int = "last",
    successes: bool = False,
    reasons: str | Sequence[str] | None = None,
    max_states: int | None = None,
) -> Capture:
    """Keep one state of each failed trial as an episode set, as `robotrial capture` does.

    Args:
        run: The run's folder, or that of its diagnosis. The source of its episodes is not needed.
        output_dir: The new set's folder, which must be empty or not exist.
        at: last, drop, topple, collision, the number of a step, or lost, as `diagnose` has found it.
        successes: Also capture the trials that succeeded.
        reasons: Capture only the trials with these causes of failure, as in "dropped,never grasped". Unset: all.
        max_states: Keep only the first so many.

    Raises:
        InputError: If the run's world cannot be captured, or no trial has such a state.

    Example:
        robotrial.capture("runs/first", "failures", at="drop")
        robotrial.run(episode_set="failures", policy="oracle")
    """
    run, diagnosis_folder = folders_of(Path(run))
    folder = Path(output_dir).expanduser()
    at = _read_at(at)
    reasons = read_reasons(reasons)
    check_max_states(max_states)
    check_empty(folder)

    with open_store(run) as store:
        header = store.header()
        recoverer = _find_recoverer(run, header.protocol.get("world", {}).get("name"))
        moments = load_diagnosis(diagnosis_folder).moments.by_trial if at == _LOST else {}
        records = _chosen_records(store, successes, reasons)
        episodes, skipped = _gather(store, records, recoverer, at, moments, max_states)
        num_ended = len(store.outcomes())
    if not episodes:
        raise InputError(f"{run} has nothing to capture. {_why_none(skipped, num_ended)}")

    source = {"run": str(run), "name": header.name, "protocol_sha256": digest(header.protocol), "at": at}
    for name in recoverer.grading_options:
        source[name] = header.args[name]
    with writing_to(folder):
        recoverer.write_set(folder, source, episodes, skipped)

    counts = Counter(episode.provenance["reason"] for episode in episodes)
    return Capture(folder, dict(counts.most_common()), skipped, unfinished=header.num_trials - num_ended)


def check_max_states(max_states: int | None) -> None:
    """Refuse a `--max-states` that no episode set can have."""
    if max_states is not None and not 1 <= max_states <= MAX_STATES:
        raise InputError(f"--max-states is {max_states}. It must lie between 1 and {MAX_STATES}.")


def _read_at(value: str | int) -> str:
    """The value of `--at` as the name of an event in lower case, or as the digits of a step."""
    at = str(value).strip().lower()
    events = [*_STEP_KEYS, _LOST]
    if at not in events and not re.fullmatch("[0-9]{1,9}", at):
        raise InputError(f"--at is {at[:40]!r}. It takes {', '.join(events)}, or the number of a step from 0 up.")
    return at


def _find_recoverer(run: Path, world_name: str | None) -> Recoverer:
    """The recoverer of the world that a run's protocol names."""
    capable = {entry.world_name: entry for entry in simulators() if isinstance(entry, CapturesStates)}
    if world_name not in capable:
        raise InputError(f"{run} is not a run of the {' or '.join(capable)} world, and only those can be captured.")
    return capable[world_name].make_recoverer()


def _chosen_records(store: RunStore, successes: bool, reasons: str | None) -> Iterator[dict[str, Any]]:
    """The records of the trials to capture, and of those that have no score and so no cause."""
    takes_successes = successes or names_success(reasons)
    causes = (_reason_of(record) for record in store.records() if record["success"] is not None)
    chosen = choose_causes(reasons, (cause for cause in causes if takes_successes or cause != SUCCESS))
    if successes:
        chosen.add(SUCCESS)

    for record in store.records():
        if record["success"] is None or _reason_of(record) in chosen:
            yield record


def _reason_of(record: dict[str, Any]) -> str:
    """Why a scored trial is captured: the cause of its failure, or its success."""
    return failure_cause(record) or SUCCESS


def _gather(
    store: RunStore,
    records: Iterable[dict[str, Any]],
    recoverer: Recoverer,
    at: str,
    moments: Mapping[tuple[int, int], Moment],
    max_states: int | None,
) -> tuple[list[Episode], list[Skipped]]:
    """The episodes that start from the captured states, and the trials that have no such state."""
    episodes: list[Episode] = []
    skipped: list[Skipped] = []
    trial_ids = {(outcome.episode_index, outcome.policy_seed): outcome.id for outcome in store.outcomes()}
    for record in records:
        trial = (record["episode_index"], record["policy_seed"])
        if trial not in trial_ids:  # A run that goes on adds records.
            continue

        moment = moments.get(trial)
        step = _step_of(record, at, moment)
        reason = _why_skipped(record, at, step, moment)
        if reason is not None:
            skipped.append(Skipped(*trial, reason))
            continue
        assert step is not None

        if len(episodes) == MAX_STATES:
            raise InputError(f"A set holds at most {MAX_STATES} states, and this run has more. Add --max-states.")
        (rollout,) = store.rollouts(trial_id=trial_ids[trial])
        episode = recoverer.episode_at(rollout, step)
        episodes.append(replace(episode, index=len(episodes), provenance=_provenance(record, step)))
        if len(episodes) == max_states:
            break
    return episodes, skipped


def _step_of(record: dict[str, Any], at: str, moment: Moment | None) -> int | None:
    """The step of a trial that `--at` names, if the trial has such an event."""
    if at in _STEP_KEYS:
        return record.get(_STEP_KEYS[at])
    if at != _LOST:
        return int(at)
    if moment is None or moment.lost_between is None:
        return None
    return moment.lost_between[0]


def _provenance(record: dict[str, Any], step: int) -> dict[str, Any]:
    """Which trial and step a state comes from, and why it was captured."""
    return {
        "origin": {
            "episode_index": record["episode_index"],
            "policy_seed": record["policy_seed"],
            "trajectory_sha256": record["trajectory_sha256"],
            "step": step,
        },
        "reason": _reason_of(record),
        "source_problem": record.get("source_problem"),
    }


def _why_skipped(record: dict[str, Any], at: str, step: int | None, moment: Moment | None) -> str | None:
    """Why a trial has no state at this step, or `None` if it has one."""
    if record.get("left_out"):
        return "were left out"
    if record["success"] is None:
        return "ended in an error"
    if moment is not None and moment.kind == HARD_SCENE:
        return "were lost from the start"
    if step is None and at == _LOST:
        return "had no moment in the diagnosis"
    if step is None:
        return f"had no {at}"
    if step > record["episode_len"]:
        return f"ended before step {step}"
    return None


def _why_none(skipped: list[Skipped], num_ended: int) -> str:
    """Why a run gave no state at all, and what to do about it."""
    if not num_ended:
        return "No trial has ended. Finish the run with robotrial resume."
    if not skipped:
        return "No trial failed. robotrial capture --successes takes the others too."

    reasons = Counter(trial.reason for trial in skipped)
    counts = ", ".join(f"{count} {reason}" for reason, count in reasons.items())
    return f"Of its trials, {counts}. Choose another --at, or resume the run with --retry-errors."
