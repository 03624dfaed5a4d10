"""Whether fast stepping is still the benchmark: its outcomes, and its single steps, beside those of stock stepping.

$(./dev env libero)/bin/python benchmarks/stepping.py libero [--episodes N]
$(./dev env robocasa-placeholders)/bin/python benchmarks/stepping.py robocasa

A closed-loop script plays the same episodes under both. The actions of some stock trials are then played again, with
both simulations set level before each step. The yardstick is stock stepping from a state that is off by its last bit.
"""

import os
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tyro
from paired import print_difference
from versus_release import placeholder_kitchens
from workload import ROBOCASA

import robotrial
from robotrial.results.store import open_store
from robotrial.runner import machine
from robotrial.runner.benchmarks.joined import own_job
from robotrial.runner.plan import make_plan

_ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(_ROOT), str(_ROOT / "tests")]

_KITCHENS = {name: ROBOCASA.options[name] for name in ("task", "robosuite_args")}
_OPTIONS: dict[str, dict[str, Any]] = {
    "libero": {"task": "libero", "policy": "examples.libero.policy:Expert"},
    "robocasa": _KITCHENS | {"policy": "support.robocasa_policy:Noisy"},
}
_PERCENTILES = (50, 90, 99, 100)


@dataclass(frozen=True)
class Arguments:
    """Compare fast stepping with stock stepping."""

    world: tyro.conf.Positional[Literal["libero", "robocasa"]]
    episodes: int = 200
    """For the outcomes."""
    replayed: int = 40
    """How many of them are followed step by step. LIBERO's first 40 are one of each task."""


def print_gaps(stock_run: Path, config: robotrial.RunConfig, count: int) -> None:
    """Print how far one control step takes the joint positions from those of stock stepping."""
    plan = make_plan(config)
    from support.fast_stepping import follow  # It imports MuJoCo, for which the plan has chosen the OpenGL.

    gaps: dict[str, list[float]] = {"Fast": [], "Stock, off by a bit": []}
    with open_store(stock_run) as store:
        for trial_id in range(count):
            episode = own_job(plan.job(trial_id)).episode
            _, actions = store.rollout(trial_id)
            gaps["Fast"] += follow(episode, actions).qpos
            gaps["Stock, off by a bit"] += follow(episode, actions, is_nudged=True).qpos

    for label, values in gaps.items():
        percentiles = zip(_PERCENTILES, np.percentile(values, _PERCENTILES), strict=True)
        shares = ", ".join(f"{share}% within {gap:.0e}" for share, gap in percentiles)
        print(f"{label}, {len(values):,} steps: {shares}")


def main(arguments: Arguments) -> None:
    """Compare the outcomes, and then the steps."""
    options = _OPTIONS[arguments.world] | {"num_episodes": arguments.episodes, "num_workers": machine.cores()}
    config = robotrial.RunConfig(**options, videos="none", save_lerobot=False)

    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if arguments.world == "robocasa":
            os.environ.update(stack.enter_context(placeholder_kitchens()))

        for stepping in ("stock", "fast"):
            result = robotrial.run(config, stepping=stepping, output_dir=root / stepping)
            print(f"{stepping}: {result.success}, {result.n_errors} errors", flush=True)
        print_difference([root / "stock", root / "fast"], "stock", "fast")
        print_gaps(root / "stock", config, min(arguments.replayed, arguments.episodes))


if __name__ == "__main__":
    main(tyro.cli(Arguments))
