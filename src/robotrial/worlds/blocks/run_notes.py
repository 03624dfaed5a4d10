"""What a reader of a run's results should know about its objects, its options and its goals."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from robotrial.config.text import no_effect
from robotrial.goals import domain
from robotrial.goals.goal import Literal, literals
from robotrial.goals.towers import has_forked_tower
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.in_view import HIGHEST_IN_VIEW, is_in_view, is_too_high_to_see
from robotrial.worlds.blocks.episodes.labelled import look_notes
from robotrial.worlds.blocks.options import BlocksOptions
from robotrial.worlds.blocks.scoring.at_start import start_state
from robotrial.worlds.blocks.scoring.notes import shape_notes, size_notes
from robotrial.worlds.blocks.time_limit import time_notes


def run_notes(
    config: BlocksOptions, episodes: Sequence[BlocksEpisode], source_objects: Mapping[str, tuple[str, ...]]
) -> list[str]:
    """The notes on a run.

    Args:
        config: The run's options.
        episodes: Its first episodes.
        source_objects: The declared types of the objects that its other episodes may have, by name.
    """
    objects = dict(source_objects)
    for episode in episodes:
        objects.update({block.name: block.types for block in episode.blocks})

    return [
        *shape_notes(objects),
        *size_notes(episodes),
        *_option_notes(config, episodes),
        *_goal_notes(config, episodes),
        *_problem_notes(config, episodes),
    ]


def _option_notes(config: BlocksOptions, episodes: Sequence[BlocksEpisode]) -> Iterator[str]:
    if config.physics == "gpu":
        yield "GPU physics repeats only statistically: a rerun gives other trajectories."
    if config.problem is None:
        for name in filter(config.is_given, ("seed", "problem_ranges")):
            yield no_effect(name, "these episodes are stored, not sampled")
    if config.track_collisions and not config.collision_filter_body_names:
        yield "As in ToyBlocks, self_collision_count counts only the collision filters' pairs. Without any it is 0."
    if config.use_render_params:
        yield (
            "--use-render-params gives each episode its recorded cameras. Its sky, materials and lights need "
            "Isaac Sim's renderer, and are not reproduced."
        )
    if config.init_after_hl_action and not all(episode.provenance["init_frame_index"] for episode in episodes):
        yield "Some episodes have no action that --init-after-hl-action names. They run from the beginning."


def _goal_notes(config: BlocksOptions, episodes: Sequence[BlocksEpisode]) -> Iterator[str]:
    used: set[Literal] = set()
    for episode in episodes:
        for conjunct in episode.goal.conjuncts:
            used.update(literals(conjunct))

    if not config.strict_sides and any(literal.predicate in domain.SIDES for literal in used):
        yield (
            "As in ToyBlocks, on_left, on_right, on_front and on_back are graded without regard to the side. "
            "--strict-sides checks it."
        )
    if any(literal.predicate == "ori_of" and literal.other < 0 for literal in used):
        yield "A goal names an orientation other than o1 to o24. No block ever has it."


def _problem_notes(config: BlocksOptions, episodes: Sequence[BlocksEpisode]) -> Iterator[str]:
    if config.problem is None or not episodes:
        return
    yield from look_notes(episodes[0])  # A file has the same blocks in each.
    if has_forked_tower(episodes[0].goal):
        yield "No towers satisfy the goal: it asks for two blocks on one, or for one block on two supports."
    yield from time_notes(config, episodes)
    yield from _view_notes(config, episodes)


def _view_notes(config: BlocksOptions, episodes: Sequence[BlocksEpisode]) -> Iterator[str]:
    too_high: list[bool] = []  # For each block that is not in view.
    for episode in episodes:
        positions = np.array([block.position for block in episode.blocks])
        is_in_hand = start_state(episode).held[0] if episode.gripper_closed else False
        is_unseen = ~(is_in_view(positions, episode.edge, episode.cameras[0]) | is_in_hand)
        too_high += is_too_high_to_see(positions[is_unseen], episode.edge).tolist()

    if any(too_high):
        yield (
            "In some episodes, the top of a tower starts at or beyond the edge of the front camera's picture. "
            f"Use smaller cubes, with ;block_size_range, so that towers are under {HIGHEST_IN_VIEW} m."
        )
    if all(too_high):
        return
    if config.eval_table_z_offset:
        yield (
            "In some episodes, a block starts at or beyond the edge of the front camera's picture. "
            "The spots are chosen before --eval-table-z-offset moves the table, so try an offset nearer to 0."
        )
    else:
        yield (
            "In some episodes, every camera that the problem's ranges gave has a block at or beyond the edge of "
            "its picture. Narrow ;block_x_range and ;block_y_range, or the camera's ranges."
        )
