"""How many of the failure states that a noisy policy leaves are recovered, and what kinds of state they are.

python benchmarks/recovery.py [--states N] [--seed N] [--output-dir DIR]
"""

import argparse
import json
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np

import robotrial
from robotrial.core.actor import Chunk, Turn
from robotrial.core.commands import Command
from robotrial.core.world import World
from robotrial.results.statistics import wilson
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.episode_set import EpisodeSet, write_set
from robotrial.worlds.blocks.oracle.low_level import OracleLowLevel
from robotrial.worlds.blocks.oracle.snapshot import Snapshot
from robotrial.worlds.blocks.physics.control import OPEN
from robotrial.worlds.blocks.physics.cpu import CpuPhysics
from robotrial.worlds.blocks.recovery.screening import screen
from robotrial.worlds.blocks.world import BlocksWorld

AIM, JITTER, RELEASE = 0.02, 0.01, 0.04
"""The error of each joint in radians, by command and by step, and the chance to open the hand in each 0.2 s."""
RUNS = (("stack2", 5, "last"), ("stack3", 9, "last"), ("stack3", 14, "last"), ("stack3", 14, "drop"))
"""The problem, the time limit in seconds, and the state that is captured."""


class Noisy(robotrial.LowLevel):
    def __init__(self) -> None:
        self._oracle, self._aims = OracleLowLevel(), {}

    def execute(self, world: World, turn: Turn, commands: Sequence[Command], new: np.ndarray) -> Chunk:
        chunk = self._oracle.execute(world, turn, commands, new)
        for row, (slot, seed) in enumerate(zip(turn.slots.tolist(), turn.seeds.tolist(), strict=True)):
            rng, actions = np.random.default_rng(seed), chunk.actions[:, row]
            if new[row]:
                self._aims[slot] = rng.normal(0, AIM, 7)
            if (actions[:, :7] != world.hold(turn.slots[[row]])[:, :7]).any():  # Or the errors of a wait would add up.
                actions[:, :7] += self._aims[slot] + rng.normal(0, JITTER, (len(actions), 7))
            if rng.random() < RELEASE:
                actions[:, 7] = OPEN
        return chunk


def failures(folder: Path, scenes: int, seed: int) -> list[BlocksEpisode]:
    """Of each run in turn. No two come from the same scene."""
    sets = []
    for number, (problem, seconds, at) in enumerate(RUNS):
        options = {"num_episodes": scenes, "seed": seed + number, "episode_length_s": seconds, "videos": "none"}
        run = robotrial.run(problem=problem, policy="recovery:Noisy", output_dir=folder / f"run{number}", **options)
        source = EpisodeSet(robotrial.capture(run.folder, folder / f"set{number}", at=at).folder)
        sets.append(map(source.load, source.indices))
    return list(filter(None, chain(*zip_longest(*sets))))


def kinds_of(episode: BlocksEpisode) -> list[str]:
    world, slot = BlocksWorld(CpuPhysics(1, 1)), np.array([0])
    world.reset(slot, [episode])
    start = Snapshot.of(world, 0)
    for _ in range(25):
        world.step(slot, world.hold(slot))
    free = [block for block in range(len(episode.blocks)) if block != start.held]
    kinds = {
        "A block in the hand": start.held is not None,
        "The hand closed on nothing": start.is_shut,
        "A tilted block": not all(map(start.is_level, free)),
        "A toppled block": any(start.poses[block, 2, 2] < 0.7 for block in free),
        "A block that still falls or slides": np.abs(world.state.block_pos[0] - start.positions).max() > 0.005,
        "After a collision": episode.provenance["captured_reason"] == "knocked another block",
    }
    return [kind for kind, applies in kinds.items() if applies] or ["None of these"]


def measure(folder: Path, count: int, seed: int) -> None:
    """The states are the first that are reachable and unsolved, chosen before the oracle has seen any."""
    found, chosen, left_out = failures(folder, count * 2 // 5, seed), [], Counter()
    for episode, screening in zip(found, screen(found, robotrial.RunConfig()), strict=True):
        if screening.goal_holds or screening.unreachable:
            left_out["goal holds" if screening.goal_holds else "unreachable"] += 1
            continue
        chosen.append(replace(episode, index=len(chosen)))
        if len(chosen) == count:
            break
    write_set(folder / "set", {}, chosen, [])
    robotrial.recover(folder / "set", folder / "dataset", cameras=False, progress=True)
    states = json.loads((folder / "dataset/recovery.json").read_text())["states"]
    totals, solved = Counter(), Counter()
    for episode, state in zip(chosen, states, strict=True):
        for kind in ("All", *kinds_of(episode)):
            totals[kind] += 1
            solved[kind] += state["outcome"] == "recovered"
    print("| State | Recovered |\n|---|---|")
    for kind, total in totals.most_common():
        print(f"| {kind} | {solved[kind]} of {total} |")
    low, high = wilson(solved["All"] / len(chosen), len(chosen))
    print(f"95% interval: {low:.1%} to {high:.1%}. Left out beforehand: {dict(left_out)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--states", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output-dir", type=Path, help="keep the runs, the sets and the dataset here")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(args.output_dir or Path(scratch), args.states, args.seed)


if __name__ == "__main__":
    main()
