"""Finding a checkpoint's training steps, in a label or in its path."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

_STEPS_IN_PATH = re.compile(
    r"(?<![a-z])(?:checkpoints?|ckpt|steps?)[-_/]"  # A word that announces the steps.
    r"([0-9]{1,12}(?:(?:\.[0-9]+)?[km])?)(?![a-z0-9])"  # The steps, as in 30000 or 1.5k.
)
_PLAIN_NUMBER = re.compile(r"[0-9]{1,12}")
_NUMBER_WITH_SUFFIX = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?)([km])")
_SUFFIX_FACTORS = {"k": 1e3, "m": 1e6}
_MODEL_KEY = re.compile("model|checkpoint|ckpt|^serve$", re.IGNORECASE)


def read_labels(args: dict[str, Any]) -> dict[str, str]:
    """The values of `--label` in a run's stored options, by their keys in lower case."""
    labels = {}
    for label in args.get("label", ()):
        key, _, value = label.partition("=")
        labels[key.lower()] = value
    return labels


def parse_steps(text: str) -> int | None:
    """A number of steps written as 30000, 30_000, 30k or 1.5k. `None` for any other text."""
    text = text.strip().lower().replace("_", "")
    if _PLAIN_NUMBER.fullmatch(text):
        return int(text)
    match = _NUMBER_WITH_SUFFIX.fullmatch(text)
    if match is None:
        return None
    number, suffix = match.groups()
    return round(float(number) * _SUFFIX_FACTORS[suffix])


def steps_in(texts: Iterable[str]) -> int | None:
    """The steps in the last `checkpoint-30000` or `steps_400000` of each path in these texts, if they all agree."""
    steps = set()
    for text in texts:
        for word in text.lower().split():
            numbers = _STEPS_IN_PATH.findall(word)
            if numbers:
                steps.add(parse_steps(numbers[-1]))
    if len(steps) != 1:
        return None
    return steps.pop()


def model_paths(config: dict[str, Any]) -> Iterator[str]:
    """The texts, at any depth of a nested dict, whose keys suggest that they name a model."""
    unvisited = [config]
    while unvisited:
        for key, value in unvisited.pop().items():
            if isinstance(value, dict):
                unvisited.append(value)
            elif isinstance(value, str) and _MODEL_KEY.search(key):
                yield value
