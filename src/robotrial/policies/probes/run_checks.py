"""The checks that each worker of a run makes, before it reports its first trial.

They replay requests that the model has already answered on record, as trials of their own, so no trial gains a chance.
"""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np

from robotrial.core.policy import RESET, TRIAL_ID
from robotrial.helpers import nested
from robotrial.helpers.errors import InputError, PolicyCallError
from robotrial.policies.model.actor import ModelActor
from robotrial.policies.model.listener import ModelListener
from robotrial.policies.model.shapes import SWAP_AXES, AxesError
from robotrial.policies.padding import PAD_BATCHES
from robotrial.policies.probes.chance import JITTER, ROUNDING, gap, spread
from robotrial.policies.probes.memory import MemoryLeakError, check_memory, start_past_queue
from robotrial.policies.probes.prober import Prober, Sample, WrongShapeError, is_base_policy
from robotrial.policies.probes.requests import as_new_trials, is_square, shows_axes
from robotrial.policies.toyblocks import has_high_level, is_maniflow, is_stateful
from robotrial.policies.vla_eval import hello

BATCH_BITS = (
    "The last bits of the policy's actions change with the size of its batch, so a trial does not repeat under other "
    "numbers of workers or environments. Add --pad-batches N, to robotrial serve if that starts the policy."
)
UNSTEADY_BITS = (
    "The last bits of the policy's actions change from call to call, so a trial does not repeat. Choose deterministic "
    "kernels, as with torch.use_deterministic_algorithms(True)."
)
BATCH_MATTERS = (
    "The policy gave a trial clearly other actions alone than in the run. Its trials may disturb one another, or "
    "rounding has tipped a choice, which --pad-batches N mends. Run robotrial check-policy with the same flags."
)
FALSE_CLAIM = (
    "The policy declares reproducible, but gave other actions for the same observation and seed, so its trials do not "
    "count as repeatable. Run robotrial check-policy with the same flags."
)
_INCOMPLETE = "The run could not finish its checks of the policy. Run robotrial check-policy with the same flags."

_RETRIES = 4
"""A model that keeps a history of whole batches fails until those of the old size have left it."""
_CONFIRMATIONS = 8
"""Noise passes each with a chance of at most 1 in 4."""


