"""How long a tool takes for a workload, with start-up and without, and how that compares with today's robotrial."""

import json
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from launching import python, run_arguments
from workload import Workload

_SECONDS_PER_HOUR = 3600
_WARM_UP_EPISODE_S = 0.2


@dataclass(frozen=True)
class Timing:
    """How long one tool took for its episodes."""

    episodes: int
    steps: int
    """The control steps of all episodes together."""
    running_s: float
    """The time without start-up."""
    total_s: float
    """From the command to its end."""
    head_start: float = 0.0
    """The share of the work that was done during start-up, and so does not count for `running_s`."""
    worker_seconds: Mapping[str, float] = field(default_factory=dict)
    """For robotrial: the time of all workers, by activity."""

    def rate(self) -> float:
        """Return the episodes per hour without start-up."""
        return _SECONDS_PER_HOUR * self.episodes * (1 - self.head_start) / self.running_s

    def rate_with_start(self, episodes: int) -> float:
        """Return the episodes per hour for a run of this size, in which further episodes go at the measured rate."""
        further_s = _SECONDS_PER_HOUR * (episodes - self.episodes) / self.rate()
        return _SECONDS_PER_HOUR * episodes / (self.total_s + further_s)


def check_steps(workload: Workload, episodes: int, steps: int) -> None:
    """Raise a `RuntimeError` unless these are the steps of so many whole episodes."""
    expected = episodes * workload.steps
    if steps != expected:
        raise RuntimeError(f"{episodes} episodes should have {expected} steps, and {steps} were played.")


def time_run(
    folder: Path, workload: Workload, episodes: int, environment: Mapping[str, str] | None = None, **options: Any
) -> Timing:
    """Time one `robotrial run`. Without start-up, it lasts from the first step to the end of the last trial.

    Args:
        folder: An empty folder for the run's files, as in `run_arguments`.
        workload: The task and its policy.
        episodes: How many episodes to play.
        environment: Further variables for the command, such as those that select the release.
        **options: Further arguments of `run_arguments`.
    """
    arguments = run_arguments(folder, workload, num_episodes=episodes, **options)
    start = time.monotonic()
    with python(*arguments, environment=environment) as run:
        run.wait()
    total_s = time.monotonic() - start

    summary = json.loads((folder / "run/summary.json").read_text())
    steps = summary["scored_steps"]
    check_steps(workload, episodes, steps)
    return Timing(episodes, steps, summary["timing"]["trials"], total_s, worker_seconds=summary["worker_seconds"])


def warm_caches(workload: Workload, environment: Mapping[str, str] | None = None, **options: Any) -> None:
    """Play the start of one episode of each task, so that the run that is timed next compiles nothing."""
    short = {"num_episodes": workload.num_tasks, "episode_length_s": _WARM_UP_EPISODE_S, "videos": "none"}
    with tempfile.TemporaryDirectory() as folder:
        arguments = run_arguments(Path(folder), workload, **(options | short))
        with python(*arguments, environment=environment) as run:
            run.wait()


def shares_of(seconds: Mapping[str, float]) -> str:
    """Return each activity with its share of the time."""
    total_s = sum(seconds.values())
    return ", ".join(f"{activity} {spent_s / total_s:.0%}" for activity, spent_s in sorted(seconds.items()))


def print_rates(label: str, timing: Timing, ours: Timing) -> None:
    """Print a tool's rates at the size of today's run, `ours`, and how they compare with that run's."""
    seconds = f"{timing.running_s:.1f} s, {timing.total_s:.1f} s with start-up"
    speed = timing.steps * (1 - timing.head_start) / timing.running_s
    print(f"{label}: {timing.episodes} episodes in {seconds}")

    rate = timing.rate()
    rate_with_start = timing.rate_with_start(ours.episodes)
    rates = f"  {speed:,.0f} steps/s, or {rate:,.0f} episodes an hour, {rate_with_start:,.0f} with start-up"
    if timing.episodes != ours.episodes:
        rates += f" (scaled to {ours.episodes} episodes)"
    print(rates, flush=True)

    if timing.worker_seconds:
        print(f"  Workers' time: {shares_of(timing.worker_seconds)}", flush=True)
    if timing is not ours:
        ratio = ours.rate() / rate
        ratio_with_start = ours.rate_with_start(ours.episodes) / rate_with_start
        print(f"  robotrial runs {ratio:.2f} times as many, {ratio_with_start:.2f} times with start-up", flush=True)
