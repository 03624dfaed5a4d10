"""The questions that Molmo2 is trained on as a high level, and the commands in a model's answers."""

import re

from robotrial.core.commands import DONE, IMAGE_SIZE, SKILLS, UNPARSED, Command, parse_command
from robotrial.helpers.errors import unknown

Y_OFFSET_PX = 5.0
"""ToyBlocks trains Molmo2 to point this far below a block's centre."""
PROMPT_MODES = ("stack_ai2", "stack_extract")

_READ_CHARACTERS = 4000
_SKILL = re.compile(rf"\b(?:{'|'.join(sorted(SKILLS, key=len, reverse=True))})\b", re.IGNORECASE)
_NUMBER = r"\d{1,6}(?:\.\d+)?"
_PLAIN = re.compile(rf"{_SKILL.pattern}[ :<(\[]+({_NUMBER}) ?, ?({_NUMBER})", re.IGNORECASE)
_TAG = re.compile(r"<points?\b([^<>]*)>(?:[^<]*</points?>)?")
_PERCENT = re.compile(rf'\bx1?="\s*({_NUMBER})"\s+y1?="\s*({_NUMBER})"')
_THOUSANDTHS = re.compile(r'\bcoords="([\d ]+)')
_LABEL = re.compile(r"(?:block )?\S+ $")


def question(goal: str, previous_answer: str = "") -> str:
    """It repeats the last answer's target and skill, with the label before them."""
    earlier = ""
    if tags := list(_TAG.finditer(previous_answer)):
        label = _LABEL.search(previous_answer[: tags[-1].start()])
        earlier = previous_answer[(label or tags[-1]).start() :].strip()
    if command_text(previous_answer) == DONE:
        earlier = DONE
    return f"previous action: {earlier}. " * bool(earlier) + f"{goal}. point to target. predict action."


def command_text(answer: str, y_offset_px: float = Y_OFFSET_PX) -> str:
    """The command in an answer, as `pick <320, 180>`, or else `unparsed`.

    Molmo2 may point to other blocks and write a plan first, so the last tag counts. Without a tag the first command
    does, as a chat model goes on to list the later ones.

    Args:
        y_offset_px: How far below its target a tag points.
    """
    answer = answer[-_READ_CHARACTERS:]
    if tags := list(_TAG.finditer(answer)):
        return _pointed(answer, tags, y_offset_px)
    if plain := _PLAIN.search(answer):
        return _checked(f"{_SKILL.findall(plain[0])[0]} {plain[1]},{plain[2]}")
    return _checked(re.split(r"[.:\n]", answer.strip(" .!*`'\"\r\n"))[-1].strip(" *`'\""))


def _pointed(answer: str, tags: list[re.Match[str]], y_offset_px: float) -> str:
    after, before = answer[tags[-1].end() :], answer[tags[-2].end() if tags[1:] else 0 : tags[-1].start()]
    skills = _SKILL.findall(after)[-1:] or _SKILL.findall(before)[-1:]
    if not skills:
        return UNPARSED
    if skills[0].lower() == DONE:
        return DONE
    if (shares := _shares(tags[-1][1])) is None or max(shares) > 1:
        return UNPARSED
    point = shares[0] * IMAGE_SIZE[0], max(0.0, shares[1] * IMAGE_SIZE[1] - y_offset_px)
    return str(Command(skills[0].lower(), point))


def _shares(attributes: str) -> tuple[float, float] | None:
    """A tag's first point, as shares of the front image's width and height."""
    if found := _PERCENT.search(attributes):
        return float(found[1]) / 100, float(found[2]) / 100
    numbers = found[1].split() if (found := _THOUSANDTHS.search(attributes)) else []
    if len(numbers) % 3 == 1:  # Each point is its number, x and y. The image's number may stand before them all.
        image, *numbers = numbers
        numbers = numbers if float(image) == 1 else []
    return (float(numbers[1]) / 1000, float(numbers[2]) / 1000) if numbers and len(numbers) % 3 == 0 else None


def _checked(text: str) -> str:
    return str(parse_command(text))


def goal_prompt(prompt: str, pddl_goal: str | None, mode: str | None, html_v2: bool = False) -> str:
    """The goal in the words of a server's `hl_prompt_mode`. One that is not made of towers keeps its `prompt`.

    Args:
        html_v2: Whether the server names an `hl_html_v2_variant`. Then only single letters are capitals.
    """
    if not mode:
        return prompt
    if mode not in PROMPT_MODES:
        raise unknown("hl_prompt_mode", str(mode), PROMPT_MODES)
    if mode == "stack_ai2":
        return "Stack Ai2"
    text = "\n".join(" ".join(["Stack", *map(_label, tower)]) for tower in _towers((pddl_goal or "").lower()))
    if html_v2:
        text = " ".join(word if len(word) == 1 else word.lower() for word in text.split())
    return text or prompt


def _towers(goal: str) -> list[list[str]]:
    """Each from top to bottom. Empty unless the goal says exactly which block is on which."""
    if re.search(r"\(\s*(not|or|imply|exists|forall)[\s(]", goal):
        return []
    pairs = set(found := re.findall(r"\(\s*on\s+([^\s()]+)\s+([^\s()]+)\s*\)", goal))
    above, towers = {lower: upper for upper, lower in found}, []
    bases = [*re.findall(r"\(\s*on_table\s+([^\s()]+)", goal), *above]
    for base in dict.fromkeys(base for base in bases if all(base != upper for upper, _ in pairs)):
        towers.append(tower := [base])
        while tower[0] in above:
            tower.insert(0, above.pop(tower[0]))
    return towers if sum(len(tower) - 1 for tower in towers) == len(pairs) else []


def _label(block: str) -> str:
    """block_l1 and block_3_2 are further copies of the blocks L and 3."""
    return re.sub(r"(?<=[a-z])\d+$", "", re.sub(r"_\d+$", "", block.removeprefix("block_"))).upper()
