"""Plays a benchmark with robotrial and in its own loop, and exits with status 1 unless every episode is the same.

python -m examples.benchmarks.check fetch[@VARIANT] [--episodes-per-task 20]
"""

import argparse
import json
import math
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

import robotrial
from examples.benchmarks.episode import Choice, Outcome

_MODULES = {
    "adroit": "adroit",
    "aloha": "aloha",
    "fetch": "fetch",
    "maniskill": "maniskill",
    "mt10": "meta_world",
    "mt50": "meta_world",
}
"""By benchmark: the module with its script `act` and its loop `play`."""


class Scripted(robotrial.BasePolicy):
    """The script of a benchmark, which tells the tasks apart by their prompts.

    robotrial serve examples.benchmarks.check:Scripted --policy-args '{"benchmark": "fetch"}'
    """

    reproducible = True

    def __init__(self, benchmark: str) -> None:
        self._benchmark = benchmark
        self._act: Callable[[str, Any, int], np.ndarray] = _module(benchmark).act

    @property
    def metadata(self) -> dict[str, Any]:
        """A name for the script, and a request for no images."""
        return {"checkpoint": f"script for {self._benchmark}", "obs_mode": "state"}

    def infer(self, obs: dict[str, Any]) -> dict[str, Any]:
        """Return one action for each environment."""
        rows = enumerate(zip(obs["prompt"], obs["__step__"].tolist(), strict=True))
        actions = [self._act(prompt, _row(obs["observation"], row), step) for row, (prompt, step) in rows]
        return {"actions": np.stack(actions)}


def _module(benchmark: str) -> ModuleType:
    return import_module(f"examples.benchmarks.{_MODULES[benchmark]}")


def _row(batch: Any, row: int) -> Any:
    if isinstance(batch, dict):
        return {key: values[row] for key, values in batch.items()}
    return batch[row]


def evaluate(task: str, benchmark: str, episodes: int | None) -> tuple[str, dict[str, list[Outcome]]]:
    """Run the script over a WebSocket. Return the variant, and the outcomes of each task in their order."""
    with robotrial.PolicyServer(Scripted(benchmark), port=0) as server, tempfile.TemporaryDirectory() as folder:
        robotrial.run(
            task=task,
            episodes_per_task=episodes,
            policy=server.url,
            num_workers=1,
            videos="none",
            save_lerobot=False,
            output_dir=folder,
        )
        records = json.loads(Path(folder, "eval_episodes.json").read_text())
        summary = json.loads(Path(folder, "summary.json").read_text())

    outcomes = defaultdict(list)
    for record in records:
        outcome = Outcome(record["success"], record.get("episode_len"), record.get("env_return"))
        outcomes[record["groups"]["task"]].append(outcome)
    return summary["protocol"]["benchmark"]["variant"], outcomes


def is_same(ours: Outcome, theirs: Outcome) -> bool:
    """Whether two episodes ended in the same way and step, with returns that differ only by the order of the sum."""
    if (ours.success, ours.steps) != (theirs.success, theirs.steps):
        return False
    return math.isclose(ours.env_return, theirs.env_return, rel_tol=1e-9, abs_tol=1e-9)


def main() -> int:
    """Print a row for each task, and one for all. Return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", help="NAME[@VARIANT], where NAME is one of " + ", ".join(_MODULES))
    parser.add_argument("--episodes-per-task", type=int)
    arguments = parser.parse_args()
    benchmark = arguments.task.partition("@")[0]
    if benchmark not in _MODULES:
        parser.error(f"Choose one of {', '.join(_MODULES)}.")

    variant, outcomes = evaluate(arguments.task, benchmark, arguments.episodes_per_task)
    print(f"{'task':<30}episodes  successes  own loop  equal")
    totals = np.zeros(4, dtype=int)
    for task, ours in outcomes.items():
        theirs = _module(benchmark).play(Choice(benchmark, variant, task), len(ours))
        successes = [sum(bool(outcome.success) for outcome in side) for side in (ours, theirs)]
        counts = np.array([len(ours), *successes, sum(map(is_same, ours, theirs))])
        _print_row(task, counts)
        totals += counts

    _print_row("all", totals)
    episodes, _, _, equal = totals
    return 0 if equal == episodes else 1


def _print_row(name: str, counts: np.ndarray) -> None:
    episodes, successes, own_successes, equal = counts
    print(f"{name:<30}{episodes:>8}{successes:>11}{own_successes:>10}{equal:>7}", flush=True)


if __name__ == "__main__":
    sys.exit(main())
