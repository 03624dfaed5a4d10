"""How many unseen scenes the full oracle solves: the built-in problems, and goals of each predicate.

python benchmarks/oracle.py [NAME ...] [--scenes N] [--seed N]
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from robotrial.core.actor import Actor
from robotrial.core.trial import Job, Trial
from robotrial.core.world import WorldOptions
from robotrial.goals import domain
from robotrial.policies.choice import make_actor
from robotrial.rollout.loop import Loop
from robotrial.runner.config import RunConfig
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.sampling import ProblemSource
from robotrial.worlds.blocks.task import BlocksTask

TIME_LIMIT_S = 120
PROBLEMS = ("spell_turned", "stack3", "mix")
BLOCKS = ("block_a", "block_b", "block_red", "block_green", "block_blue")
RANGES = ";block_size_range = [0.03, 0.05]\n;table_height_range = [-0.05, 0.05]\n;friction_range = [0.3, 0.8]\n"
"""The comments at the top of a problem file that make its scenes vary."""

SCENES_OF_A_PROBLEM = 200
SCENES_OF_A_PREDICATE = 40
MAX_SLOTS = 50

_ORIENTATION_STRIDE = 7
"""It has no factor in common with the 24 orientations, so the scenes go through all of them."""


def start_and_goal(predicate: str, index: int, rng: np.random.Generator) -> tuple[str, str]:
    """Return the PDDL of a start, and of a goal with this predicate that does not hold there.

    Every fourth goal is negated, and half of the scenes have a tower.
    """
    subject, partner, top, spare, _ = rng.permutation(BLOCKS)
    orientation = index * _ORIENTATION_STRIDE
    second_arguments = {"on_table": "workspace_table", "clear": "", "ori_of": _orientation_name(orientation)}
    fact = f"({predicate} {subject} {second_arguments.get(predicate, partner)})"

    tower = ""
    tower_on_subject = ""
    tower_on_spare = ""
    if rng.random() < 0.5:
        tower = f"(on {top} {rng.choice([subject, partner])})"
        tower_on_subject = f"(on {top} {subject})"
        tower_on_spare = f"(on {top} {spare})"

    if index % 4 == 3:
        start = "" if predicate == "clear" else fact + tower_on_subject
        return start, f"(not {fact})"

    other_orientation = orientation + rng.integers(1, len(domain.ORIENTATIONS))
    starts = {
        "on_table": f"(on {subject} {spare}){tower_on_subject}",
        "clear": f"(on {spare} {subject}){tower_on_spare}",
        "ori_of": f"(ori_of {subject} {_orientation_name(other_orientation)}) {tower}",
    }
    return starts.get(predicate, tower), fact


def _orientation_name(number: int) -> str:
    return domain.ORIENTATIONS[number % len(domain.ORIENTATIONS)]


def episodes_of(name: str, count: int, seed: int) -> Iterator[BlocksEpisode]:
    """Yield episodes of a built-in problem or, for the name of a predicate, of a new problem each."""
    if name not in domain.PREDICATES:
        source = ProblemSource(name, seed)
        yield from map(source.load, range(count))
        return

    objects = f"{' '.join(BLOCKS)} - block workspace_table - table"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{name}.pddl")
        for index in range(count):
            rng = np.random.default_rng([seed, index, *name.encode()])
            start, goal = start_and_goal(name, index, rng)
            sections = f"(:domain blocks-tamp) (:objects {objects}) (:init {start}) (:goal {goal})"
            path.write_text(f"{RANGES}(define (problem {name}) {sections})")
            yield ProblemSource(str(path), seed).load(index)


def play(episodes: list[BlocksEpisode], actor: Actor | None = None, time_limit_s: float = TIME_LIMIT_S) -> list[Trial]:
    """Play each episode in this process, with the oracle unless there is an `actor`. Returns the trials in order."""
    config = RunConfig(problem="stack2", episode_length_s=time_limit_s, strict_sides=True)
    task = BlocksTask(config)
    actor = actor or make_actor("oracle", config, task)
    num_slots = min(MAX_SLOTS, len(episodes))
    world = task.make_world(WorldOptions(num_slots, control_mode=actor.control_mode))
    loop = Loop(world, actor, config, task.control_hz)

    jobs = [Job(number, episode, 0) for number, episode in enumerate(episodes)]
    trials: list[Trial] = []
    num_started = 0
    while len(trials) < len(jobs):
        jobs_for_free_slots = jobs[num_started : len(trials) + num_slots]
        num_started += len(jobs_for_free_slots)
        loop.add(jobs_for_free_slots)
        trials += loop.play_round()
    return sorted(trials, key=lambda trial: trial.id)


def print_row(name: str, episodes: list[BlocksEpisode]) -> None:
    """Play the episodes of one problem or predicate, and print their row of the table."""
    start = time.process_time()
    records = [trial.record for trial in play(episodes)]
    cpu_s_per_scene = (time.process_time() - start) / len(records)

    unsolved = [record["episode_index"] for record in records if not record["success"]]
    durations_s = [record["episode_len"] / BlocksTask.control_hz for record in records if record["success"]]
    cells = [
        f"`{name}`",
        f"{len(durations_s)} of {len(records)}",
        f"{np.median(durations_s or [np.nan]):.0f}",
        f"{max(durations_s, default=np.nan):.0f}",
        f"{cpu_s_per_scene:.2f}",
        str(unsolved),
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    """Print a Markdown table with one row for each name on the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*PROBLEMS, *domain.PREDICATES])
    parser.add_argument("--scenes", type=int, help="unset: 200 of a problem and 40 of a predicate")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    print("| Goal | Solved | Median s | Longest s | CPU s per scene | Unsolved |")
    print("|---|---|---|---|---|---|")
    for name in args.names:
        default_count = SCENES_OF_A_PREDICATE if name in domain.PREDICATES else SCENES_OF_A_PROBLEM
        episodes = episodes_of(name, args.scenes or default_count, args.seed)
        print_row(name, list(episodes))


if __name__ == "__main__":
    main()
