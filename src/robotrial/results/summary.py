"""What a run has found, in a few numbers."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from robotrial.core.divergence import Divergence
from robotrial.core.protocol import task_protocols
from robotrial.core.trial import ERROR, file_stem
from robotrial.core.verification import RECORD_KEY
from robotrial.datasets import layout
from robotrial.helpers.formats import strict
from robotrial.helpers.hashing import digest
from robotrial.results import videos
from robotrial.results.benchmarks import describe_average, describe_benchmark
from robotrial.results.causes import failure_cause
from robotrial.results.causes import next_stage as next_stage
from robotrial.results.derived_keys import failure_flags, oracle_backstop
from robotrial.results.figure_files import input_plots_by_trial
from robotrial.results.run_tally import RunTally
from robotrial.results.skills import Skills
from robotrial.results.statistics import Mean, Rate
from robotrial.results.store import FORMAT_VERSION, WORKERS, Header, RunStore, open_store
from robotrial.results.variations import describe_variation

REGRESSION_STATUS = 3
"""The exit status of a run that is significantly worse than its baseline, under `--fail-on-regression`."""
ACTIVITIES = ("physics", "rendering", "policy", "scoring", "resets", "waiting")
"""What a worker's time is booked to."""


class Step(NamedTuple):
    """One step of a run's funnel: a stage, how often it was reached, and how many trials were lost before it."""

    name: str
    reached: Rate
    lost: int


@dataclass(frozen=True, repr=False)
class RunResult:
    """The result of a run: its rates with their intervals, its errors, its timing and its notes."""

    folder: Path
    header: Header
    success: Rate
    """The success rate of the scored trials. That of a benchmark or a mix is averaged as its protocol says."""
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
    """Over all workers, those of each of the `ACTIVITIES`."""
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
    averaged_bounds: tuple[float, float] | None = None
    """The `bounds` of a run of several tasks."""
    n_left_out: int = 0
    """The trials whose variation has made the scene no fair test. They are no errors, and in no rate or bound."""

    def __repr__(self) -> str:
        return f"<RunResult {self.folder}: {self.success}>"

    @property
    def n_errors(self) -> int:
        """The number of trials that ended in an error."""
        return sum(self.errors.values())

    @property
    def n_fair(self) -> int:
        """The number of listed trials that are not left out."""
        return self.header.num_trials - self.n_left_out

    @property
    def n_unfinished(self) -> int:
        """The number of listed trials that have not ended."""
        return self.n_fair - self.success.n - self.n_errors

    @property
    def n_in_doubt(self) -> int:
        """The number of scored trials whose second chance may have changed their score."""
        return self.doubted_successes + self.doubted_failures

    @property
    def complete(self) -> bool:
        """Whether every trial was scored that is not left out. A run without any score is not complete."""
        return self.success.n == self.n_fair > 0

    @property
    def stopped_early(self) -> bool:
        """Whether `--stop-when-decided` has spared some trials."""
        return self.header.decided and self.n_unfinished > 0

    @property
    def exit_status(self) -> int:
        """The status with which `robotrial run` exits: 0, 1 if a score is lacking, or 3 for a regression."""
        if self.header.args.get("fail_on_regression"):
            if self.verdict == "a_better":
                return REGRESSION_STATUS
            if self.verdict_withheld:
                return 1
        is_decided_without_errors = self.stopped_early and not self.errors
        return 0 if self.complete or is_decided_without_errors else 1

    @property
    def why_unscored(self) -> str:
        """For a run without any score: its commonest error, or that all of its scenes were left out."""
        return next(iter(self.errors), "The variation has made no fair test of any scene. Lower its level.")

    @property
    def bounds(self) -> tuple[float, float]:
        """The success rate if every trial without a trustworthy score had failed, and if each had succeeded."""
        if self.averaged_bounds is not None:
            return self.averaged_bounds
        total = max(1, self.n_fair)
        sure_successes = self.success.count - self.doubted_successes
        sure_failures = self.success.n - self.success.count - self.doubted_failures
        return sure_successes / total, (total - sure_failures) / total

    @property
    def funnel(self) -> list[Step]:
        """The stages and then success, each with the trials that got no further than the one before."""
        rates = {**self.stages, "success": self.success}
        return [Step(name, rate, self.lost_before.get(name, 0)) for name, rate in rates.items()]

    @property
    def benchmark(self) -> str | None:
        """The run's benchmark with its variant, its version and any changes to it, in words."""
        return describe_benchmark(self.header.protocol)

    @property
    def variation(self) -> str | None:
        """The axes and levels of the run's `--vary`, in words."""
        return describe_variation(self.header.protocol)

    @property
    def average(self) -> str | None:
        """How the success rate of a run of several tasks is averaged, in words."""
        return describe_average(self.header.protocol)

    @property
    def protocol_sha256(self) -> str:
        """The hash of the run's protocol."""
        return digest(self.header.protocol)

    @property
    def elapsed_seconds(self) -> float:
        """The wall time of the run and its resumes."""
        return sum(self.timing.values())

    @property
    def steps_per_second(self) -> float | None:
        """The scored steps in a second, without the time for start-up and videos."""
        seconds = self.timing.get("trials")
        if not seconds:
            return None
        return self.steps / seconds

    @property
    def videos(self) -> list[Path]:
        """The paths of the videos that have been drawn."""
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
            "benchmark": header.protocol.get("benchmark"),
            "variation": self.variation,
            "n_episodes": self.success.n,
            "n_success": self.success.count,
            "success_rate": self.success.rate,
            "ci95": self.success.ci95,
            "n_scenes": self.n_scenes,
            "n_trials": header.num_trials,
            "n_errors": self.n_errors,
            "n_left_out": self.n_left_out,
            "n_unfinished": self.n_unfinished,
            "n_restarted": self.n_restarted,
            "n_in_doubt": self.n_in_doubt,
            "success_rate_bounds": self.bounds,
            "env_return": _as_dict(self.env_return),
            "env_max_reward": _as_dict(self.env_max_reward),
            "failure_causes": self.failure_causes,
            "solved_at_start": self.solved_at_start,
            "lost_at_start": self.lost_at_start,
            "by_seed": _as_dicts(self.by_seed),
            "stages": _as_dicts(self.stages),
            "lost_before": {step.name: step.lost for step in self.funnel},
            "breakdown": {kind: _as_dicts(rates) for kind, rates in self.breakdown.items()},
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
    """The stored records, with the keys that are derived when they are read: the entries of `eval_episodes.json`."""
    header = store.header()
    has_dataset = header.args.get("save_lerobot")
    ends_at_goal = all(task["scoring"]["episode_end"] == "goal" for task in task_protocols(header.protocol))
    input_plots = input_plots_by_trial(store.folder)
    dataset_indices = count()
    for record in store.records():
        record["output_lerobot_dataset_dir"] = None
        record["output_lerobot_episode_index"] = None
        if has_dataset and record["status"] != ERROR:
            record["output_lerobot_dataset_dir"] = layout.IN_RUN
            record["output_lerobot_episode_index"] = next(dataset_indices)
        record["failure_cause"] = failure_cause(record)
        record.setdefault("attempts", None)  # Version 1 of the store did not count them.
        record.pop(RECORD_KEY, None)  # It has a file of its own.

        video = videos.relative_path(record["episode_index"], record["policy_seed"])
        record["video_path"] = video if (store.folder / video).is_file() else None
        record |= input_plots.get(file_stem(record["episode_index"], record["policy_seed"]), {})

        # A world of the user's own may have reported these itself.
        for key, value in (failure_flags(record) | oracle_backstop(record, ends_at_goal)).items():
            record.setdefault(key, value)
        yield record


