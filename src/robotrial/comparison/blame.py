"""A diagnosis: when each failure was lost, and for a two-level policy, which level is to blame by the four arms."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from robotrial.comparison.arms import AS_IS, BOTH_ORACLES, HIGH_ORACLE, LOW_ORACLE, TITLES
from robotrial.comparison.moments.model import UNPLAYABLE, Moment, Moments
from robotrial.results.causes import LEFT_OUT, outcome_of
from robotrial.results.statistics import Rate, Tally
from robotrial.results.summary import RunResult

MEANINGS = {
    "high": "The oracle's commands mend it, and the oracle's motion does not",
    "low": "The oracle's motion mends it, and the oracle's commands do not",
    "both": "Only both oracles mend it",
    "together": "Each level succeeds with the other's oracle",
    "scene": "The full oracle fails too",
}
"""What each blame says about a failure."""
ERROR = "error"
"""Stands in place of a blame, when a trial that would decide it ended in an error, was not run, or is in doubt."""
POLICY = "policy"
"""Stands in place of a blame for the failures of a flat policy, which has no levels to tell apart."""

_CULPRITS = {
    "high": "the high level",
    "low": "the low level",
    "both": "both levels, each of which fails on its own",
    "together": "the two levels together, each of which succeeds on its own",
    "scene": "the scene, where the full oracle fails too",
}


def blame(success: Mapping[str, bool | None]) -> str | None:
    """Decide what is to blame for one trial.

    Args:
        success: The trial's outcome by arm, with `None` for no score. A flat policy has only the arm as is.

    Returns:
        A key of `MEANINGS`, or `POLICY` or `ERROR`, or `None` if the policy succeeded.
    """
    if success[AS_IS]:
        return None
    if BOTH_ORACLES not in success:
        return ERROR if success[AS_IS] is None else POLICY
    if success[AS_IS] is None or success[BOTH_ORACLES] is None:
        return ERROR
    if not success[BOTH_ORACLES]:
        return "scene"
    if success[HIGH_ORACLE] is None or success[LOW_ORACLE] is None:
        return ERROR
    if success[HIGH_ORACLE] and success[LOW_ORACLE]:
        return "together"
    if success[HIGH_ORACLE]:
        return "high"
    if success[LOW_ORACLE]:
        return "low"
    return "both"


class Attempt(NamedTuple):
    """The outcome of one trial in one arm."""

    success: bool | None
    outcome: str
    """`success`, the cause of the failure, `error` or `unfinished`."""
    error: str | None = None
    in_doubt: bool = False

    @property
    def trusted_success(self) -> bool | None:
        """The trial's success, or `None` if it has no score or one that is in doubt."""
        if self.in_doubt:
            return None
        return self.success


_UNFINISHED = Attempt(None, "unfinished")


