"""Keeping the prompt that a model was sent, where it is not the episode's own."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from robotrial.core.actor import Turn

_KEYS = (
    *("prompt", "task_name", "task", "task_description", "instruction", "language_instruction"),
    *("task_instruction", "language", "lang", "text"),
)
"""What models call their prompt. Such a name may also end a longer key, as in annotation.human.task_description."""
_MAX_KEPT = 50
"""A prompt that spells out the robot's state is new at every call."""


class SentPrompts:
    """What each slot's trial has been sent in place of the prompts that it was given."""

    def __init__(self) -> None:
        self._first: dict[int, dict[str, str]] = {}
        self._changes: dict[int, list[dict[str, Any]]] = {}

    def keep(self, turn: Turn, own: Sequence[str], sent: Sequence[str], is_goal: bool = True) -> None:
        """Take one call's prompts, before and after they were rewritten. A low level's are commands, and no goal."""
        for slot, step, before, after in zip(turn.slots.tolist(), turn.steps.tolist(), own, sent, strict=True):
            if step == 0:
                self._first[slot] = _first_report(before, after) if is_goal else {}
                self._changes[slot] = []
            changes = self._changes.setdefault(slot, [])
            last = changes[-1]["prompt"] if changes else before
            if after != last and len(changes) < _MAX_KEPT:
                changes.append({"step": step, "prompt": after})

    def report(self, slot: int) -> dict[str, Any]:
        """The keys for the record. `sent_prompts` is left out where `prompt` says all."""
        first = self._first.get(slot, {})
        changes = self._changes.get(slot, [])
        if not changes or (first and len(changes) == 1):
            return dict(first)
        return first | {"sent_prompts": changes}


def _first_report(own: str, sent: str) -> dict[str, str]:
    if sent == own:
        return {}
    return {"prompt": sent, "episode_prompt": own} if own else {"prompt": sent}


def prompts_in(request: Mapping[Any, Any], own: Sequence[str]) -> Sequence[str]:
    """The prompt of each row of a transformed request. A request that has none gives the episodes' `own`.

    Under an unknown key, a text counts as the prompt if it contains the episode's.
    """
    texts = list(_texts(request, len(own)))
    for key in _KEYS:
        for name, rows in texts:
            if name == key:
                return rows
    for _, rows in texts:
        if all(prompt and prompt.lower() in text.lower() for prompt, text in zip(own, rows, strict=True)):
            return rows
    return own


def _texts(request: Mapping[Any, Any], size: int) -> Iterator[tuple[str, list[str]]]:
    """The last word of each key that holds one text for every row or one for all, and those texts."""
    for key, value in request.items():
        if isinstance(value, Mapping):
            yield from _texts(value, size)
        elif rows := _as_texts(value, size):
            yield str(key).replace("/", ".").rpartition(".")[2], rows


def _as_texts(value: Any, size: int) -> list[str]:
    if isinstance(value, str | bytes):
        value = [value] * size
    if isinstance(value, np.ndarray) and value.dtype.kind in "SUO":
        value = value.ravel().tolist()
    if not isinstance(value, list | tuple) or len(value) != size:
        return []
    texts = []
    for item in value:
        text = item[0] if isinstance(item, list | tuple) and len(item) == 1 else item  # With a time axis.
        if isinstance(text, bytes):
            text = text.decode(errors="replace")
        if not isinstance(text, str):
            return []
        texts.append(str(text))
    return texts
