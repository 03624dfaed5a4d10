"""What a run has found, in a few numbers."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from robotrial.core.divergence import Divergence
from robotrial.core.trial import ERROR
from robotrial.core.verification import RECORD_KEY
from robotrial.helpers.formats import strict
from robotrial.helpers.hashing import digest
from robotrial.results import videos
from robotrial.results.causes import failure_cause
from robotrial.results.causes import next_stage as next_stage
from robotrial.results.notes import Notes
from robotrial.results.skills import Skills, SkillTally
from robotrial.results.statistics import Mean, Rate, Tally
from robotrial.results.store import FORMAT_VERSION, WORKERS, Header, RunStore, open_store

REGRESSION_STATUS = 3
_REWARDS = ("env_return", "env_max_reward")


class Step(NamedTuple):
    name: str
    reached: Rate
    lost: int


@dataclass(frozen=True, repr=False)
class RunResult:
    folder: Path
    header: Header
    success: Rate
    """Over the scored trials."""
    n_scenes: int
    by_seed: dict[int, Rate]
    stages: dict[str, Rate]
    lost_before: dict[str, int]
    """How many trials failed with each stage, or `success`, as the next one after the furthest that they reached."""
    breakdown: dict[str, dict[str, Rate]]
    """The success rate for each object, layout, or whatever else the episodes are grouped by."""
    skills: Skills
    collisions: Rate
    mean_partial_progress: float | None
    errors: dict[str, int]
    """How many trials ended with each message, the commonest first."""
    steps: int
    """The control steps of all scored trials."""
    timing: dict[str, float]
    """The seconds spent on `startup`, `trials` and `videos`."""
    worker_seconds: dict[str, float]
    """Over all workers, those of `physics`, `rendering`, `policy`, `scoring`, `resets` and `waiting`."""
    notes: list[str]
    replay: Divergence | None = None
    stop_reason: str | None = None
    """Why the run stopped before its end, if it did."""
    verdict: str | None = None
    """From `run` and `resume` with a baseline: `b_better` if this run is better, `a_better` or `not_separated`."""
    verdict_withheld: bool = False
    """Whether the verdict is `not_separated` because the trials without a trustworthy score could change it."""
    n_restarted: int = 0
    """The ended trials that took more than one attempt."""
    restarts: dict[str, int] = field(default_factory=dict)
    """How many of their attempts were lost for each reason, the commonest first."""
    doubted_successes: int = 0
    doubted_failures: int = 0
    """These two count the scored trials that had a second chance, and may have ended otherwise without it."""
    failure_causes: dict[str, int] = field(default_factory=dict)
    """How many trials failed by each cause, the commonest first."""
    env_return: Mean | None = None
    env_max_reward: Mean | None = None
    """These two are `None` for a world without rewards."""
    solved_at_start: list[int] = field(default_factory=list)
    lost_at_start: list[int] = field(default_factory=list)
    """These two list the episodes whose outcome was settled before the policy acted."""

    def __repr__(self) -> str:
        return f"<RunResult {self.folder}: {self.success}>"

    @property
    def n_errors(self) -> int:
        return sum(self.errors.values())

    @property
    def n_unfinished(self) -> int:
        return self.header.num_trials - self.success.n - self.n_errors

    @property
    def n_in_doubt(self) -> int:
        return self.doubted_successes + self.doubted_failures

    @property
    def complete(self) -> bool:
        """Whether every trial was scored."""
        return self.success.n == self.header.num_trials

    @property
    def stopped_early(self) -> bool:
        """Whether `--stop-when-decided` has spared some trials."""
        return self.header.decided and self.n_unfinished > 0

    @property
    def exit_status(self) -> int:
        if self.header.args.get("fail_on_regression"):
            if self.verdict == "a_better":
                return REGRESSION_STATUS
            if self.verdict_withheld:
                return 1
        return 0 if self.complete or (self.stopped_early and not self.errors) else 1

    @property
    def bounds(self) -> tuple[float, float]:
        """The success rate if every trial without a trustworthy score had failed, and if each had succeeded."""
        total = self.header.num_trials
        sure_successes = self.success.count - self.doubted_successes
        sure_failures = self.success.n - self.success.count - self.doubted_failures
        return sure_successes / total, (total - sure_failures) / total

    @property
    def funnel(self) -> list[Step]:
        """The stages and then success, each with the trials that got no further than the one before."""
        rates = {**self.stages, "success": self.success}
        return [Step(name, rate, self.lost_before.get(name, 0)) for name, rate in rates.items()]

    @property
    def protocol_sha256(self) -> str:
        return digest(self.header.protocol)

    @property
    def elapsed_seconds(self) -> float:
        return sum(self.timing.values())

    @property
    def steps_per_second(self) -> float | None:
        """Scored steps, without the time for start-up and videos."""
        return self.steps / self.timing["trials"] if self.timing.get("trials") else None

    @property
    def videos(self) -> list[Path]:
        return sorted((self.folder / videos.FOLDER).glob("*.mp4"))

    def records(self) -> Iterator[dict[str, Any]]:
        """The entries of `eval_episodes.json`."""
        with open_store(self.folder) as store:
            yield from map(strict, read_records(store))

    def to_json(self) -> dict[str, Any]:
        """The content of `summary.json`."""
        header = self.header
        return {
            "format_version": FORMAT_VERSION,
            "name": header.name,
            "n_episodes": self.success.n,
            "n_success": self.success.count,
            "success_rate": self.success.rate,
            "ci95": self.success.ci95,
            "n_scenes": self.n_scenes,
            "n_trials": header.num_trials,
            "n_errors": self.n_errors,
            "n_unfinished": self.n_unfinished,
            "n_restarted": self.n_restarted,
            "n_in_doubt": self.n_in_doubt,
            "success_rate_bounds": self.bounds,
            "env_return": self.env_return and asdict(self.env_return),
            "env_max_reward": self.env_max_reward and asdict(self.env_max_reward),
            "failure_causes": self.failure_causes,
            "solved_at_start": self.solved_at_start,
            "lost_at_start": self.lost_at_start,
            "by_seed": {seed: asdict(rate) for seed, rate in self.by_seed.items()},
            "stages": {name: asdict(rate) for name, rate in self.stages.items()},
            "lost_before": {step.name: step.lost for step in self.funnel},
            "breakdown": {
                kind: {name: asdict(rate) for name, rate in rates.items()} for kind, rates in self.breakdown.items()
            },
            "collisions": asdict(self.collisions),
            "mean_partial_progress": self.mean_partial_progress,
            "replay": self.replay.to_json() if self.replay else None,
            "errors": self.errors,
            "restarts": self.restarts,
            "notes": self.notes,
            "stop_reason": self.stop_reason,
            "decision": header.decision,
            "scored_steps": self.steps,
            "steps_per_second": self.steps_per_second,
            "elapsed_seconds": self.elapsed_seconds,
            "timing": self.timing,
            "worker_seconds": self.worker_seconds,
            "protocol": header.protocol,
            "protocol_sha256": self.protocol_sha256,
            "config": header.args,
            "provenance": header.provenance,
            "policy_metadata": header.policy_metadata,
            "high_level_metadata": header.high_level_metadata,
            "machine": header.machine,
            "robotrial_version": header.robotrial_version,
            "created": header.created,
        }


def load(folder: str | Path) -> RunResult:
    """The result of a run, finished or not."""
    with open_store(Path(folder).expanduser()) as store:
        return summarize(store)


def read_records(store: RunStore) -> Iterator[dict[str, Any]]:
    saved, scored = store.header().args.get("save_lerobot"), count()
    for record in store.records():
        record["output_lerobot_episode_index"] = next(scored) if saved and record["status"] != ERROR else None
        record["failure_cause"] = failure_cause(record)
        record.setdefault("attempts", None)  # Version 1 of the store did not count them.
        record.pop(RECORD_KEY, None)  # It has a file of its own.
        video = videos.relative_path(record["episode_index"], record["policy_seed"])
        yield record | {"video_path": video if (store.folder / video).is_file() else None}


def _in_order(name: Any) -> tuple[int, str]:
    return (name, "") if isinstance(name, int) else (0, str(name))


def summarize(store: RunStore, stop_reason: str | None = None) -> RunResult:
    header, success, collisions = store.header(), Tally(), Tally()
    by_seed = {seed: Tally() for seed in sorted(header.args["policy_seed"])}
    stages: dict[str, Tally] = defaultdict(Tally)
    groups: dict[str, dict[Any, Tally]] = defaultdict(lambda: defaultdict(Tally))
    errors: Counter[str] = Counter()
    lost: Counter[str] = Counter()
    causes: Counter[str] = Counter()
    restarts: Counter[str] = Counter()
    doubted: Counter[bool] = Counter()
    rewards: dict[str, dict[int, list[float]]] = {key: defaultdict(list) for key in _REWARDS}
    remarks = Notes(header)
    progress = []
    steps = n_restarted = 0
    skills, divergence = SkillTally(), Divergence()
    for record in store.records():
        remarks.add(record)
        earlier_attempts = record.get("earlier_attempts", ())
        n_restarted += bool(earlier_attempts)
        restarts.update(attempt["reason"] for attempt in earlier_attempts)
        if record["status"] == ERROR:
            errors[record["error"]] += 1
            continue
        scene = record["episode_index"]
        success.add(scene, record["success"])
        by_seed[record["policy_seed"]].add(scene, record["success"])
        for name, reached in record["stages"].items():
            stages[name].add(scene, reached)
        cause = failure_cause(record)
        if cause is not None:
            causes[cause] += 1
            lost[next_stage(record["stages"])] += 1
        if record.get("in_doubt"):
            doubted[record["success"]] += 1
        for key in _REWARDS:
            if record.get(key) is not None and math.isfinite(record[key]):
                rewards[key][scene].append(record[key])
        for kind, name in record["groups"].items():
            groups[kind][name].add(scene, record["success"])
        skills.add(record)
        divergence.add(record)
        if "collision" in record:
            collisions.add(scene, record["collision"])
        if record.get("partial_progress") is not None:
            progress.append(record["partial_progress"])
        steps += record["episode_len"]

    notes = [*header.notes, *remarks.of_trials(), *remarks.of_measurement()]
    if doubted:
        notes.append(
            f"{doubted.total()} of the scores are in doubt. Those trials had a second chance, and their policy or "
            "world is not known to repeat, so the rate may be too high. The worst and best case allow for it."
        )
    if header.decided and success.rate().n + errors.total() < header.num_trials:
        notes.append("The run stopped as soon as it was decided. That tends to overstate its gap to the baseline.")
    elif 0 < success.rate().n < header.num_trials - errors.total():
        notes.append("The run is unfinished, and short trials finish first. Its rate is likely to be biased.")
    timing = store.timing()
    return RunResult(
        folder=store.folder,
        header=header,
        success=success.rate(),
        n_scenes=success.scenes,
        by_seed={seed: tally.rate() for seed, tally in by_seed.items()},
        stages={name: tally.rate() for name, tally in stages.items()},
        lost_before=dict(lost),
        breakdown={
            kind: {str(name): tallies[name].rate() for name in sorted(tallies, key=_in_order)}
            for kind, tallies in groups.items()
        },
        skills=skills.skills(),
        collisions=collisions.rate(),
        mean_partial_progress=fmean(progress) if progress else None,
        errors=dict(errors.most_common()),
        steps=steps,
        timing={name: spent for name, spent in timing.items() if not name.startswith(WORKERS)},
        worker_seconds={name.removeprefix(WORKERS): timing[name] for name in timing if name.startswith(WORKERS)},
        notes=notes,
        replay=divergence if divergence.n else None,
        stop_reason=stop_reason,
        n_restarted=n_restarted,
        restarts=dict(restarts.most_common()),
        doubted_successes=doubted[True],
        doubted_failures=doubted[False],
        failure_causes=dict(causes.most_common()),
        env_return=Mean.of(rewards["env_return"]) if rewards["env_return"] else None,
        env_max_reward=Mean.of(rewards["env_max_reward"]) if rewards["env_max_reward"] else None,
        solved_at_start=sorted(remarks.solved_at_start),
        lost_at_start=sorted(remarks.lost_at_start),
    )
