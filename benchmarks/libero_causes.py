"""Whether LIBERO's failures get the right causes, whether every task has stages, and what following them costs.

Run it in the libero environment, from the root of the repository:

python benchmarks/libero_causes.py causes [TASK ...] [--trials N]
python benchmarks/libero_causes.py tasks [SUITE_OR_TASK ...]
"""

import argparse
import json
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

import robotrial
from robotrial.core.world import WorldOptions
from robotrial.results.causes import outcome_of
from robotrial.worlds.registry import open_task
from robotrial.worlds.robosuite.libero import installation
from robotrial.worlds.robosuite.libero.scene import Scene
from robotrial.worlds.robosuite.libero.suites import STEP_LIMITS, Suite

EXPERT = "examples.libero.policy:Expert"
QUICK_RESETS = json.dumps({"hard_reset": False})
"""A trial's model is then compiled once and not twice."""
MISTAKES = ("drop", "wrong_object")
WRONG_OBJECT = "took the wrong object"
IDLE_STEPS = 20


class Case(NamedTuple):
    """A script, the outcome that it should get, and a time limit within which it comes to its end."""

    script: str | None
    """The stage after which the expert stops, or its mistake. `None` for the expert itself."""
    outcome: str
    seconds: float


PICK_AND_PLACE = [
    Case("start", "never reached", 1),
    Case("reached", "never grasped", 4),
    Case("grasped", "never lifted", 4.5),
    Case("lifted", "never placed", 5),
    Case("drop", "dropped", 5.5),
    Case("wrong_object", WRONG_OBJECT, 8),
    Case(None, "success", 11),
]
CASES = {
    "libero_spatial:0": PICK_AND_PLACE,
    "libero_object:1": PICK_AND_PLACE,
    "libero_goal:0": [
        Case("start", "never reached drawer", 1),
        Case("reached_drawer", "never opened", 4),
        Case("wrong_object", WRONG_OBJECT, 6),
        Case(None, "success", 8),
    ],
    "libero_goal:3": [
        Case("reached_drawer", "never opened", 4),
        Case("opened", "never reached", 6.5),
        Case("lifted", "never placed", 12),
        Case(None, "success", 15),
    ],
    "libero_goal:5": [
        Case("reached", "never pushed", 4),
        Case("pushed", "never placed", 5),
        Case(None, "success", 8),
    ],
    "libero_goal:7": [
        Case("start", "never reached knob", 1),
        Case("reached_knob", "never turned on", 4),
        Case(None, "success", 6),
    ],
    "libero_10:7": [
        Case("placed", "never reached second object", 7.5),
        Case("reached_second_object", "never grasped second object", 10),
        Case("lifted_second_object", "never placed second object", 11.5),
        Case("wrong_object", WRONG_OBJECT, 15),
        Case(None, "success", 15),
    ],
    "libero_90:3": [
        Case("placed", "never closed", 8),
        Case("wrong_object", WRONG_OBJECT, 8),
        Case(None, "success", 13),
    ],
}


def play(task: str, case: Case, indices: list[int]) -> list[str]:
    """Run one script on these episodes, and return the outcome of each trial."""
    argument = "mistake" if case.script in MISTAKES else "stop_after"
    with tempfile.TemporaryDirectory() as folder:
        result = robotrial.run(
            task=task,
            episode_indices=indices,
            policy=EXPERT,
            policy_args=json.dumps({argument: case.script}),
            episode_length_s=case.seconds,
            robosuite_args=QUICK_RESETS,
            num_workers=1,
            videos="none",
            save_lerobot=False,
            output_dir=Path(folder, "run"),
        )
        return [outcome_of(record) for record in result.records()]


def print_causes(tasks: list[str], num_trials: int) -> None:
    """Print a row for each script of each task, and then each task's share of failures with the right cause."""
    is_right = defaultdict(list)
    print("| Task | Script | Expected | Got that | Got another |")
    print("|---|---|---|---|---|")
    for task in tasks:
        indices = list(Suite(task, {}).indices)
        for number, case in enumerate(CASES[task]):
            own_starts = np.roll(indices, -number * num_trials)[:num_trials]
            outcomes = play(task, case, own_starts.tolist())
            others = Counter(outcome for outcome in outcomes if outcome != case.outcome)
            cells = [
                f"`{task}`",
                f"`{case.script}`" if case.script else "the expert",
                case.outcome,
                f"{outcomes.count(case.outcome)} of {len(outcomes)}",
                ", ".join(f"{count} {outcome}" for outcome, count in others.items()),
            ]
            print(f"| {' | '.join(cells)} |", flush=True)
            if case.script:
                is_right[task] += [outcome == case.outcome for outcome in outcomes]

    for task, flags in is_right.items():
        print(f"{task}: {sum(flags)} of {len(flags)} failures have the expected cause")


def print_tasks(names: list[str]) -> None:
    """Let the arm idle in each task. Print the tasks by their stages, and the time of reading a scene."""
    config = robotrial.RunConfig(task="libero_goal")
    world = open_task(config).make_world(WorldOptions(num_envs=1))
    slots = np.array([0])
    tasks_by_stages = defaultdict(list)
    step_seconds = 0.0
    reading_seconds = 0.0

    for task in single_tasks(names):
        source = Suite(task, json.loads(QUICK_RESETS))
        episode = source.load(source.indices[0])
        world.reset(slots, [episode])
        scene = Scene(world.envs[0])
        for _ in range(IDLE_STEPS):
            start = time.process_time()
            world.step(slots, world.hold(slots))
            evaluation = world.evaluate()
            middle = time.process_time()
            reading = scene.read()
            step_seconds += middle - start
            reading_seconds += time.process_time() - middle

        stages = {name: bool(flags[0]) for name, flags in evaluation.stages.items() if not np.isnan(flags[0])}
        report = world.report(0)
        has_mishap = report["dropped"] or report["wrong_object"] or report["goal_part_undone"]
        if not stages or any(stages.values()) or has_mishap or len(reading.conjuncts) != len(episode.conjuncts):
            raise SystemExit(f"An idle arm gets {stages} and {report} in {task}.")
        tasks_by_stages[" ".join(stages)].append(task)

    for stages_text, tasks in tasks_by_stages.items():
        print(f"{len(tasks)} with {stages_text}: {' '.join(tasks)}")
    num_steps = IDLE_STEPS * sum(map(len, tasks_by_stages.values()))
    step_ms = 1000 * step_seconds / num_steps
    reading_ms = 1000 * reading_seconds / num_steps
    print(f"A step takes {step_ms:.1f} ms of CPU, of which reading the scene takes {reading_ms:.2f} ms.")


def single_tasks(names: list[str]) -> list[str]:
    """The names, with each suite replaced by its tasks."""
    tasks = []
    for name in names:
        if name in STEP_LIMITS:
            tasks += [f"{name}:{number}" for number in range(len(installation.task_names(name)))]
        else:
            tasks.append(name)
    return tasks


def main() -> None:
    """Make the measurement that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measurement", choices=["causes", "tasks"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--trials", type=int, default=10, help="of each script")
    args = parser.parse_args()

    if args.measurement == "causes":
        print_causes(args.names or list(CASES), args.trials)
    else:
        print_tasks(args.names or list(STEP_LIMITS))


if __name__ == "__main__":
    main()
