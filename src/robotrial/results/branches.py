"""The store of a diagnosis's branches. It has the tables of a run's, and keeps of most branches only how they ended."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from robotrial.config.common import ControlMode
from robotrial.core.trial import Rollout, call_steps, chunk_lengths, view_array
from robotrial.helpers.errors import InputError
from robotrial.helpers.hashing import digest
from robotrial.results.database import Database, has_store, open_database
from robotrial.results.store import BRANCHES, Entry, Outcome, RunStore

_SEED_DIGITS = 7
"""So many hexadecimal digits leave room below 2**31 for the sum that `--seed-stride` makes."""
_COMPARED_STEPS = 8
_LEAST_DEPARTURE = 1e-3
"""Actions that differ by less than this share of their spread differ by rounding."""
_ENDED_EARLY = "The branch ended before the step at which it was to leave its trial."


class Origin(NamedTuple):
    """A trial that branches leave."""

    trial_id: int
    episode_index: int
    policy_seed: int
    trajectory_sha256: str

    @property
    def key(self) -> tuple[int, int]:
        """Its episode's index and its policy seed."""
        return self.episode_index, self.policy_seed

    def seeds(self) -> Iterator[int]:
        """Policy seeds for its branches, without end. They are the same at every call."""
        for number in count():
            yield int(digest([*self.key, number])[:_SEED_DIGITS], 16)


class BranchSpec(NamedTuple):
    """A branch that a search asks for. The fields are those of `robotrial.core.trial.Branch`."""

    origin: Origin
    step: int
    asked_at: int
    seed: int
    noise_level: float = 0.0
    skips_calls: bool = False
    by_oracle: bool = False
    control_mode: ControlMode | None = None


class BranchOutcome(NamedTuple):
    """How a branch ended, and how it compares with its trial."""

    id: int
    success: bool | None
    error: str | None = None
    strayed_at: int | None = None
    """The first step before the branch at which its state was not its trial's. It then has no score."""
    departs: bool = False
    """Whether its own actions differ from its trial's by more than rounding."""
    is_identical: bool = False
    """Whether it has its trial's hash."""
    is_kept: bool = False
    """Whether its states and actions are stored. They are for one success from each step."""
    record: dict[str, Any] | None = None
    """Its record, if it has played all of its trial's actions."""

    @property
    def is_scored(self) -> bool:
        """Whether it says anything about its trial."""
        return self.success is not None


class BranchStore(RunStore):
    """Stores each branch under an id of its own.

    Attributes:
        specs: What each id stands for. An id gets its entry before its branch is played.
        played: The outcome of each branch that has ended.
    """

    def __init__(self, folder: Path, database: Database, run: RunStore | None) -> None:
        """`run` has the trials that the branches leave. Only a writer needs it."""
        super().__init__(folder, database)
        self.specs: dict[int, BranchSpec] = {}
        self.played: dict[BranchSpec, BranchOutcome] = {}
        self._kept_steps: set[tuple[Origin, int]] = set()
        self._round: list[int] = []
        self._run = run
        self.rollout_of: Callable[[int], Rollout] = lru_cache(maxsize=128)(self._load_rollout)
        self._read()

    def begin_round(self, specs: Sequence[BranchSpec], first_spare_id: int) -> list[int]:
        """Give each branch an id. The check under a trial's own seed gets the trial's, with which a policy may seed."""
        spare_ids = count(max(first_spare_id, max(self.specs, default=0) + 1))
        self._round = []
        for spec in specs:
            origin = spec.origin
            goes_on_as_trial = spec.seed == origin.policy_seed and not (spec.skips_calls or spec.by_oracle)
            is_check = goes_on_as_trial and spec.step < len(self.rollout_of(origin.trial_id).actions)
            branch_id = origin.trial_id if is_check and origin.trial_id not in self.specs else next(spare_ids)
            self.specs[branch_id] = spec
            self._round.append(branch_id)
        return self._round

    def outcomes(self) -> list[Outcome]:
        """The outcomes of the present round alone, which the coordinator plays as a run. `played` has those of all."""
        specs = [self.specs[branch_id] for branch_id in self._round]
        ended = [spec for spec in specs if spec in self.played]
        return [Outcome(self.played[spec].id, *spec.origin.key, self.played[spec].success) for spec in ended]

    def left_out_ids(self) -> set[int]:
        """No branch is left out, as it leaves a trial that was scored."""
        return set()

    def add(self, entries: Sequence[Entry]) -> None:
        """Compare these branches with their trials, and commit what is kept of them."""
        super().add([self._reduced(entry) for entry in entries])

    def forget_errors(self) -> None:
        """Make the branches that ended in an error unplayed again."""
        super().forget_errors()
        self._read()

    def _read(self) -> None:
        self.specs.clear()
        self.played.clear()
        for record in self.records():
            spec = BranchSpec(**record["branch"] | {"origin": Origin(*record["branch"]["origin"])})
            self._note(spec, BranchOutcome(**record["outcome"]), record)

    def _note(self, spec: BranchSpec, outcome: BranchOutcome, record: dict[str, Any]) -> None:
        if "stage_steps" in record and not outcome.is_kept:
            outcome = outcome._replace(record=record)
        self.specs[outcome.id] = spec
        self.played[spec] = outcome
        if outcome.is_kept:
            self._kept_steps.add((spec.origin, spec.step))

    def _load_rollout(self, trial_id: int) -> Rollout:
        assert self._run is not None
        (rollout,) = self._run.rollouts(trial_id=trial_id)
        return rollout

    def _reduced(self, entry: Entry) -> Entry:
        spec = self.specs[entry.outcome.id]
        trial = self.rollout_of(spec.origin.trial_id)
        record = json.loads(entry.record)
        outcome = _compared(entry, record, spec, trial)

        is_replay = spec.step == len(trial.actions) and spec.seed == spec.origin.policy_seed and not spec.by_oracle
        is_first_win = bool(outcome.success) and (spec.origin, spec.step) not in self._kept_steps
        is_watchable = not (spec.by_oracle or spec.seed == spec.origin.policy_seed or trial.record["success"])
        if is_first_win and is_watchable:
            outcome = outcome._replace(is_kept=True)
            record["chunk_lengths"] = self._chunk_lengths(spec, record)
        elif not (is_replay and outcome.is_scored):
            record = {"error": record["error"]}

        record |= {"branch": spec._asdict(), "outcome": outcome._asdict()}
        self._note(spec, outcome, record)
        rollout = entry.rollout if outcome.is_kept else None
        return entry._replace(record=json.dumps(record), rollout=rollout, files={})

    def _chunk_lengths(self, spec: BranchSpec, record: Mapping[str, Any]) -> list[list[int]]:
        """A branch's chunks, with those of its trial in place of the calls that it has skipped."""
        steps = call_steps(record) or []
        if spec.skips_calls:
            trial_steps = call_steps(self.rollout_of(spec.origin.trial_id).record) or []
            steps += [step for step in trial_steps if step < spec.asked_at]
        return chunk_lengths(steps, record["episode_len"])


