"""Sending probes to a model. A probe is a request that belongs to no trial of the run."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from robotrial.core.actor import Actor
from robotrial.core.policy import SEED, SLOT
from robotrial.helpers import nested
from robotrial.helpers.errors import InputError, PolicyCallError
from robotrial.policies.model.actor import ModelActor
from robotrial.policies.model.shapes import SWAP_AXES, as_chunk, is_batch_major
from robotrial.policies.probes.requests import as_new_trials
from robotrial.policies.two_level.actor import TwoLevelActor
from robotrial.policies.two_level.learned import LearnedLowLevel

logger = logging.getLogger(__name__)

_ANNOUNCED_KEYS = {"reproducible", "stateful", "exclusive"}


class WrongShapeError(InputError):
    """The actions in the reply to a probe do not fit its batch."""

    def __init__(self, shape: tuple[int, ...], size: int) -> None:
        self.shape = shape
        self.is_batch_major = is_batch_major(shape, size)
        mend = f"Return (T, {size}, D) or ({size}, D): the size of the batch changes from call to call."
        if self.is_batch_major:
            mend = SWAP_AXES
        super().__init__(f"For a batch of {size}, the policy returned actions of shape {shape}. {mend}")


@dataclass(frozen=True)
class Sample:
    """One row of a batched request that a trial has sent."""

    request: dict[str, Any]
    row: int = 0

    @property
    def size(self) -> int:
        """How many rows the whole request has."""
        return len(self.request[SEED])


class Prober:
    """Asks a model on behalf of a check.

    Args:
        model: The actor that calls the model.
        before_call: Is called before each call to the model. It may raise to end a check.

    Attributes:
        retries: How many failed calls may still be sent again.
    """

    def __init__(self, model: ModelActor, before_call: Callable[[], None] | None = None) -> None:
        self.model = model
        self.retries = 0
        self._before_call = before_call

    def start(self, sample: Sample, copies: int = 1) -> np.ndarray:
        """The (T, D) actions for a sample as the start of a new trial, in a batch of so many copies of itself."""
        probe = as_new_trials(sample.request, [sample.row] * copies)
        return self.send(in_slots(probe, sample.request, range(copies)))[0]

    def send(self, request: dict[str, Any]) -> list[np.ndarray]:
        """The (T, D) actions for each row of a batched request, as the model returns them.

        Raises:
            PolicyCallError: If a call fails.
            InputError: If the reply has no actions, or they do not fit the batch.
        """
        size = len(request[SEED])
        if self.model.is_batched:
            return list(self._chunk(request, size).swapaxes(0, 1))
        return [self._chunk(nested.row_of(request, row, size), None)[:, 0] for row in range(size)]

    def _chunk(self, request: dict[str, Any], size: int | None) -> np.ndarray:
        received = self._call(request)
        chunk = as_chunk(received, size)
        if chunk is None:
            raise WrongShapeError(received.shape, size or 1)
        return chunk

    def _call(self, request: dict[str, Any]) -> np.ndarray:
        while True:
            if self._before_call is not None:
                self._before_call()
            try:
                return self.model.ask_aside(nested.shallow_copy(request))
            except PolicyCallError as error:
                logger.debug("A call to the policy failed during a check: %s", error)
                if self.retries == 0:
                    raise
                self.retries -= 1


def in_slots(probe: dict[str, Any], request: dict[str, Any], places: Sequence[int]) -> dict[str, Any]:
    """A probe whose rows are in these of the client's slots, counted from the first slot of a real request."""
    if SLOT not in request:
        return probe
    return probe | {SLOT: request[SLOT].min() + np.array(places, dtype=np.int64)}


def model_of(actor: Actor) -> ModelActor | None:
    """The part of an actor that gets the actions from a model, or `None` if they are scripted."""
    if isinstance(actor, TwoLevelActor) and isinstance(actor.low, LearnedLowLevel):
        return actor.low.model
    if isinstance(actor, ModelActor):
        return actor
    return None


def is_base_policy(metadata: Mapping[str, Any]) -> bool:
    """Whether a model is a `BasePolicy`, served or not, and so is bound by that contract. Any other is foreign."""
    return metadata.keys() >= _ANNOUNCED_KEYS
