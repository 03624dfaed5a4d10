"""What the blocks world's axes of physics do to the oracle, and to a policy that is blind to them.

python benchmarks/varied_blocks.py [PROBLEM ...] [--axes NAME[=LEVEL,...] ...] [--scenes N] [--workers N]

The blind policy plays the actions with which the oracle solved the unvaried scene.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from oracle import play

from robotrial.core.actor import Actor, Chunk, Turn
from robotrial.core.trial import Trial
from robotrial.core.variation import Setting
from robotrial.core.world import World
from robotrial.runner.config import RunConfig
from robotrial.variations.drawing import draw_variation
from robotrial.variations.registry import find_axis
from robotrial.worlds.blocks.task import BlocksTask
from robotrial.worlds.blocks.world import BlocksWorld

_SETTLING_STEPS = 10


class BlindActor(Actor):
    """Plays the actions of earlier trials, by the index of their episodes."""

    def __init__(self, trials: list[Trial]) -> None:
        self._actions = [trial.actions for trial in trials]

    def act(self, world: World, turn: Turn) -> Chunk:
        """All actions of each trial, and then its last one until the longest has ended."""
        assert isinstance(world, BlocksWorld)
        recorded = [self._actions[world.episodes[slot].index] for slot in turn.slots.tolist()]
        steps = np.arange(max(map(len, recorded)) + _SETTLING_STEPS)
        actions = [each[steps.clip(max=len(each) - 1)] for each in recorded]
        return Chunk(np.stack(actions, axis=1), done=np.ones(len(recorded), dtype=bool))


def solved(trials: list[Trial]) -> int:
    """How many of the trials succeeded."""
    return sum(trial.record["success"] is True for trial in trials)


def cell(task: BlocksTask, plain: list[Trial], setting: Setting) -> str:
    """The level, and its numbers of valid scenes, of the oracle's successes and of the blind policy's."""
    source = task.source()
    variations = [draw_variation([setting], source.load(index), task) for index in range(len(plain))]
    scenes = [variation.scene for variation in variations if variation.left_out is None]
    if not scenes:
        return f"{setting.level}: 0"
    return f"{setting.level}: {len(scenes)} / {solved(play(scenes))} / {solved(play(scenes, BlindActor(plain)))}"


def main() -> None:
    """Print a row of a Markdown table for each problem and axis."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=["stack2"])
    parser.add_argument("--axes", nargs="*", help="unset: all that change the physics, at their default levels")
    parser.add_argument("--scenes", type=int, default=50)
    parser.add_argument("--workers", type=int, default=1)
    args = parser.parse_args()

    print("Each cell is level: valid scenes / solved by the oracle / solved blindly.")
    for problem in args.problems:
        task = BlocksTask(RunConfig(problem=problem))
        plain = play([task.source().load(index) for index in range(args.scenes)])
        print(f"| `{problem}` | unvaried | {solved(plain)} |", flush=True)

        names = args.axes or [axis.name for axis in task.scene_axes() if axis.affects == "physics"]
        with ProcessPoolExecutor(args.workers) as pool:
            rows = {}
            for text in names:
                name, _, level_texts = text.partition("=")
                axis = find_axis(name, task)
                levels = map(axis.read_level, level_texts.split(",")) if level_texts else axis.levels
                rows[name] = pool.map(partial(cell, task, plain), [Setting(name, level) for level in levels])
            for name, cells in rows.items():
                print(f"| `{problem}` | `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
