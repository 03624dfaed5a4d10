"""Plays DAPG's experts over a WebSocket, and exits with status 1 unless each comes near D4RL's published return.

python -m examples.dapg.reproduce weights --output-dir runs/dapg [--old-collisions] [--tasks Pen Door]
"""

import argparse
import json
import shlex
import sys
from pathlib import Path

import robotrial
from examples.dapg.tasks import STEPS

PUBLISHED = {"Door": 2880.6, "Hammer": 12794.1, "Pen": 3076.8, "Relocate": 4233.9}
"""The expert scores in D4RL's d4rl/hand_manipulation_suite/__init__.py."""
_RELATIVE_TOLERANCE = 0.05
_STANDARD_ERRORS = 2


def play(name: str, arguments: argparse.Namespace) -> Path:
    """Evaluate one expert, and return the run folder."""
    weights = arguments.weights / f"{name.lower()}-v0.npz"
    policy_args = json.dumps({"weights": str(weights), "actions": "sampled"})
    serve = [sys.executable, "-m", "robotrial", "serve", "examples.dapg.policy:Expert", "--policy-args", policy_args]

    if arguments.old_collisions:
        task = f"examples.dapg.tasks:dapg/{name}-v0"
    else:
        task = f"gymnasium_robotics:AdroitHand{name}-v1"

    result = robotrial.run(
        task=task,
        task_args={"max_episode_steps": STEPS[name]},
        serve=f"{shlex.join(serve)} --port {{port}}",
        episode_end="horizon",
        num_episodes=arguments.num_episodes,
        videos="none",
        output_dir=arguments.output_dir / name.lower(),
    )
    return result.folder


def matches(name: str, folder: Path) -> bool:
    """Print how a run compares with the published return, which it must meet within 5% or two standard errors."""
    summary = json.loads((folder / "summary.json").read_text())
    ours = summary["env_return"]
    published = PUBLISHED[name]

    gap = ours["mean"] - published
    tolerance = max(_RELATIVE_TOLERANCE * published, _STANDARD_ERRORS * ours["standard_error"])
    is_complete = ours["n"] == summary["n_trials"]
    is_match = abs(gap) <= tolerance and is_complete

    verdict = "matches" if is_match else "differs"
    low, high = ours["ci95"]
    returns = f"Published {published:,.0f}, ours {ours['mean']:,.0f} ({low:,.0f} to {high:,.0f})"
    successes = f"{summary['n_success']} successes in {ours['n']} episodes"
    print(f"{name} {verdict}: {gap / published:+.1%}. {returns}, {successes}.", flush=True)
    return is_match


def main() -> None:
    """Evaluate each expert that the command line names, and exit with status 1 if any differs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path, help="The output folder of examples.dapg.convert.")
    parser.add_argument("--output-dir", type=Path, required=True)
    parser.add_argument("--tasks", nargs="+", choices=list(PUBLISHED), default=list(PUBLISHED))
    parser.add_argument("--num-episodes", type=int, default=200)
    parser.add_argument("--old-collisions", action="store_true", help="Detect convex collisions as MuJoCo 2 did.")
    arguments = parser.parse_args()
    if arguments.num_episodes < 2:
        parser.error("A standard error needs at least 2 episodes.")

    verdicts = []
    try:
        for name in arguments.tasks:
            folder = play(name, arguments)
            verdicts.append(matches(name, folder))
    except robotrial.RobotrialError as error:
        sys.exit(f"Error: {error}")
    if not all(verdicts):
        sys.exit(1)


if __name__ == "__main__":
    main()
