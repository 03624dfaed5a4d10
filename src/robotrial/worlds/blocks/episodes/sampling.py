"""Unseen scenes for a problem. A scene depends on the problem, the seed and its index, and nothing else.

The order of the random draws is part of every scene. Users compare runs on them, so it must not change.
"""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from robotrial.core.episode import FORMER_SHA256, EpisodeSource
from robotrial.goals.english import to_english
from robotrial.goals.labels import with_labels
from robotrial.goals.syntax import parse_goal
from robotrial.helpers.errors import InputError
from robotrial.helpers.hashing import digest
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes import builtin, layouts
from robotrial.worlds.blocks.episodes.arrangement import ROOMY_SPACING as ROOMY_SPACING
from robotrial.worlds.blocks.episodes.episode import Block, BlocksEpisode
from robotrial.worlds.blocks.episodes.in_hand import with_block_in_hand
from robotrial.worlds.blocks.episodes.in_view import IMAGE_MARGIN as IMAGE_MARGIN
from robotrial.worlds.blocks.episodes.problem import is_problem_file, read_problem, warn_of_unread_ranges
from robotrial.worlds.blocks.workcell import Gains


class ProblemSource(EpisodeSource):
    """Samples any number of episodes for a problem.

    Args:
        problem: The name of a built-in problem, or the path of a PDDL file.
        seed: Another seed gives other scenes.
        gains: The robot's gains in every episode.
        preset: The room that they are drawn in.
        tied_ranges: Whether the ranges of a problem file may move its blocks, as those of a built-in problem do.
        as_blocksworld: Whether a problem file is a blocksworld problem even if all its words are ToyBlocks'.
        raised_by: How far the run will raise the table of each episode, in metres. It lowers the limit of towers.

    Raises:
        InputError: If there is no such problem, or if its file is not valid.
    """

    def __init__(
        self,
        problem: str,
        seed: int = 0,
        gains: Gains = workcell.ROBOTS[workcell.DEFAULT_ROBOT],
        preset: str = workcell.DEFAULT_PRESET,
        tied_ranges: bool = False,
        as_blocksworld: bool = False,
        raised_by: float = 0.0,
    ) -> None:
        self._separates_ranges = False
        self._preset = preset
        self._seed = seed
        self._gains = gains
        self._draw_problem: builtin.Family

        if is_problem_file(problem):
            path = Path(problem).expanduser()
            from_file = read_problem(path, as_blocksworld, raised_by)
            warn_of_unread_ranges(path)
            self.name = path.stem
            self._identity = from_file.identity
            self._draw_problem = lambda rng: from_file
            self._separates_ranges = from_file.ranges.can_move_blocks and not tied_ranges
        else:
            self.name = problem
            self._identity = problem.lower()
            self._draw_problem = builtin.family(problem)

    def load(self, index: int) -> BlocksEpisode:
        """Sample the episode with this index. Raises `InputError` if its blocks do not fit on the table."""
        if not self._separates_ranges:
            return self._sample(index, layouts.tied_layout)

        episode = self._sample(index, layouts.separate_layout)
        with suppress(InputError):  # Then no earlier run has had this episode.
            episode.provenance[FORMER_SHA256] = self._sample(index, layouts.tied_layout).digest()
        return episode

    def fingerprint(self) -> str:
        """A hash of the problem and the seed."""
        return digest([self._identity, self._seed])

    def provenance(self) -> dict[str, Any]:
        """The problem's name and the seed."""
        return {"problem": self.name, "seed": self._seed}

    def _sample(self, index: int, lay_out: layouts.LayOut) -> BlocksEpisode:
        rng = np.random.default_rng([self._seed, index])
        problem = self._draw_problem(rng)

        ranges = problem.ranges
        edge = rng.uniform(*ranges.block_size_range)
        friction = rng.uniform(*ranges.friction_range)
        table_height = workcell.TABLE_TOP + rng.uniform(*ranges.table_height_range)
        layout = lay_out(problem, edge, table_height, layouts.sample_front_camera(ranges, rng), rng)

        blocks = []
        poses = zip(layout.positions.tolist(), layout.quaternions, strict=True)
        for (name, types), (position, quaternion) in zip(problem.blocks, poses, strict=True):
            block = Block.named(name, tuple(position), quaternion, types)
            if name in problem.labels:
                block = replace(block, glyph=problem.labels[name])
            blocks.append(block)

        episode = BlocksEpisode(
            index=index,
            prompt=_prompt_for(problem.goal, tuple(problem.labels.items()), problem.is_blocksworld),
            pddl_goal=problem.goal,
            blocks=tuple(blocks),
            edge=edge,
            block_friction=friction,
            table_friction=friction,
            table_top=(*workcell.TABLE_CENTER, table_height),
            gains=self._gains,
            cameras=(layout.camera, workcell.WRIST_CAMERA),
            preset=self._preset,
            provenance={"source_problem": self.name},
        )
        if problem.held is None:
            return episode
        return with_block_in_hand(episode, problem.held, problem.orientations.get(problem.held, 0))


@lru_cache(maxsize=1024)
def _prompt_for(goal: str, labels: tuple[tuple[str, str], ...], says_bases: bool) -> str:
    """A goal in English, with the blocks named as they look."""
    return to_english(with_labels(parse_goal(goal), dict(labels)), says_bases)
