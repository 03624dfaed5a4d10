"""How closely, and with how many branches, `robotrial diagnose` brackets a fatal step that is planted.

In each world the policy makes its fatal mistake at one step with a chance of one half, drawn from its seed. The script
exits with status 1 unless 90% of the brackets hold that step and span at most 6, at 60 branches a failure or fewer.

python benchmarks/moments.py [--parts gym blocks curves] [--episodes 200]
"""

import os
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import tyro

import robotrial

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.chance_curves import collapsing, holds, searched
from support.planted_moments import FUMBLER, ICE, WALKER, ice_step

LEAST_SHARE = 0.9
MOST_BRANCHES = 60
FATAL_STEPS = (90, 105, 120, 135)
"""The blocks' episodes are divided among these steps, at which the script opens its hand for good."""
CURVE_STEPS = 120
CURVE_TRIALS = 500
CURVES = {
    "90% to none": {"before": 0.9},
    "50% to none": {"before": 0.5},
    "30% to none": {"before": 0.3},
    "50% to 5%": {"before": 0.5, "after": 0.05},
    "90%, then 30%, to none": {"before": 0.3, "early": 0.9},
}
"""Chances of success before and after the fatal step, from which outcomes are drawn without a world."""


@dataclass(frozen=True)
class Arguments:
    """Measure the brackets of planted fatal steps."""

    parts: tuple[Literal["gym", "blocks", "curves"], ...] = ("gym", "blocks", "curves")
    episodes: int = 200
    """The episodes of each world. About half of them fail."""


class Finding(NamedTuple):
    """What the search has made of one failure."""

    fatal_step: int
    lost_between: tuple[int, int] | None
    n_branches: float


def diagnosed(fatal_step: int | None, **options: Any) -> list[Finding]:
    """The findings of a diagnosis, in which each failure bears an equal share of all branches."""
    with tempfile.TemporaryDirectory() as folder:
        diagnosis = robotrial.diagnose(output_dir=Path(folder), num_workers=os.cpu_count(), **options)
        failures = [case for case in diagnosis.trials if case.moment]
    share = diagnosis.moments.n_branches / max(1, len(failures))
    return [Finding(fatal_step or ice_step(case.episode_index), case.lost_between, share) for case in failures]


def in_blocks(episodes: int) -> list[Finding]:
    """The findings for a script that stacks two cubes."""
    findings = []
    for seed, fatal_step in enumerate(FATAL_STEPS):
        findings += diagnosed(
            fatal_step,
            problem="stack2",
            seed=seed,
            policy=FUMBLER,
            policy_args={"fatal_step": fatal_step},
            policy_seed=[seed],
            num_episodes=episodes // len(FATAL_STEPS),
            episode_length_s=12,
        )
    return findings


def on_curve(chances: dict[str, float]) -> list[Finding]:
    """The findings in trials whose outcomes are drawn."""
    rng = np.random.default_rng(0)
    findings = []
    for fatal_step in rng.integers(2, CURVE_STEPS, CURVE_TRIALS):
        moment = searched(collapsing(CURVE_STEPS, fatal_step, **chances), rng)
        findings.append(Finding(fatal_step, moment.lost_between, moment.n_branches))
    return findings


def meets_targets(name: str, findings: list[Finding]) -> bool:
    """Print one line about these findings, and say whether they meet both targets."""
    narrow = np.mean([holds(found.lost_between, found.fatal_step) for found in findings])
    held = np.mean([holds(found.lost_between, found.fatal_step, widest=np.inf) for found in findings])
    branches = np.mean([found.n_branches for found in findings])
    print(f"{name}: {len(findings)} failures, {held:.1%} held, {narrow:.1%} also narrow, {branches:.1f} branches each.")
    return bool(narrow >= LEAST_SHARE and branches <= MOST_BRANCHES)


def main(arguments: Arguments) -> int:
    """Measure the parts. Only the worlds count for the exit status."""
    worlds = {
        "gym": lambda: diagnosed(None, task=ICE, policy=WALKER, num_episodes=arguments.episodes),
        "blocks": lambda: in_blocks(arguments.episodes),
    }
    verdicts = []
    for name, search in worlds.items():
        if name in arguments.parts:
            start = time.perf_counter()
            verdicts.append(meets_targets(name, search()))
            print(f"  It took {time.perf_counter() - start:.0f} s.", flush=True)

    if "curves" in arguments.parts:
        for name, chances in CURVES.items():
            meets_targets(name, on_curve(chances))
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main(tyro.cli(Arguments)))