def _compared(entry: Entry, record: Mapping[str, Any], spec: BranchSpec, trial: Rollout) -> BranchOutcome:
    """A branch's outcome. It has a score only if it passed through the states of its trial."""
    branch_id = entry.outcome.id
    if record["success"] is None or entry.rollout is None:
        return BranchOutcome(branch_id, None, record["error"])

    _, stored_states, stored_actions = entry.rollout
    states = view_array(stored_states)[: spec.step + 1]
    strayed_at = _first_difference(states, trial.states[: len(states)])
    if strayed_at is not None:
        return BranchOutcome(branch_id, None, strayed_at=strayed_at)
    if record["episode_len"] < spec.step and not record["success"]:
        return BranchOutcome(branch_id, None, _ENDED_EARLY)

    is_identical = record["trajectory_sha256"] == spec.origin.trajectory_sha256
    departs = not is_identical and _departs(view_array(stored_actions), trial.actions)
    return BranchOutcome(branch_id, record["success"], departs=departs, is_identical=is_identical)


def _first_difference(rows: np.ndarray, others: np.ndarray) -> int | None:
    """The first row in which two equally long arrays differ. A column that one lacks counts as NaN there."""
    width = max(rows.shape[1], others.shape[1])
    padded = np.full((2, len(rows), width), np.nan)
    padded[0, :, : rows.shape[1]] = rows
    padded[1, :, : others.shape[1]] = others
    is_equal = (padded[0] == padded[1]) | np.isnan(padded).all(axis=0)
    differing = np.flatnonzero(~is_equal.all(axis=1))
    if not len(differing):
        return None
    return int(differing[0])


def _departs(actions: np.ndarray, trial_actions: np.ndarray) -> bool:
    """Whether the first actions that differ do so clearly. Later ones would, whatever set them apart."""
    length = min(len(actions), len(trial_actions))
    first = _first_difference(actions[:length], trial_actions[:length])
    if first is None or actions.shape[1] != trial_actions.shape[1]:
        return True

    compared = slice(first, min(first + _COMPARED_STEPS, length))
    difference = np.abs(actions[compared] - trial_actions[compared])
    return bool((difference > _LEAST_DEPARTURE * action_spread(trial_actions)).any())


def action_spread(actions: np.ndarray) -> np.ndarray:
    """The standard deviation of each column of a trial's actions. One that never moves gets the others' mean, or 1."""
    if not len(actions):
        return np.ones(actions.shape[1])
    spread = actions.std(axis=0)
    moves = np.ptp(actions, axis=0) > 0
    if not moves.any():
        return np.ones_like(spread)
    return np.where(moves, spread, spread[moves].mean())


def has_branches(diagnosis_folder: Path) -> bool:
    """Whether a diagnosis has begun to play branches."""
    return has_store(diagnosis_folder / BRANCHES)


@contextmanager
def open_branches(diagnosis_folder: Path, run: RunStore | None = None) -> Iterator[BranchStore]:
    """Open the branches of a diagnosis. With the store of its `run`, they are opened for writing."""
    folder = diagnosis_folder / BRANCHES
    is_writer = run is not None
    if is_writer:
        folder.mkdir(parents=True, exist_ok=True)
    with open_database(folder, write=is_writer, create=is_writer) as database:
        yield BranchStore(folder, database, run)


def load_branch(diagnosis_folder: Path, branch_id: int) -> Rollout:
    """A branch that was kept, from the start of its trial. Raises `InputError` if there is none with this id."""
    folder = diagnosis_folder / BRANCHES
    with open_database(folder, write=False, create=False) as database:
        rollouts = list(RunStore(folder, database).rollouts(trial_id=branch_id))
    if not rollouts:
        raise InputError(f"The diagnosis has kept no branch {branch_id}.")
    return rollouts[0]