class Case(NamedTuple):
    """One trial, with its outcome in every arm and the blame that follows from them."""

    episode_index: int
    policy_seed: int
    prompt: str
    blame: str | None
    arms: dict[str, Attempt]
    moment: Moment | None = None
    """When it was lost, if it is a failure."""

    @property
    def lost_between(self) -> tuple[int, int] | None:
        """The step after which it could still be won, and the one after which hardly. `None` without a moment."""
        return self.moment.lost_between if self.moment else None


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """The result of `robotrial.diagnose`: the moment of each failure, and for a two-level policy its blame."""

    folder: Path
    runs: dict[str, RunResult]
    """The run of each arm. Arms that are equal share one run. A flat policy has only the arm as is."""
    notes: list[str]
    moments: Moments = field(default_factory=Moments)

    def __repr__(self) -> str:
        return f"<Diagnosis {self.folder}: {self.verdict}>"

    @property
    def has_levels(self) -> bool:
        """Whether the policy has two levels, and so four arms."""
        return BOTH_ORACLES in self.runs

    @cached_property
    def same_as(self) -> dict[str, str]:
        """For each arm that was not run, the arm that stands for it."""
        owners: dict[Path, str] = {}
        for arm in (AS_IS, BOTH_ORACLES, HIGH_ORACLE, LOW_ORACLE):
            if arm in self.runs:
                owners.setdefault(self.runs[arm].folder, arm)
        return {arm: owners[run.folder] for arm, run in self.runs.items() if owners[run.folder] != arm}

    @cached_property
    def trials(self) -> list[Case]:
        """All listed trials that no arm has left out, ordered by episode and seed."""
        attempts: dict[tuple[str, int, int], Attempt] = {}
        prompts: dict[int, str] = {}
        for arm, run in self._distinct_runs().items():
            for record in run.records():
                index = record["episode_index"]
                attempts[arm, index, record["policy_seed"]] = _attempt_of(record)
                if record.get("prompt"):
                    prompts[index] = record["prompt"]

        header = self.runs[AS_IS].header
        owners = {arm: self.same_as.get(arm, arm) for arm in TITLES if arm in self.runs}
        cases = []
        for index in header.episode_indices:
            for seed in sorted(header.args["policy_seed"]):
                arms = {arm: attempts.get((owner, index, seed), _UNFINISHED) for arm, owner in owners.items()}
                if any(attempt.outcome == LEFT_OUT for attempt in arms.values()):
                    continue
                culprit = blame({arm: attempt.trusted_success for arm, attempt in arms.items()})
                moment = self.moments.by_trial.get((index, seed))
                cases.append(Case(index, seed, prompts.get(index, ""), culprit, arms, moment))
        return cases

    @cached_property
    def counts(self) -> Counter[str | None]:
        """The number of trials with each blame. `None` counts the successes."""
        return Counter(case.blame for case in self.trials)

    @cached_property
    def shares(self) -> dict[str, Rate]:
        """Each culprit's share of the failures that have a blame."""
        tallies = {name: Tally() for name in MEANINGS}
        for case in self.trials:
            if case.blame in MEANINGS:
                for name, tally in tallies.items():
                    tally.add(case.episode_index, case.blame == name)
        return {name: tally.rate() for name, tally in tallies.items()}

    @property
    def verdict(self) -> str:
        """How many failures fall on each culprit, the most frequent first. For a flat policy, when they are decided."""
        if not self.has_levels:
            return self.moments.sentence

        culprits = [name for name in MEANINGS if self.counts[name]]
        if not culprits and self.counts[ERROR]:
            return "No failure could be blamed."
        if not culprits:
            return "No trial failed, so nothing is to blame."

        first, *others = sorted(culprits, key=lambda name: -self.counts[name])
        verb = "falls" if self.counts[first] == 1 else "fall"
        clauses = [f"{self.counts[first]:,} {verb} on {_CULPRITS[first]}"]
        clauses += [f"{self.counts[name]:,} on {_CULPRITS[name]}" for name in others]
        has_inner_commas = any("," in _CULPRITS[name] for name in [first, *others][:-1])

        total = self.shares[first].n
        noun = "failures" if total > 1 else "failure"
        return f"Of {total:,} {noun}, {_join_clauses(clauses, has_inner_commas)}."

    @property
    def warnings(self) -> list[str]:
        """What a reader must know: first about the trials without a trustworthy score, then the notes."""
        warnings = []
        if self.counts[ERROR] and not self.has_levels:
            warnings.append(f"{self.counts[ERROR]:,} of the trials have no trustworthy score, and are not searched.")
        elif self.counts[ERROR]:
            warnings.append(
                f"{self.counts[ERROR]:,} of the trials have no blame, as an arm has no trustworthy score for them. "
                "They are in no share. --retry-errors runs those again that ended in an error."
            )
        n_later = sum(case.arms[AS_IS].trusted_success is False and case.moment is None for case in self.trials)
        if n_later and self.moments.by_trial:
            warnings.append(f"{n_later:,} of the failures came after the search. robotrial diagnose takes them in.")
        n_left_out = self.runs[AS_IS].header.num_trials - len(self.trials)
        if n_left_out:
            warnings.append(f"{n_left_out:,} of the trials are left out, as the variation has made them no fair test.")
        for arm, run in self._distinct_runs().items():
            if run.errors:
                commonest = next(iter(run.errors))
                warnings.append(f"{TITLES[arm]}: {run.n_errors:,} ended in an error, most often: {commonest}")
        for arm, run in self._distinct_runs().items():
            if run.n_in_doubt:
                warnings.append(f"{TITLES[arm]}: {run.n_in_doubt:,} of the scores are in doubt after a restart.")
        return warnings + self.notes + self.moments.notes

    @property
    def exit_status(self) -> int:
        """The exit status of `robotrial diagnose`: 1 if an arm lacks a score or errors ended a search, else 0."""
        if all(run.complete for run in self.runs.values()) and not self.moments.counts[UNPLAYABLE]:
            return 0
        return 1

    def to_json(self) -> dict[str, Any]:
        """The findings, as `diagnosis.json` holds them."""
        arms = {
            arm: {"same_as": self.same_as.get(arm), "success": asdict(run.success), "n_errors": run.n_errors}
            for arm, run in self.runs.items()
        }
        return {
            "verdict": self.verdict,
            "n_trials": len(self.trials),
            "n_success": self.counts[None],
            "n_errors": self.counts[ERROR],
            "shares": {name: asdict(rate) for name, rate in self.shares.items()},
            "arms": arms,
            "moments": self.moments.to_json(),
            "notes": self.warnings,
            "protocol_sha256": self.runs[AS_IS].protocol_sha256,
            "trials": [_case_entry(case) for case in self.trials],
        }

    def _distinct_runs(self) -> dict[str, RunResult]:
        """The runs of the arms that have their own."""
        return {arm: run for arm, run in self.runs.items() if arm not in self.same_as}


def _attempt_of(record: Mapping[str, Any]) -> Attempt:
    return Attempt(record["success"], outcome_of(record), record["error"], record.get("in_doubt", False))


def _case_entry(case: Case) -> dict[str, Any]:
    entry = case._asdict()
    entry["arms"] = {arm: attempt._asdict() for arm, attempt in case.arms.items()}
    entry["lost_between"] = case.lost_between
    entry["moment"] = case.moment and case.moment.to_json()
    return entry


def _join_clauses(clauses: Sequence[str], has_inner_commas: bool) -> str:
    """`a and b` or `a, b, and c`. Semicolons separate clauses that have commas of their own."""
    *leading, last = clauses
    if not leading:
        return last
    if has_inner_commas:
        separator = "; "
    elif len(leading) > 1:
        separator = ", "
    else:
        separator = " "
    return separator.join([*leading, f"and {last}"])
