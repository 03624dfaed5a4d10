"""A checkpoint's training steps, from a label or from its path."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

_IN_PATH = re.compile(r"(?<![a-z])(?:checkpoints?|ckpt|steps?)[-_/]([0-9]{1,12}(?:(?:\.[0-9]+)?[km])?)(?![a-z0-9])")
_MODEL_KEY = re.compile("model|checkpoint|ckpt|^serve$", re.IGNORECASE)


def read_labels(args: dict[str, Any]) -> dict[str, str]:
    """The labels in a run's stored configuration."""
    return {key.lower(): value for key, _, value in (label.partition("=") for label in args.get("label", ()))}


def parse_steps(text: str) -> int | None:
    """Reads 30000, 30_000, 30k and 1.5k."""
    match = re.fullmatch(r"([0-9]{1,12})|([0-9]{1,9}(?:\.[0-9]+)?)([km])", text.strip().lower().replace("_", ""))
    if match is None:
        return None
    return int(match[1]) if match[1] else round(float(match[2]) * {"k": 1e3, "m": 1e6}[match[3]])


def steps_in(texts: Iterable[str]) -> int | None:
    """The last `checkpoint-30000` or `steps_400000` of each path in these texts, if they agree."""
    found = (_IN_PATH.findall(word) for text in texts for word in text.lower().split())
    steps = {parse_steps(matches[-1]) for matches in found if matches}
    return steps.pop() if len(steps) == 1 else None


def model_paths(config: dict[str, Any]) -> Iterator[str]:
    """The texts, at any depth, whose keys suggest a model."""
    waiting = [config]
    while waiting:
        for key, value in waiting.pop().items():
            if isinstance(value, dict):
                waiting.append(value)
            elif isinstance(value, str) and _MODEL_KEY.search(key):
                yield value
