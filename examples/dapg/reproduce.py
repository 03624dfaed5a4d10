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


def play(name: str, arguments: argparse.Namespace) -> Path:
    """Evaluate one expert, and return the run folder."""
    policy_args = {"weights": str(arguments.weights / f"{name.lower()}-v0.npz"), "actions": "sampled"}
    serve = [sys.executable, "-m", "robotrial", "serve", "examples.dapg.policy:Expert"]
    serve += ["--policy-args", json.dumps(policy_args)]
    task = f"gymnasium_robotics:AdroitHand{name}-v1"
    if arguments.old_collisions:
        task = f"examples.dapg.tasks:dapg/{name}-v0"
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
    is_near = abs(gap) <= max(0.05 * published, 2 * ours["standard_error"])
    is_match = is_near and ours["n"] == summary["n_trials"]
    low, high = ours["ci95"]
    print(
        f"{name} {'matches' if is_match else 'differs'}: {gap / published:+.1%}. Published {published:,.0f}, ours "
        f"{ours['mean']:,.0f} ({low:,.0f} to {high:,.0f}), {summary['n_success']} successes in {ours['n']} episodes.",
        flush=True,
    )
    return is_match


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path, help="The output folder of examples.dapg.convert.")
    parser.add_argument("--output-dir", type=Path, required=True)
    parser.add_argument("--tasks", nargs="+", choices=list(PUBLISHED), default=list(PUBLISHED))
    parser.add_argument("--num-episodes", type=int, default=200)
    parser.add_argument("--old-collisions", action="store_true", help="Detect convex collisions as MuJoCo 2 did.")
    arguments = parser.parse_args()
    if arguments.num_episodes < 2:
        parser.error("A standard error needs at least 2 episodes.")
    try:
        verdicts = [matches(name, play(name, arguments)) for name in arguments.tasks]
    except robotrial.RobotrialError as error:
        sys.exit(f"Error: {error}")
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