class RunChecks(ModelListener):
    """Listens to a model's calls, and probes it once a trial has ended.

    A `BasePolicy` that remembers nothing is probed at once. Any other model only when the worker has no trial under
    way, and a foreign one only if its axes cannot be told otherwise.

    Args:
        model: The actor that calls the model.
        before_call: Is called before each probe.

    Attributes:
        notes: What the checks have found, for the readers of the results.
        repeats: False once the model has been seen not to repeat.
        ignores_trial_ids: Whether a trial may be played under another id. That holds for a model which declares
            `reproducible` once it has answered a probe as it did the trial, and for a foreign one which does not.
    """

    def __init__(self, model: ModelActor, before_call: Callable[[], None] | None = None) -> None:
        self.notes: list[str] = []
        self.repeats = True
        self._model = model
        self._prober = Prober(model, before_call)
        model.listener = self

        metadata = model.metadata
        is_own = is_base_policy(metadata)
        self.ignores_trial_ids = not is_own and not metadata.get("reproducible")
        self._is_memoryless = is_own and not is_stateful(metadata)
        self._is_replay_due = is_own and not has_high_level(metadata) and not model.unpacks_replies

        wire_fixes_axes = not is_own and (is_maniflow(metadata) or has_high_level(metadata) or hello.KEY in metadata)
        self._are_axes_known = wire_fixes_axes or not model.is_batched
        self._square_shape: tuple[int, ...] | None = None
        self._may_wait_for_idle = self._is_replay_due

        self._sent: dict[str, Any] = {}
        self._latest: dict[str, Any] = {}
        self._first: dict[str, Any] | None = None
        self._first_actions: list[np.ndarray] = []

    def sent(self, request: dict[str, Any]) -> None:
        """Keep a request, until it is known whether the model answers it."""
        if self._is_replay_due and self._first is None:
            self._sent = deepcopy(request)  # A model in this process may write into it.
        elif self._is_replay_due or not self._are_axes_known:
            self._sent = nested.shallow_copy(request)

    def received(self, actions: Iterable[np.ndarray], shape: tuple[int, ...] = ()) -> None:
        """Keep the first exchange and the latest request, and see what the reply's shape says about its axes."""
        self._latest = self._sent
        self._sent = {}
        if shows_axes(shape):
            self._are_axes_known = True
        elif is_square(shape):
            self._square_shape = shape

        if self._is_replay_due and self._first is None and self._latest[RESET].any():
            self._first = self._latest
            self._first_actions = [chunk.copy() for chunk in actions]

    def admit(self, ended_ids: Collection[int], is_idle: bool) -> bool:
        """Make the checks that are due. Returns whether the trials that have ended may be reported.

        If not, the other trials are to play one more round. Its smaller batch shows the axes without any probe. And
        if they are another group, one round behind, they may all end in it and leave the model free to be probed.

        Args:
            ended_ids: The trials that have ended.
            is_idle: Whether no other trial is under way.

        Raises:
            InputError: If the model is shown to confuse its axes, or to carry memory into the next trial.
        """
        are_axes_open = self._square_shape is not None and not self._are_axes_known
        if not (is_idle or self._is_memoryless):
            waits_for_idle = self._may_wait_for_idle
            self._may_wait_for_idle = False
            return not (are_axes_open or waits_for_idle)

        if are_axes_open:
            self._check_axes()
        if self._is_replay_due and self._first is not None:
            self._is_replay_due = False
            self._replay_safely(self._first, ended_ids)
            self._first = None
        return True

    def _check_axes(self) -> None:
        """Ask about one row, for which the two axes differ in length."""
        assert self._square_shape is not None
        size = self._square_shape[0]
        self._prober.retries = _RETRIES
        try:
            start_past_queue(self._prober, Sample(self._latest))
        except WrongShapeError as error:
            # A transform that unpacks the reply may have widened it to the last real batch.
            if error.is_batch_major or not self._model.unpacks_replies:
                raise AxesError(str(error)) from error
        except PolicyCallError as error:
            raise AxesError(
                f"The policy's actions for {size} environments have the shape {self._square_shape}, which does not "
                f"show where their batch axis is, and a call for one environment failed. {error} "
                f"Choose another --num-envs than {size}."
            ) from error
        self._are_axes_known = True

    def _replay_safely(self, request: dict[str, Any], ended_ids: Collection[int]) -> None:
        """Replay a row of the first request, if possible of a trial that has ended. Only a proof stops the run."""
        has_ended = request[RESET] & np.isin(request[TRIAL_ID], list(ended_ids))
        candidates = has_ended if has_ended.any() else request[RESET]
        row = int(candidates.argmax())
        try:
            self._replay(Sample(request, row), self._first_actions[row], bool(has_ended[row]))
        except (AxesError, MemoryLeakError):
            raise
        except (InputError, PolicyCallError) as error:
            self.notes.append(f"{_INCOMPLETE} {error}")

    def _replay(self, first: Sample, real: np.ndarray, has_ended: bool) -> None:
        is_declared = bool(self._model.metadata.get("reproducible"))
        may_hide_queue = len(real) == 1
        self._prober.retries = _RETRIES if may_hide_queue else 0

        if may_hide_queue:
            last_row = Sample(self._latest).size - 1
            replies = check_memory(self._prober, first, Sample(self._latest, last_row), real).first
        elif is_declared or self._model.is_batched:
            replies = [self._prober.start(first)]
            if gap(real, replies[0]) > 0:
                replies.append(self._prober.start(first))
        else:
            return

        alone = replies[0]
        self.ignores_trial_ids = is_declared and gap(real, alone) <= JITTER
        is_steady = spread(replies) == 0
        difference = spread([real, *replies])
        if difference == 0:
            difference = self._gap_to_pair(first, alone)

        if difference == 0:
            return
        if is_steady and (difference <= JITTER or self._follows_batch(first, alone)):
            self._blame_batch(difference, len(alone))
        elif difference <= JITTER:
            self._doubt(UNSTEADY_BITS)
        elif is_declared and not (has_ended and self._repeats_under_own_id(first, real)):
            self._doubt(FALSE_CLAIM)

    def _gap_to_pair(self, first: Sample, alone: np.ndarray) -> float:
        """If the run has only sent one row, by how much a second changes the reply to it."""
        is_padded = bool(self._model.metadata.get(PAD_BATCHES))
        if first.size == 1 and self._model.is_batched and not is_padded:
            with suppress(PolicyCallError, WrongShapeError):  # It may be written for one environment only.
                return gap(self._prober.start(first, copies=2), alone)
        return 0.0

    def _follows_batch(self, first: Sample, alone: np.ndarray) -> bool:
        """Whether a row keeps getting one reply alone and another in a batch. Noise with few values soon would not."""
        if not self._model.is_batched:
            return False
        for _ in range(_CONFIRMATIONS):
            if first.size == 1:
                difference = self._gap_to_pair(first, alone)
            else:
                in_batch = self._prober.send(as_new_trials(first.request, range(first.size)))
                difference = gap(in_batch[first.row], alone)
            if difference == 0 or gap(self._prober.start(first), alone) > 0:
                return False
        return True

    def _blame_batch(self, difference: float, chunk_length: int) -> None:
        """Say what it means that a row's steady reply differs by so much between two batches."""
        pad_size = self._model.metadata.get(PAD_BATCHES)
        if difference <= ROUNDING:
            may_be_size = self._model.is_batched and not pad_size
            self._doubt(BATCH_BITS if may_be_size else UNSTEADY_BITS)
        elif pad_size == chunk_length > 1:
            raise AxesError(
                f"A trial's actions depend on the other rows of its batch, and its chunk is as long as --pad-batches "
                f"{pad_size} makes the batch. {SWAP_AXES}"
            )
        else:
            self._doubt(BATCH_MATTERS)

    def _repeats_under_own_id(self, first: Sample, real: np.ndarray) -> bool:
        """Whether the model repeats itself under an ended trial's own id, as it does if that seeds its noise."""
        (again,) = self._prober.send(nested.take_rows(first.request, [first.row], first.size))
        return gap(again, real) == 0

    def _doubt(self, note: str) -> None:
        self.notes.append(note)
        self.repeats = False
