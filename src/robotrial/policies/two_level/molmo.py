"""The questions that Molmo2 is trained on as a high level, and the commands in a model's answers."""

import re

from robotrial.core.commands import DONE, IMAGE_SIZE, PHRASES, UNPARSED, Command, parse_command
from robotrial.helpers.errors import unknown

Y_OFFSET_PX = 5.0
"""ToyBlocks trains Molmo2 to point this far below a block's centre."""
PROMPT_MODES = ("stack_ai2", "stack_extract")

_READ_CHARACTERS = 4000
"""Only this much of the end of an answer is searched for a command."""
_NUMBER = r"\d{1,6}(?:\.\d+)?"
_SKILLS_LONGEST_FIRST = "|".join(sorted(PHRASES, key=len, reverse=True))
_SKILL = re.compile(rf"\b(?:{_SKILLS_LONGEST_FIRST})\b", re.IGNORECASE)
_PIXEL = rf"{_NUMBER} ?, ?{_NUMBER}"
_TARGET = rf"[ >)\]]+(?:(?:next to|to|towards?|beside|of) )?[<(\[]?(?P<target>{_PIXEL})"
_PLAIN_COMMAND = re.compile(rf"(?P<skill>{_SKILL.pattern})[ :<(\[]+(?P<point>{_PIXEL})(?:{_TARGET})?", re.IGNORECASE)
"""A skill with a pixel, as in `pick: (320,180)`, or with two, as in `push left <320, 180> next to <400, 180>`."""
_POINT_TAG = re.compile(r"<points?\b(?P<attributes>[^<>]*)>(?:[^<]*</points?>)?")
_PERCENT_POINT = re.compile(rf'\bx1?="\s*(?P<x>{_NUMBER})"\s+y1?="\s*(?P<y>{_NUMBER})"')
"""A tag's point in percent of the image, as in `x="50.0" y="25.0"`."""
_THOUSANDTHS_POINTS = re.compile(r'\bcoords="(?P<numbers>[\d ]+)')
"""A tag's points in thousandths of the image, as in `coords="1 1 500 250"`."""
_NUMBERS_PER_POINT = 3
"""In `coords`, each point is its number, x and y."""
_LABEL_BEFORE_TAG = re.compile(r"(?:block )?\S+ $")

_PDDL_CONNECTIVE = re.compile(r"\(\s*(not|or|imply|exists|forall)[\s(]")
_PDDL_ON = re.compile(r"\(\s*on\s+([^\s()]+)\s+([^\s()]+)\s*\)")
_PDDL_ON_TABLE = re.compile(r"\(\s*on_table\s+([^\s()]+)")


def question(goal: str, previous_answer: str = "") -> str:
    """The question for Molmo2's next command. It begins with the previous action, if there was one."""
    request = f"{goal}. point to target. predict action."
    previous_action = _previous_action(previous_answer)
    if not previous_action:
        return request
    return f"previous action: {previous_action}. {request}"


def _previous_action(answer: str) -> str:
    """The part of an answer that the next question repeats: its last tag, the label before it and the skill after."""
    if command_text(answer) == DONE:
        return DONE
    tags = list(_POINT_TAG.finditer(answer))
    if not tags:
        return ""

    start = tags[-1].start()
    label = _LABEL_BEFORE_TAG.search(answer[:start])
    if label is not None:
        start = label.start()
    return answer[start:].strip()


def command_text(answer: str, y_offset_px: float = Y_OFFSET_PX) -> str:
    """Find the command in a model's answer.

    Molmo2 may point to other blocks and write a plan first, so the last tag counts. Without a tag the first command
    does, as a chat model goes on to list the later ones.

    Args:
        answer: What the model wrote.
        y_offset_px: How far below its target a tag points.

    Returns:
        The command, as in `pick <320, 180>`, or else `unparsed`.
    """
    answer = answer[-_READ_CHARACTERS:]
    tags = list(_POINT_TAG.finditer(answer))
    if tags:
        return _command_at_last_tag(answer, tags, y_offset_px)

    plain = _PLAIN_COMMAND.search(answer)
    if plain is not None:
        text = f"{plain['skill']} {plain['point']}"
        if plain["target"] and parse_command(text).is_push:
            text += f" {plain['target']}"
        return str(parse_command(text))

    # A command without a point, such as `done`, counts only as the answer's last clause.
    clauses = re.split(r"[.:\n]", answer.strip(" .!*`'\"\r\n"))
    last_clause = clauses[-1].strip(" *`'\"")
    return str(parse_command(last_clause))


