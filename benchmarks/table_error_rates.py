"""How often `robotrial table` takes the bold from a policy that is as good as the best.

Run it as: python benchmarks/table_error_rates.py
"""

import tempfile
from pathlib import Path

import numpy as np
from scipy.special import expit

import robotrial
from robotrial.comparison.table.model import AVERAGE

REPEATS = 400
SCENE_SPREAD = 1.5
"""The standard deviation of the log odds of success between scenes."""
CASES = [
    # Policies, tasks, episodes of each task, and whether the policies play the same scenes.
    (2, 1, 100, True),
    (5, 1, 100, True),
    (5, 4, 50, True),
    (5, 1, 20, False),
]


def write_trials(path: Path, rng: np.random.Generator, case: tuple[int, int, int, bool]) -> None:
    """Write the outcomes of equally good policies."""
    n_policies, n_tasks, n_episodes, is_paired = case
    scene_sets = 1 if is_paired else n_policies
    chances = expit(rng.normal(0, SCENE_SPREAD, (scene_sets, n_tasks, n_episodes)))
    outcomes = rng.random((n_policies, n_tasks, n_episodes)) < chances

    lines = ["policy,task,scene,success"]
    for (policy, task, episode), success in np.ndenumerate(outcomes):
        scene = f"s{episode}" if is_paired else f"s{episode} of p{policy}"
        lines.append(f"p{policy},t{task},{scene},{success}")
    path.write_text("\n".join(lines))


def main() -> None:
    """Print the share of tables in which any cell of a task is not bold, and in which any average is not."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trials.csv"
        for case in CASES:
            wrong_in_tasks = 0
            wrong_in_average = 0
            for _ in range(REPEATS):
                write_trials(path, rng, case)
                plain = {column for (_, column), cell in robotrial.table([path]).cells.items() if not cell.bold}
                wrong_in_tasks += bool(plain - {AVERAGE})
                wrong_in_average += AVERAGE in plain
            print(f"{case}: tasks {wrong_in_tasks / REPEATS:.1%}, average {wrong_in_average / REPEATS:.1%}", flush=True)


if __name__ == "__main__":
    main()
