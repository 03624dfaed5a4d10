"""Reading success and stats from an environment's `evaluate()` or its `info`. The reward plays no part."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from robotrial.helpers.errors import InputError
from robotrial.worlds.gym.spaces import to_array

# The two origins of a verdict, as the messages name them.
INFO = "info"
EVALUATE = "evaluate()"


@dataclass(frozen=True)
class Verdict:
    """What an environment has said about the success of one step."""

    success: bool | None
    """`None` if the key is absent. Some environments give it only in an episode's last step."""
    stats: dict[str, float]
    """Every other entry that is a single number."""
    keys: tuple[str, ...]
    """All keys that the environment gave, for the error about a missing one."""
    origin: str
    """Where the verdict was read: `INFO` or `EVALUATE`."""

    def missing(self, key: str, was_cut: bool = False) -> InputError:
        """The error for a verdict that lacks the success `key`.

        Args:
            key: The value of `--success-key`.
            was_cut: Whether the trial ended before the environment's last step.
        """
        listed_keys = ", ".join(map(repr, self.keys)) or "none"
        message = (
            f"The environment's {self.origin} has no key {key!r}; it has {listed_keys}. "
            "Name the key with --success-key, or have the environment report it. Success is never read from the reward."
        )
        if was_cut:
            message += " If it comes only in an episode's last step, raise --episode-length-s: this trial ended sooner."
        return InputError(message)


def judge(said: Any, origin: str, key: str) -> Verdict:
    """Read a verdict from a step's `info` or a result of `evaluate()`.

    Args:
        said: What the environment gave. The entries under its key `stats` count as its own.
        origin: Which of the two it is: `INFO` or `EVALUATE`.
        key: The key of success.

    Raises:
        InputError: If it is no dict, if its success is neither true nor false, or if `evaluate()` gave none.
    """
    if not isinstance(said, Mapping):
        raise InputError(f"The environment's {origin} gave a {type(said).__name__}. Return a dict with {key!r}.")
    entries = said
    if isinstance(said.get("stats"), Mapping):
        entries = {**said["stats"], **said}

    stats = {}
    for name, value in entries.items():
        number = as_number(value)
        if number is not None:
            stats[str(name)] = number

    success = stats.pop(key, None)
    if key in entries and success not in (0, 1):
        raise InputError(
            f"{key!r} in the environment's {origin} is {str(entries[key])[:50]}. It must be true or false, or 1 or 0. "
            "Name another key with --success-key."
        )

    keys = tuple(map(str, entries))
    if success is not None:
        return Verdict(bool(success), stats, keys, origin)
    verdict = Verdict(None, stats, keys, origin)
    if origin == EVALUATE:
        raise verdict.missing(key)
    return verdict


def as_number(value: Any) -> float | None:
    """A single number as a float, also from a list, array or tensor that holds only it. `None` for anything else."""
    if isinstance(value, int | float):
        return float(value)
    if isinstance(value, list | tuple) and len(value) == 1:
        return as_number(value[0])
    if hasattr(value, "__array__"):
        array = to_array(value)
        if array.size == 1 and array.dtype.kind in "biuf":
            return float(array.item())
    return None
