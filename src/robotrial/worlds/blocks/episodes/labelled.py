"""How the blocks of an episode appear to a policy that has only pictures: by their labels, or not apart at all."""

from collections import Counter
from collections.abc import Iterator

from robotrial.goals.labels import has_look, with_labels
from robotrial.goals.syntax import Atom, Formula, parse_goal
from robotrial.worlds.blocks.episodes.episode import Block, BlocksEpisode
from robotrial.worlds.blocks.workcell import Vector


def labelled_goal(episode: BlocksEpisode) -> str:
    """The goal as PDDL, with each labelled block named after its label."""
    labels = _labels_of(episode)
    if not labels:
        return episode.pddl_goal
    return str(with_labels(parse_goal(episode.pddl_goal), labels))


def look_notes(episode: BlocksEpisode) -> Iterator[str]:
    """Notes on the labels that are not the blocks' names, and on the goal's blocks that look like another."""
    renamed = [f"{name} as {label}" for name, label in _labels_of(episode).items() if label != name.upper()]
    if renamed:
        yield f"Pictures and prompts show {', '.join(renamed)}."

    counts = Counter(map(_look, episode.blocks))
    in_goal = set(_arguments(parse_goal(episode.pddl_goal)))
    ambiguous = [block.name for block in episode.blocks if block.name in in_goal and counts[_look(block)] > 1]
    if ambiguous:
        mend = "Name each block after a colour or a letter of its own, as in block_red or block_a"
        if not all(map(has_look, ambiguous)):
            mend += ", or add --blocksworld, which labels them"
        yield (
            f"A policy that has only pictures cannot tell which block is {' or '.join(ambiguous)}, as another looks "
            f"the same. {mend}."
        )


def _labels_of(episode: BlocksEpisode) -> dict[str, str]:
    return {block.name: block.glyph for block in episode.blocks if block.glyph and not has_look(block.name)}


def _look(block: Block) -> str | Vector:
    return block.glyph or block.color


def _arguments(formula: Formula) -> Iterator[str]:
    """The objects and variables that a formula has as arguments."""
    if isinstance(formula, Atom):
        yield from formula.args
    else:
        for part in formula.parts:
            yield from _arguments(part)
