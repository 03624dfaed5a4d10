"""Keeping the prompt that a model was sent, where it is not the episode's own."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from robotrial.core.actor import Turn

_PROMPT_KEYS = (
    "prompt",
    "task_name",
    "task",
    "task_description",
    "instruction",
    "language_instruction",
    "task_instruction",
    "language",
    "lang",
    "text",
)
"""What models call their prompt. Such a name may also end a longer key, as in annotation.human.task_description."""
_MAX_CHANGES = 50
"""How many changes of a trial's prompt are kept. A prompt that spells out the robot's state is new at every call."""


class SentPrompts:
    """The prompts that each slot's trial has been sent in place of those that it was given."""

    def __init__(self) -> None:
        self._first_reports: dict[int, dict[str, str]] = {}
        self._changes: dict[int, list[dict[str, Any]]] = {}

    def keep(self, turn: Turn, own: Sequence[str], sent: Sequence[str], is_goal: bool = True) -> None:
        """Take note of one call's prompts.

        Args:
            turn: The trials of the call.
            own: Each trial's prompt before it was rewritten.
            sent: Each trial's prompt as the model got it.
            is_goal: Whether the prompts state the episodes' goals. A low level's are commands.
        """
        rows = zip(turn.slots.tolist(), turn.steps.tolist(), own, sent, strict=True)
        for slot, step, own_prompt, sent_prompt in rows:
            if step == 0:
                self._first_reports[slot] = {}
                self._changes[slot] = []
                if is_goal:
                    self._first_reports[slot] = _first_report(own_prompt, sent_prompt)

            changes = self._changes.setdefault(slot, [])
            last_prompt = changes[-1]["prompt"] if changes else own_prompt
            if sent_prompt != last_prompt and len(changes) < _MAX_CHANGES:
                changes.append({"step": step, "prompt": sent_prompt})

    def report(self, slot: int) -> dict[str, Any]:
        """The keys for the record of a slot's trial. `sent_prompts` is left out where `prompt` says all."""
        report: dict[str, Any] = dict(self._first_reports.get(slot, {}))
        changes = self._changes.get(slot, [])
        changed_only_at_start = "prompt" in report and len(changes) == 1
        if changes and not changed_only_at_start:
            report["sent_prompts"] = changes
        return report


def _first_report(own: str, sent: str) -> dict[str, str]:
    """The record's keys for the prompt of a trial's first call."""
    if sent == own:
        return {}
    if not own:
        return {"prompt": sent}
    return {"prompt": sent, "episode_prompt": own}


def prompts_in(request: Mapping[Any, Any], own: Sequence[str]) -> Sequence[str]:
    """Find the prompt of each row of a transformed request.

    Under an unknown key, a text counts as the prompt if it contains the episode's.

    Args:
        request: A batched request.
        own: The prompt of each row's episode. They are returned for a request that has none.
    """
    candidates = list(_texts_by_name(request, len(own)))
    for key in _PROMPT_KEYS:
        for name, texts in candidates:
            if name == key:
                return texts

    for _, texts in candidates:
        if all(map(_contains_prompt, texts, own)):
            return texts
    return own


def _contains_prompt(text: str, prompt: str) -> bool:
    return bool(prompt) and prompt.lower() in text.lower()


def _texts_by_name(request: Mapping[Any, Any], size: int) -> Iterator[tuple[str, list[str]]]:
    """For each key that holds texts, at any depth: the key's last word, and the text of each row."""
    for key, value in request.items():
        if isinstance(value, Mapping):
            yield from _texts_by_name(value, size)
            continue
        texts = _as_texts(value, size)
        if texts:
            last_word = str(key).replace("/", ".").rpartition(".")[2]
            yield last_word, texts


def _as_texts(value: Any, size: int) -> list[str]:
    """The text of each row, from one text for all rows or one for each. Any other value gives an empty list."""
    if isinstance(value, str | bytes):
        value = [value] * size
    if isinstance(value, np.ndarray) and value.dtype.kind in "SUO":  # Bytes, text or objects.
        value = value.ravel().tolist()
    if not isinstance(value, list | tuple) or len(value) != size:
        return []

    texts = []
    for text in value:
        has_time_axis = isinstance(text, list | tuple) and len(text) == 1
        if has_time_axis:
            text = text[0]
        if isinstance(text, bytes):
            text = text.decode(errors="replace")
        if not isinstance(text, str):
            return []
        texts.append(str(text))
    return texts
