"""Success and stats, from an environment's `evaluate()` or its `info`. The reward plays no part."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from robotrial.helpers.errors import InputError
from robotrial.worlds.gym.spaces import to_array

INFO = "info"
EVALUATE = "evaluate()"


@dataclass(frozen=True)
class Verdict:
    success: bool | None
    """`None` if the key is absent. Some environments give it only in an episode's last step."""
    stats: dict[str, float]
    keys: tuple[str, ...]
    origin: str

    def missing(self, key: str, was_cut: bool = False) -> InputError:
        """`was_cut` says that the trial ended before the environment's last step."""
        message = (
            f"The environment's {self.origin} has no key {key!r}; it has {', '.join(map(repr, self.keys)) or 'none'}. "
            "Name the key with --success-key, or have the environment report it. Success is never read from the reward."
        )
        if was_cut:
            message += " If it comes only in an episode's last step, raise --episode-length-s: this trial ended sooner."
        return InputError(message)


def judge(said: Any, origin: str, key: str) -> Verdict:
    """`said` is what the `origin` gave: `INFO` or `EVALUATE`."""
    if not isinstance(said, Mapping):
        raise InputError(f"The environment's {origin} gave a {type(said).__name__}. Return a dict with {key!r}.")
    values = {**said["stats"], **said} if isinstance(said.get("stats"), Mapping) else said
    stats = {str(name): number for name, value in values.items() if (number := as_number(value)) is not None}
    success = stats.pop(key, None)
    if key in values and success not in (0, 1):
        raise InputError(
            f"{key!r} in the environment's {origin} is {str(values[key])[:50]}. It must be true or false, or 1 or 0. "
            "Name another key with --success-key."
        )
    verdict = Verdict(None if success is None else bool(success), stats, tuple(map(str, values)), origin)
    if success is None and origin == EVALUATE:
        raise verdict.missing(key)
    return verdict


def as_number(value: Any) -> float | None:
    """`None` for anything but a single number."""
    if isinstance(value, int | float):
        return float(value)
    if isinstance(value, list | tuple) and len(value) == 1:
        return as_number(value[0])
    if hasattr(value, "__array__") and (array := to_array(value)).size == 1 and array.dtype.kind in "biuf":
        return float(array.item())
    return None
