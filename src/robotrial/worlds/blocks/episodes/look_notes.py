"""What a reader should know about the looks of a problem file's blocks, if a policy is to find them in a picture."""

from collections import Counter
from collections.abc import Iterator

from robotrial.goals import domain
from robotrial.goals.syntax import Atom, Formula, parse_goal
from robotrial.worlds.blocks.episodes.episode import Block, BlocksEpisode
from robotrial.worlds.blocks.workcell import Vector


def look_notes(episode: BlocksEpisode) -> Iterator[str]:
    """Notes on the labels that are not the blocks' names, and on the goal's blocks that look like another."""
    labelled = [block for block in episode.blocks if block.glyph and not domain.glyph_of(block.name)]
    renamed = [f"{block.name} as {block.glyph}" for block in labelled if block.glyph != block.name.upper()]
    if renamed:
        yield f"Pictures and prompts show {', '.join(renamed)}."

    counts = Counter(map(_look, episode.blocks))
    in_goal = set(_arguments(parse_goal(episode.pddl_goal)))
    ambiguous = [block.name for block in episode.blocks if block.name in in_goal and counts[_look(block)] > 1]
    if ambiguous:
        mend = "Name each block after a colour or a letter of its own, as in block_red or block_a"
        if not all(domain.color_of(name) or domain.glyph_of(name) for name in ambiguous):
            mend += ", or add --blocksworld, which labels them"
        yield (
            f"A policy that has only pictures cannot tell which block is {' or '.join(ambiguous)}, as another looks "
            f"the same. {mend}."
        )


def _look(block: Block) -> str | Vector:
    return block.glyph or block.color


def _arguments(formula: Formula) -> Iterator[str]:
    """The objects and variables that a formula has as arguments."""
    if isinstance(formula, Atom):
        yield from formula.args
    else:
        for part in formula.parts:
            yield from _arguments(part)
