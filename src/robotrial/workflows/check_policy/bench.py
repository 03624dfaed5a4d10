"""What the checks of one policy share: the recorded requests, the means to replay them, and the time that is left."""

import time
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from robotrial.core.policy import SEED, TRIAL_ID
from robotrial.helpers import nested
from robotrial.helpers.errors import PolicyCallError
from robotrial.policies.model.actor import ModelActor
from robotrial.policies.probes.chance import JITTER, chance_of_closeness, gap, spread
from robotrial.policies.probes.prober import Prober, Sample, in_slots
from robotrial.policies.probes.requests import new_ids
from robotrial.workflows.check_policy.rehearsal import Rehearsal

Experiment = Callable[[], np.ndarray]
"""Asks the model, and returns the actions that are of interest."""

_STEADY_REPEATS = 4
_FEWEST_NOISY_REPEATS = 5
_MOST_NOISY_REPEATS = 12
_HOPELESS = 0.2
"""At this p-value, further repeats are not worth their time."""


class OutOfTimeError(Exception):
    """The next call to the model would take a check beyond its time."""


class Bench:
    """Replays a rehearsal's requests to its model.

    Args:
        rehearsal: It has at least one exchange.
        model: The actor that calls the model.
        num_envs: How many trials each worker of the run would play at once.
        is_shared: Whether the model would ever have two trials under way.

    Attributes:
        trials: For each trial of the rehearsal, its first requests.
        deadline: When the present check must end, by `time.monotonic`.
        call_seconds: How long the last call has taken.
        is_noisy: Whether equal requests have been seen to get different actions.
    """

    def __init__(self, rehearsal: Rehearsal, model: ModelActor, num_envs: int, is_shared: bool) -> None:
        self.rehearsal = rehearsal
        self.model = model
        self.num_envs = num_envs
        self.is_shared = is_shared
        self.prober = Prober(model, self._check_time)
        self.trials = rehearsal.samples()
        self.deadline = np.inf
        self.call_seconds = 0.0
        self.is_noisy = False
        self._last_call: float | None = None
        self._rng = np.random.default_rng(0)

    @property
    def first(self) -> Sample:
        """The start of the first trial."""
        return self.trials[0][0]

    def allow(self, seconds: float) -> None:
        """Begin a check that may take so long."""
        self.deadline = time.monotonic() + seconds
        self._last_call = None

    def call(self, sample: Sample, trial_id: int, place: int = 0) -> np.ndarray:
        """The actions for a sample alone, as a call of this trial in this slot."""
        return self.call_rows(sample.request, [sample.row], [trial_id], [place])[0]

    def call_rows(
        self, request: dict[str, Any], rows: Sequence[int], trial_ids: Sequence[int], places: Sequence[int]
    ) -> list[np.ndarray]:
        """The actions for some rows of a request, as one call of these trials in these slots."""
        probe = nested.take_rows(request, rows, len(request[SEED]))
        probe[TRIAL_ID] = np.array(trial_ids, dtype=np.int64)
        return self.prober.send(in_slots(probe, request, places))

    def replay(self, samples: Sequence[Sample], trial_id: int | None = None) -> np.ndarray:
        """All actions for a trial's requests, which are sent alone and in order. Unset: under a new id."""
        if trial_id is None:
            (trial_id,) = new_ids(1).tolist()
        return np.concatenate([self.call(sample, trial_id) for sample in samples])

    def start_or_nothing(self, sample: Sample) -> np.ndarray:
        """The actions for a sample as the start of a trial, or none if the model fails on it."""
        try:
            return self.prober.start(sample)
        except PolicyCallError:
            return np.zeros(0)

    def differ(self, one: Experiment, other: Experiment, tolerance: float = JITTER, level: float = 3e-5) -> bool:
        """Whether two experiments give different actions, by more than the model's noise explains.

        Args:
            one: An experiment.
            other: The same, with one thing changed.
            tolerance: The largest gap that counts as none.
            level: The chance with which mere noise may be taken for a difference.
        """
        ones = [one()]
        others = [other()]
        if gap(ones[0], others[0]) <= tolerance:
            return False

        while len(ones) < _MOST_NOISY_REPEATS:
            experiments = [(one, ones), (other, others)]
            for number in self._rng.permutation(2):  # In a fixed order, a drift would look like a difference.
                experiment, replies = experiments[number]
                replies.append(experiment())

            self.is_noisy |= max(spread(ones), spread(others)) > JITTER
            if not self.is_noisy and len(ones) >= _STEADY_REPEATS:
                return True
            if len(ones) >= _FEWEST_NOISY_REPEATS:
                chance = _chance_of_groups(ones, others, level)
                if chance < level or chance > _HOPELESS:
                    return chance < level
        return False

    def _check_time(self) -> None:
        now = time.monotonic()
        if self._last_call is not None:
            self.call_seconds = now - self._last_call
        self._last_call = now
        if now + self.call_seconds > self.deadline:
            raise OutOfTimeError


def _chance_of_groups(ones: list[np.ndarray], others: list[np.ndarray], level: float) -> float:
    """The p-value of the replies within each of two groups being as close as they are."""
    size = len(ones)
    pairs = [*combinations(range(size), 2), *combinations(range(size, 2 * size), 2)]
    return chance_of_closeness(ones + others, pairs, np.zeros(2 * size), shuffles=round(3 / level))
