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
from examples.metaworld.plain_loop import play

TASKS = [
    f"{name}-v3"
    for name in (
        *("reach", "push", "pick-place", "door-open", "drawer-close"),
        *("button-press-topdown", "window-open", "handle-press", "plate-slide", "peg-insert-side"),
    )
]


def evaluate(env_name: str, episodes: int) -> list[tuple[bool, int, str]]:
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
    return [(record["success"], record.get("episode_len"), record["trajectory_sha256"]) for record in records]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=TASKS)
    parser.add_argument("--num-episodes", type=int, default=20)
    arguments, agree = parser.parse_args(), True
    warnings.filterwarnings("ignore", r"Constant\(s\) may be too high")  # The experts rely on clipping.
    print(f"{'task':<26}episodes  distinct  successes  plain loop  equal  steps")
    for name in arguments.tasks:
        count = arguments.num_episodes
        ours, plain = evaluate(name, count), [play(name, seed) for seed in range(count)]
        equal, distinct = sum(a == b for a, b in zip(ours, plain, strict=True)), len({trial[2] for trial in ours})
        successes, plain_successes = (sum(bool(trial[0]) for trial in trials) for trials in (ours, plain))
        steps = sum(trial[1] for trial in plain)
        print(f"{name:<26}{count:>8}{distinct:>10}{successes:>11}{plain_successes:>12}{equal:>7}{steps:>7}", flush=True)
        agree &= equal == distinct == count
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
