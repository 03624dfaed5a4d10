"""The parts of a goal in words. This needs no PDDL parser, as a page must also be written where none is installed."""

import re
from functools import lru_cache

from robotrial.goals import domain

_ATOM = re.compile(r"\(\s*([a-z][\w-]*)((?:\s+[\w-]+)+)\s*\)", re.IGNORECASE)
_NEGATION = re.compile(r"\(\s*not\s*(\(.*\))\s*\)", re.IGNORECASE)
_RELATIONS = {
    "on_left": "left of",
    "on_right": "right of",
    "on_front": "in front of",
    "on_back": "behind",
    "ori_of": "in orientation",
    "pick_obstructs": "close to",
    "close": "closed",
    "turnon": "turned on",
    "turnoff": "turned off",
}
"""The predicates of the blocks world and of LIBERO that do not read well as they are."""


@lru_cache(maxsize=4096)
def goal_part_in_words(text: str) -> str:
    """A fact or its negation in words, as in "red block on blue block". Any other formula stays as it is."""
    negation = _NEGATION.fullmatch(text)
    atom = _ATOM.fullmatch(negation[1] if negation else text)
    if atom is None:
        return text

    predicate = atom[1].lower()
    subject, *others = map(_noun, atom[2].split())
    relation = _RELATIONS.get(predicate, predicate.replace("_", " "))
    if predicate == "on_table":
        others = []  # There is only one table.
    if negation:
        relation = f"not {relation}"
    return " ".join([subject, relation, *others])


def _noun(name: str) -> str:
    """An object's name in words: "red block" for `block_red`, and "plate 1" for `plate_1`."""
    if name.startswith("block_"):
        adjective = domain.glyph_of(name) or name.removeprefix("block_")
        name = f"{adjective} block"
    return name.replace("_", " ")