def _command_at_last_tag(answer: str, tags: list[re.Match[str]], y_offset_px: float) -> str:
    """The last tag's point, with the last skill after that tag, or else the last between it and the tag before."""
    last_tag = tags[-1]
    skills = _SKILL.findall(answer[last_tag.end() :])
    if not skills:
        start = tags[-2].end() if len(tags) > 1 else 0
        skills = _SKILL.findall(answer[start : last_tag.start()])
    if not skills:
        return UNPARSED

    skill = PHRASES.get(skills[-1].lower(), UNPARSED)
    if skill == DONE:
        return DONE
    shares = _first_point(last_tag["attributes"])
    if shares is None or max(shares) > 1:
        return UNPARSED

    width, height = IMAGE_SIZE
    x = shares[0] * width
    y = max(0.0, shares[1] * height - y_offset_px)
    return str(Command(skill, (x, y)))


def _first_point(attributes: str) -> tuple[float, float] | None:
    """A tag's first point, as shares of the front image's width and height. `None` if it has none in that image."""
    percent = _PERCENT_POINT.search(attributes)
    if percent is not None:
        return float(percent["x"]) / 100, float(percent["y"]) / 100

    thousandths = _THOUSANDTHS_POINTS.search(attributes)
    if thousandths is None:
        return None
    numbers = [float(number) for number in thousandths["numbers"].split()]

    starts_with_image_number = len(numbers) % _NUMBERS_PER_POINT == 1
    if starts_with_image_number:
        image_number = numbers.pop(0)
        if image_number != 1:
            return None
    if not numbers or len(numbers) % _NUMBERS_PER_POINT != 0:
        return None

    _, x, y = numbers[:_NUMBERS_PER_POINT]
    return x / 1000, y / 1000


def goal_prompt(prompt: str, pddl_goal: str | None, mode: str | None, html_v2: bool = False) -> str:
    """Put a goal into the words that a high level was trained on, as in `Stack A B`.

    Args:
        prompt: The episode's prompt. It is returned without a `mode`, or for a goal that is not made of towers.
        pddl_goal: The episode's goal.
        mode: The server's `hl_prompt_mode`.
        html_v2: Whether the server names an `hl_html_v2_variant`. Then only single letters are capitals.
    """
    if not mode:
        return prompt
    if mode not in PROMPT_MODES:
        raise unknown("hl_prompt_mode", str(mode), PROMPT_MODES)
    if mode == "stack_ai2":
        return "Stack Ai2"

    towers = _towers((pddl_goal or "").lower())
    if not towers:
        return prompt

    lines = []
    for tower in towers:
        labels = " ".join(map(_label, tower))
        lines.append(f"Stack {labels}")
    text = "\n".join(lines)
    if html_v2:
        return " ".join(map(_lower_unless_letter, text.split()))
    return text


def _lower_unless_letter(word: str) -> str:
    if len(word) == 1:
        return word
    return word.lower()


def _towers(goal: str) -> list[list[str]]:
    """The towers of a PDDL goal, each from top to bottom. Empty unless it says exactly which block is on which."""
    if _PDDL_CONNECTIVE.search(goal):
        return []
    pairs = _PDDL_ON.findall(goal)
    block_above = {lower: upper for upper, lower in pairs}
    upper_blocks = {upper for upper, _ in pairs}
    lower_blocks = dict.fromkeys([*_PDDL_ON_TABLE.findall(goal), *block_above])
    bases = [block for block in lower_blocks if block not in upper_blocks]

    towers = []
    for base in bases:
        tower = [base]
        while tower[0] in block_above:
            tower.insert(0, block_above.pop(tower[0]))
        towers.append(tower)

    pairs_in_towers = sum(len(tower) - 1 for tower in towers)
    if pairs_in_towers != len(set(pairs)):
        return []
    return towers


def _label(block: str) -> str:
    """The letter or digit on a block. block_l1 and block_3_2 are further copies of the blocks L and 3."""
    label = block.removeprefix("block_")
    label = re.sub(r"_\d+$", "", label)
    label = re.sub(r"(?<=[a-z])\d+$", "", label)
    return label.upper()
