"""Evaluates Meta-World's experts over a WebSocket, and compares every trial with a plain loop.

"$(./dev env metaworld)/bin/python" -m examples.metaworld.check
"""

import argparse
import json
import sys
import tempfile
import warnings
from pathlib import Path

import robotrial
from examples.metaworld.experts import Expert
from examples.metaworld.plain_loop import Outcome, play

TASKS = [
    "reach-v3",
    "push-v3",
    "pick-place-v3",
    "door-open-v3",
    "drawer-close-v3",
    "button-press-topdown-v3",
    "window-open-v3",
    "handle-press-v3",
    "plate-slide-v3",
    "peg-insert-side-v3",
]


def evaluate(env_name: str, episodes: int) -> list[Outcome]:
    """Serve a task's expert, run it with robotrial, and return each trial's outcome."""
    with robotrial.PolicyServer(Expert(env_name), port=0) as server, tempfile.TemporaryDirectory() as folder:
        robotrial.run(
            task="metaworld:Meta-World/goal_observable",
            task_args={"env_name": env_name, "seed": None},
            num_episodes=episodes,
            policy=server.url,
            num_workers=1,
            videos="none",
            save_lerobot=False,
            output_dir=folder,
        )
        records = json.loads(Path(folder, "eval_episodes.json").read_text())
    return [Outcome(record["success"], record.get("episode_len"), record["trajectory_sha256"]) for record in records]


def check_task(env_name: str, episodes: int) -> bool:
    """Print a task's row of the table. Return whether all trials equal the plain loop's, and differ from each other."""
    ours = evaluate(env_name, episodes)
    plain = [play(env_name, seed) for seed in range(episodes)]

    equal = sum(our_trial == plain_trial for our_trial, plain_trial in zip(ours, plain, strict=True))
    distinct = len({trial.trajectory_sha256 for trial in ours})
    successes = sum(bool(trial.success) for trial in ours)
    plain_successes = sum(trial.success for trial in plain)
    steps = sum(trial.steps for trial in plain)

    counts = f"{episodes:>8}{distinct:>10}{successes:>11}{plain_successes:>12}{equal:>7}{steps:>7}"
    print(f"{env_name:<26}{counts}", flush=True)
    return equal == episodes and distinct == episodes


def main() -> int:
    """Check each task that the command line names. Return the exit status, which is 1 if any fails."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=TASKS)
    parser.add_argument("--num-episodes", type=int, default=20)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", r"Constant\(s\) may be too high")  # The experts rely on clipping.

    print(f"{'task':<26}episodes  distinct  successes  plain loop  equal  steps")
    verdicts = [check_task(name, arguments.num_episodes) for name in arguments.tasks]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