def summarize(store: RunStore, stop_reason: str | None = None) -> RunResult:
    """The result of the trials that a store holds. `stop_reason` says why the run stopped before its end."""
    header = store.header()
    tally = RunTally(header)
    for record in store.records():
        tally.add(record)

    timing = store.timing()
    return RunResult(
        folder=store.folder,
        header=header,
        success=tally.success.rate(),
        n_scenes=tally.success.scenes,
        by_seed={seed: of_seed.rate() for seed, of_seed in tally.by_seed.items()},
        stages=tally.stages(),
        lost_before=dict(tally.lost_before),
        breakdown=tally.breakdown(),
        skills=tally.skills.skills(),
        collisions=tally.collisions.rate(),
        mean_partial_progress=fmean(tally.partial_progress) if tally.partial_progress else None,
        errors=dict(tally.errors.most_common()),
        steps=tally.steps,
        timing={name: spent for name, spent in timing.items() if not name.startswith(WORKERS)},
        worker_seconds={activity: timing.get(WORKERS + activity, 0.0) for activity in ACTIVITIES},
        notes=tally.notes(),
        replay=tally.divergence if tally.divergence.n else None,
        stop_reason=stop_reason,
        n_restarted=tally.n_restarted,
        restarts=dict(tally.restarts.most_common()),
        doubted_successes=tally.doubted[True],
        doubted_failures=tally.doubted[False],
        failure_causes=dict(tally.causes.most_common()),
        env_return=tally.mean_reward("env_return"),
        env_max_reward=tally.mean_reward("env_max_reward"),
        solved_at_start=sorted(tally.remarks.solved_at_start),
        lost_at_start=sorted(tally.remarks.lost_at_start),
        averaged_bounds=tally.averaged_bounds(),
        n_left_out=tally.n_left_out,
    )


def _as_dict(mean: Mean | None) -> dict[str, Any] | None:
    if mean is None:
        return None
    return asdict(mean)


def _as_dicts(rates: Mapping[Any, Rate]) -> dict[Any, dict[str, Any]]:
    return {name: asdict(rate) for name, rate in rates.items()}
