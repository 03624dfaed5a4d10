"""The `--reasons` of `capture` and `recover`, which choose failed trials by their cause."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from robotrial.helpers.errors import InputError

SUCCESS = "success"
"""The reason of a state that was captured from a trial that succeeded."""

_TIMEOUT = "timeout"
"""ToyBlocks' reason for every failed trial that its task did not end itself. A blocks task ends none."""
_FAILURE = "failure"
"""ToyBlocks' reason for a trial that its task ended as lost."""

logger = logging.getLogger(__name__)


def read_reasons(reasons: str | Sequence[str] | None) -> str | None:
    """The reasons as lower-case words between single spaces, however they were separated. `None` means all."""
    if reasons is None:
        return None
    text = reasons if isinstance(reasons, str) else " ".join(reasons)
    words = re.findall(r"[^\s,;_-]+", text.lower())
    if not words:
        raise InputError("--reasons names no reason. Leave it out to take all, or list some, as in dropped,toppled.")
    return " ".join(words)


def names_success(reasons: str | None) -> bool:
    """Whether the result of `read_reasons` asks for the trials that succeeded."""
    return reasons is not None and SUCCESS in reasons.split()


def choose_causes(reasons: str | None, causes: Iterable[str]) -> set[str]:
    """The causes that `--reasons` names, with a warning if it names others too.

    Args:
        reasons: The result of `read_reasons`.
        causes: The cause of each trial that there is to choose from.

    Raises:
        InputError: If there are trials, and none is chosen.
    """
    counts = Counter(causes)
    if reasons is None or not counts:
        return set(counts)

    chosen = set()
    unmatched = reasons
    for cause in sorted(counts, key=len, reverse=True):
        unmatched, num_matches = re.subn(rf"\b{re.escape(cause)}\b", "", unmatched)
        if num_matches:
            chosen.add(cause)

    other_words = unmatched.split()
    if _TIMEOUT in other_words:
        chosen |= counts.keys() - {SUCCESS}
        other_words = [word for word in other_words if word not in (_TIMEOUT, _FAILURE)]

    if not chosen:
        raise InputError(_not_found(reasons.split(), counts))
    if other_words:
        logger.warning(_not_found(other_words, counts))
    return chosen


def _not_found(words: list[str], counts: Counter[str]) -> str:
    """The sentences that say that no trial has these reasons, and which ones there are."""
    named = " ".join(words)
    present = ", ".join(f"{cause} ({count})" for cause, count in counts.most_common())
    sentences = f"No trial has the reason {named[:200]!r}. --reasons can name {present}."
    if _FAILURE in words:
        sentences += f" A blocks task ends no trial as a {_FAILURE}: as in ToyBlocks, {_TIMEOUT} is every failed one."
    return sentences
