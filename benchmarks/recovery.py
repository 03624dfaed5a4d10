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
from typing import NamedTuple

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

AIM_ERROR_RAD = 0.02
"""The standard deviation of each joint's error that lasts for a whole command."""
JITTER_RAD = 0.01
"""The standard deviation of each joint's further error in each step."""
RELEASE_CHANCE = 0.04
"""The chance to open the hand in each 0.2 s."""

_ARM_JOINTS = 7
_GRIPPER_COLUMN = 7
_HOLDING_STEPS = 25
_UPRIGHT_COSINE = 0.7
"""A block whose z axis has a smaller vertical part has toppled."""
_RESTING_DISTANCE_M = 0.005


class FailingRun(NamedTuple):
    """A run that leaves failure states."""

    problem: str
    time_limit_s: int
    captured_at: str
    """Which state of a failed trial is captured, as in `robotrial capture --at`."""


RUNS = (
    FailingRun("stack2", 5, "last"),
    FailingRun("stack3", 9, "last"),
    FailingRun("stack3", 14, "last"),
    FailingRun("stack3", 14, "drop"),
)


class Noisy(robotrial.LowLevel):
    """The low-level oracle, with errors in its joint targets and a hand that sometimes lets go."""

    def __init__(self) -> None:
        self._oracle = OracleLowLevel()
        self._aim_errors: dict[int, np.ndarray] = {}

    def execute(self, world: World, turn: Turn, commands: Sequence[Command], new: np.ndarray) -> Chunk:
        """Return the oracle's chunk, with noise from each trial's own seed."""
        chunk = self._oracle.execute(world, turn, commands, new)
        for row, slot in enumerate(turn.slots.tolist()):
            rng = np.random.default_rng(int(turn.seeds[row]))
            if new[row]:
                self._aim_errors[slot] = rng.normal(0, AIM_ERROR_RAD, _ARM_JOINTS)

            arm_targets = chunk.actions[:, row, :_ARM_JOINTS]
            holding_targets = world.hold(turn.slots[[row]])[:, :_ARM_JOINTS]
            is_moving = (arm_targets != holding_targets).any()
            if is_moving:  # Or the errors of a wait would add up.
                jitter = rng.normal(0, JITTER_RAD, arm_targets.shape)
                arm_targets += self._aim_errors[slot] + jitter

            if rng.random() < RELEASE_CHANCE:
                chunk.actions[:, row, _GRIPPER_COLUMN] = OPEN
        return chunk


def capture_failures(folder: Path, scenes: int, seed: int) -> list[BlocksEpisode]:
    """Make each of `RUNS`, and return their failure states, one of each run in turn. No two share a scene."""
    episodes_by_run = []
    for number, run in enumerate(RUNS):
        result = robotrial.run(
            problem=run.problem,
            policy="recovery:Noisy",
            num_episodes=scenes,
            seed=seed + number,
            episode_length_s=run.time_limit_s,
            videos="none",
            output_dir=folder / f"run{number}",
        )
        captured = robotrial.capture(result.folder, folder / f"set{number}", at=run.captured_at)
        source = EpisodeSet(captured.folder)
        episodes_by_run.append(map(source.load, source.indices))

    interleaved = chain.from_iterable(zip_longest(*episodes_by_run))
    return [episode for episode in interleaved if episode is not None]


def choose_states(failures: list[BlocksEpisode], count: int) -> tuple[list[BlocksEpisode], Counter[str]]:
    """Return the first `count` states that are reachable and unsolved, and the counts of those that were passed over.

    The choice is made before the oracle has seen any state.
    """
    chosen: list[BlocksEpisode] = []
    left_out: Counter[str] = Counter()
    screenings = screen(failures, robotrial.RunConfig())
    for episode, screening in zip(failures, screenings, strict=True):
        if screening.goal_holds:
            left_out["goal holds"] += 1
        elif screening.unreachable:
            left_out["unreachable"] += 1
        else:
            chosen.append(replace(episode, index=len(chosen)))
            if len(chosen) == count:
                break
    return chosen, left_out


def kinds_of(episode: BlocksEpisode) -> list[str]:
    """Return the rows of the table that an episode's start state belongs to."""
    world = BlocksWorld(CpuPhysics(1, 1))
    slots = np.array([0])
    world.reset(slots, [episode])
    start = Snapshot.of(world, 0)

    for _ in range(_HOLDING_STEPS):
        world.step(slots, world.hold(slots))
    drift_m = np.abs(world.state.block_pos[0] - start.positions).max()

    free_blocks = [block for block in range(len(episode.blocks)) if block != start.held]
    applies = {
        "A block in the hand": start.held is not None,
        "The hand closed on nothing": start.is_shut,
        "A tilted block": not all(start.is_level(block) for block in free_blocks),
        "A toppled block": any(start.poses[block, 2, 2] < _UPRIGHT_COSINE for block in free_blocks),
        "A block that still falls or slides": drift_m > _RESTING_DISTANCE_M,
        "After a collision": episode.provenance["captured_reason"] == "knocked another block",
    }
    kinds = [kind for kind in applies if applies[kind]]
    return kinds or ["None of these"]


def measure(folder: Path, count: int, seed: int) -> None:
    """Gather `count` failure states, recover from them, and print the recoveries by kind of state."""
    failures = capture_failures(folder, scenes=count * 2 // 5, seed=seed)
    chosen, left_out = choose_states(failures, count)
    write_set(folder / "set", {}, chosen, [])
    robotrial.recover(folder / "set", folder / "dataset", cameras=False, progress=True)
    report = json.loads((folder / "dataset/recovery.json").read_text())

    totals: Counter[str] = Counter()
    recovered: Counter[str] = Counter()
    for episode, state in zip(chosen, report["states"], strict=True):
        kinds = ["All", *kinds_of(episode)]
        totals.update(kinds)
        if state["outcome"] == "recovered":
            recovered.update(kinds)

    print("| State | Recovered |")
    print("|---|---|")
    for kind, total in totals.most_common():
        print(f"| {kind} | {recovered[kind]} of {total} |")
    low, high = wilson(recovered["All"] / len(chosen), len(chosen))
    print(f"95% interval: {low:.1%} to {high:.1%}. Left out beforehand: {dict(left_out)}")


def main() -> None:
    """Read the command line, and measure in the output folder or in a temporary one."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--states", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output-dir", type=Path, help="keep the runs, the sets and the dataset here")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(args.output_dir or Path(scratch), args.states, args.seed)


if __name__ == "__main__":
    main()
