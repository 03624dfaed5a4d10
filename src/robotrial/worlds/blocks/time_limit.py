"""The default time limit of a blocksworld problem, and the note on a limit that is too short for a problem."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from robotrial.config.common import CommonOptions
from robotrial.core.rules import Rules
from robotrial.goals.goal import facts_of
from robotrial.goals.towers import most_moves, required_literals
from robotrial.worlds.blocks import orientations, workcell
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.problem import is_problem_file, read_problem
from robotrial.worlds.blocks.scoring.predicates import stacked_pairs

_USUAL_LIMIT_S = Rules.of(CommonOptions(), workcell.CONTROL_HZ).episode_length_s
_ORACLE_S_PER_MOVE = 4
"""About how long the oracle takes to move a block, or to give it a quarter turn."""
_ALLOWED_S_PER_MOVE = 10


def fitting_time_limit(problem: str | None, as_blocksworld: bool = False, raised_by: float = 0.0) -> float | None:
    """The default time limit in seconds, if `--problem` names a blocksworld problem, and else `None`.

    `read_problem` describes the other arguments, and what is raised.
    """
    if problem is None or not is_problem_file(problem):
        return None
    from_file = read_problem(Path(problem).expanduser(), as_blocksworld, raised_by)
    if not from_file.is_blocksworld:
        return None

    moves = most_moves(from_file.below, from_file.grounded_goal)
    if from_file.held is not None:
        moves += 1
    return float(max(_USUAL_LIMIT_S, _ALLOWED_S_PER_MOVE * moves))


def time_notes(config: CommonOptions, episodes: Sequence[BlocksEpisode]) -> Iterator[str]:
    """A note if the oracle may need more than the usual time limit for an episode, and more than the run's."""
    limit_s = Rules.of(config, workcell.CONTROL_HZ).episode_length_s
    moves = max(map(_moves_and_turns, episodes), default=0)
    if _ORACLE_S_PER_MOVE * moves > max(limit_s, _USUAL_LIMIT_S):
        yield (
            f"The time limit of {limit_s:g} s may be too short for any policy. An episode takes up to {moves} moves of "
            f"a block, and the oracle needs about {_ORACLE_S_PER_MOVE} s for each. "
            f"Give --episode-length-s {_ALLOWED_S_PER_MOVE * moves}."
        )


def _moves_and_turns(episode: BlocksEpisode) -> int:
    """How many moves and quarter turns an episode takes at most, for the towers and orientations of its goal."""
    positions = np.array([block.position for block in episode.blocks])
    goal = episode.goal
    count = most_moves(dict(stacked_pairs(positions, episode.edge)), goal)

    for fact in facts_of(required_literals(goal.condition), "ori_of"):
        axes = workcell.rotation(episode.blocks[fact.subject].quaternion).as_matrix()
        count += len(orientations.shortest_turns(orientations.nearest(axes), {fact.other}) or ())
    return count
