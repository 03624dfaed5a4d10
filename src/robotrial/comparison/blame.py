"""From the outcomes of the four arms to the blame for each failure."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from robotrial.results.causes import failure_cause
from robotrial.results.statistics import Rate, Tally
from robotrial.results.summary import RunResult
from robotrial.workflows.diagnose.arms import AS_IS, BOTH_ORACLES, HIGH_ORACLE, LOW_ORACLE, TITLES

MEANINGS = {
    "high": "The oracle's commands mend it, and the oracle's motion does not",
    "low": "The oracle's motion mends it, and the oracle's commands do not",
    "both": "Only both oracles mend it",
    "together": "Each level succeeds with the other's oracle",
    "scene": "The full oracle fails too",
}
ERROR = "error"
"""In place of a blame, when a trial that would decide it ended in an error, was not run, or is in doubt."""
_CULPRITS = {
    "high": "the high level",
    "low": "the low level",
    "both": "both levels, each of which fails on its own",
    "together": "the two levels together, each of which succeeds on its own",
    "scene": "the scene, where the full oracle fails too",
}


def blame(success: Mapping[str, bool | None]) -> str | None:
    """`success` has each arm's outcome, with `None` for no score. The result is `None` if there was no failure."""
    if success[AS_IS]:
        return None
    if success[AS_IS] is None or success[BOTH_ORACLES] is None:
        return ERROR
    if not success[BOTH_ORACLES]:
        return "scene"
    if success[HIGH_ORACLE] is None or success[LOW_ORACLE] is None:
        return ERROR
    if success[HIGH_ORACLE]:
        return "together" if success[LOW_ORACLE] else "high"
    return "low" if success[LOW_ORACLE] else "both"


class Attempt(NamedTuple):
    """One trial in one arm."""

    success: bool | None
    outcome: str
    """`success`, the cause of the failure, `error` or `unfinished`."""
    error: str | None = None
    in_doubt: bool = False

    @property
    def trusted_success(self) -> bool | None:
        return None if self.in_doubt else self.success


class Case(NamedTuple):
    episode_index: int
    policy_seed: int
    prompt: str
    blame: str | None
    arms: dict[str, Attempt]


@dataclass(frozen=True, repr=False)
class Diagnosis:
    folder: Path
    runs: dict[str, RunResult]
    """By arm. Arms that are equal share one run."""
    notes: list[str]

    def __repr__(self) -> str:
        return f"<Diagnosis {self.folder}: {self.verdict}>"

    @cached_property
    def same_as(self) -> dict[str, str]:
        """For each arm that was not run, the arm that stands for it."""
        owners: dict[Path, str] = {}
        for arm in (AS_IS, BOTH_ORACLES, HIGH_ORACLE, LOW_ORACLE):
            owners.setdefault(self.runs[arm].folder, arm)
        return {arm: owners[run.folder] for arm, run in self.runs.items() if owners[run.folder] != arm}

    @cached_property
    def trials(self) -> list[Case]:
        """Ordered by episode and seed."""
        attempts, prompts = dict[tuple[str, int, int], Attempt](), dict[int, str]()
        for arm in self.runs.keys() - self.same_as:
            for record in self.runs[arm].records():
                outcome = failure_cause(record) or ("success" if record["success"] else ERROR)
                index, seed = record["episode_index"], record["policy_seed"]
                in_doubt = record.get("in_doubt", False)
                attempts[arm, index, seed] = Attempt(record["success"], outcome, record["error"], in_doubt)
                prompts[index] = record.get("prompt") or prompts.get(index, "")
        header, missing, cases = self.runs[AS_IS].header, Attempt(None, "unfinished"), []
        for index in header.episode_indices:
            for seed in sorted(header.args["policy_seed"]):
                arms = {arm: attempts.get((self.same_as.get(arm, arm), index, seed), missing) for arm in TITLES}
                culprit = blame({arm: attempt.trusted_success for arm, attempt in arms.items()})
                cases.append(Case(index, seed, prompts.get(index, ""), culprit, arms))
        return cases

    @cached_property
    def counts(self) -> Counter[str | None]:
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
        found = sorted((name for name in MEANINGS if self.counts[name]), key=lambda name: -self.counts[name])
        if not found:
            return "No failure could be blamed." if self.counts[ERROR] else "No trial failed, so nothing is to blame."
        total = self.shares[found[0]].n
        *parts, last = [f"{self.counts[name]:,} on {_CULPRITS[name]}" for name in found]
        joint = ";" if any("," in _CULPRITS[name] for name in found[:-1]) else "," * (len(parts) > 1)
        listed = f"{joint} ".join([*parts, f"and {last}" if parts else last])
        verb = "falls" if self.counts[found[0]] == 1 else "fall"
        return f"Of {total:,} failure{'s' * (total > 1)}, {listed.replace(' on ', f' {verb} on ', 1)}."

    @property
    def warnings(self) -> list[str]:
        """The notes, after what is to be said about trials without a score."""
        errors = [
            f"{TITLES[arm]}: {run.n_errors:,} ended in an error, most often: {next(iter(run.errors))}"
            for arm, run in self.runs.items()
            if run.errors and arm not in self.same_as
        ]
        doubts = [
            f"{TITLES[arm]}: {run.n_in_doubt:,} of the scores are in doubt after a restart."
            for arm, run in self.runs.items()
            if run.n_in_doubt and arm not in self.same_as
        ]
        unblamed = (
            f"{self.counts[ERROR]:,} of the trials have no blame, as an arm has no trustworthy score for them. "
            "They are in no share. --retry-errors runs those again that ended in an error."
        )
        return [unblamed] * bool(self.counts[ERROR]) + errors + doubts + self.notes

    @property
    def exit_status(self) -> int:
        return int(not all(run.complete for run in self.runs.values()))

    def to_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "n_trials": len(self.trials),
            "n_success": self.counts[None],
            "n_errors": self.counts[ERROR],
            "shares": {name: asdict(rate) for name, rate in self.shares.items()},
            "arms": {
                arm: {"same_as": self.same_as.get(arm), "success": asdict(run.success), "n_errors": run.n_errors}
                for arm, run in self.runs.items()
            },
            "notes": self.warnings,
            "protocol_sha256": self.runs[AS_IS].protocol_sha256,
            "trials": [
                case._asdict() | {"arms": {arm: attempt._asdict() for arm, attempt in case.arms.items()}}
                for case in self.trials
            ],
        }
