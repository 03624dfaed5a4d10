"""How many unseen scenes the full oracle solves: the built-in problems, and goals of each predicate.

python benchmarks/oracle.py [NAME ...] [--scenes N] [--seed N]
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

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


def start_and_goal(predicate: str, index: int, rng: np.random.Generator) -> tuple[str, str]:
    """A goal that does not hold at the start. Every fourth is negated, and half of the scenes have a tower."""
    a, b, c, d, _ = rng.permutation(BLOCKS)
    other = {"on_table": "workspace_table", "clear": "", "ori_of": domain.ORIENTATIONS[index * 7 % 24]}
    fact = f"({predicate} {a} {other.get(predicate, b)})"
    tower = f"(on {c} {rng.choice([a, b])})" if rng.random() < 0.5 else ""
    if index % 4 == 3:
        return ("" if predicate == "clear" else fact + (f"(on {c} {a})" if tower else "")), f"(not {fact})"
    starts = {
        "on_table": f"(on {a} {d})" + (f"(on {c} {a})" if tower else ""),
        "clear": f"(on {d} {a})" + (f"(on {c} {d})" if tower else ""),
        "ori_of": f"(ori_of {a} {domain.ORIENTATIONS[(index * 7 + rng.integers(1, 24)) % 24]}) {tower}",
    }
    return starts.get(predicate, tower), fact


def episodes_of(name: str, count: int, seed: int) -> Iterator[BlocksEpisode]:
    if name not in domain.PREDICATES:
        yield from map(ProblemSource(name, seed).load, range(count))
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{name}.pddl")
        for index in range(count):
            start, goal = start_and_goal(name, index, np.random.default_rng([seed, index, *name.encode()]))
            objects = f"{' '.join(BLOCKS)} - block workspace_table - table"
            parts = f"(:domain blocks-tamp) (:objects {objects}) (:init {start}) (:goal {goal})"
            path.write_text(f"{RANGES}(define (problem {name}) {parts})")
            yield ProblemSource(str(path), seed).load(index)


def play(episodes: list[BlocksEpisode]) -> list[Trial]:
    config = RunConfig(problem="stack2", episode_length_s=TIME_LIMIT_S, strict_sides=True)
    task = BlocksTask(config)
    actor, slots = make_actor("oracle", config, task), min(50, len(episodes))
    loop = Loop(task.make_world(WorldOptions(slots, control_mode=actor.control_mode)), actor, config, task.control_hz)
    jobs, trials, begun = [Job(number, episode, 0) for number, episode in enumerate(episodes)], [], 0
    while len(trials) < len(jobs):
        new = jobs[begun : len(trials) + slots]
        begun += len(new)
        loop.add(new)
        trials += loop.play_round()
    return sorted(trials, key=lambda trial: trial.id)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*PROBLEMS, *domain.PREDICATES])
    parser.add_argument("--scenes", type=int, help="unset: 200 of a problem and 40 of a predicate")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print("| Goal | Solved | Median s | Longest s | CPU s per scene | Unsolved |\n|---|---|---|---|---|---|")
    for name in args.names:
        episodes = list(episodes_of(name, args.scenes or (40 if name in domain.PREDICATES else 200), args.seed))
        start = time.process_time()
        records = [trial.record for trial in play(episodes)]
        cpu = (time.process_time() - start) / len(records)
        unsolved = [record["episode_index"] for record in records if not record["success"]]
        seconds = [record["episode_len"] / BlocksTask.control_hz for record in records if record["success"]] or [np.nan]
        solved = f"{len(records) - len(unsolved)} of {len(records)}"
        print(
            f"| `{name}` | {solved} | {np.median(seconds):.0f} | {max(seconds):.0f} | {cpu:.2f} | {unsolved} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
