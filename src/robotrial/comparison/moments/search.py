"""The search in one failed trial. It says which branches to play, round by round, and is sent how they ended.

It depends on nothing but those outcomes, so it takes the same course again when it is resumed.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Generator, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from robotrial.comparison.moments import phases
from robotrial.comparison.moments.collapse import Collapse
from robotrial.comparison.moments.model import HARD_SCENE, LOST, NOT_REPEATED, UNPLAYABLE, UNSEARCHED, Moment, Probe
from robotrial.core.trial import call_steps
from robotrial.results.branches import BranchOutcome, BranchSpec, Origin
from robotrial.results.statistics import Rate

Rounds = Generator[list[BranchSpec], list[BranchOutcome], None]
"""Work that yields the branches of each round, and is sent their outcomes."""

MAX_BRANCHES = 100
"""When a failure has had so many, its bracket stays as wide as it then is."""
HARD_SCENE_LOSSES = 20
"""So many losses from the start, and no win, make a hard scene. A chance of 20% gives that in 1% of cases."""
ROUND_SIZE = 4
_QUANTILES = (0.3, 0.45, 0.6, 0.75)
"""Where in the posterior a round's branches start. A loss says less than a win, so they lie around its middle."""
_WIDTH = 5
"""The search goes on until the bracket has at most so many steps."""
_DOUBT = 0.03
"""How likely the collapse may be to lie outside the bracket, on each side."""
_CONFIRMING_BRANCHES = 8
"""So many must have started at the bracket's end or just after it, lest a low chance is taken for none."""
_CLOSING_AFTER = 76
"""After so many branches the collapse is taken to be gradual, and the rest are spent on the bracket's ends."""
_DOUBT_OF_CORE = 0.2
_MAX_ERRORS = 8


class _StoppedError(Exception):
    """No moment can be found in this trial."""


class Search:
    """Finds the steps between which one trial was lost, and until when the oracle could have won it.

    Args:
        origin: The failed trial.
        record: Its record.
        is_won_by_other_seed: Whether the run has a success in its episode. That counts as one win from the start.
        may_skip_calls: Whether the world is known to repeat, which snapshots need.

    Attributes:
        kind: What has been found, as a key of `KINDS`.
        is_prepared: Whether `prepare` has ended, and the trial can be branched.
    """

    def __init__(
        self, origin: Origin, record: dict[str, Any], is_won_by_other_seed: bool = False, may_skip_calls: bool = True
    ) -> None:
        self.origin = origin
        self.kind = UNSEARCHED
        self.is_prepared = False
        self._record = record
        self._is_won_by_other_seed = is_won_by_other_seed
        self._skips_calls = may_skip_calls

        is_ended_by_action = record.get("invalid_action") is not None  # That action is not among its steps.
        self._num_steps = record["episode_len"] + is_ended_by_action
        self._seeds = origin.seeds()
        self._played: dict[BranchSpec, BranchOutcome] = {}
        self._probes: list[tuple[int, BranchOutcome]] = []
        self._takeovers: list[tuple[int, BranchOutcome]] = []
        self._has_oracles_verdict = False

        self._replay: dict[str, Any] | None = None
        self._call_steps = [0]
        self._repeats: bool | None = None
        self._reason: str | None = None

    @property
    def n_branches(self) -> int:
        """How many branches it has had."""
        return len(self._played)

    @property
    def is_stopped(self) -> bool:
        """Whether it has turned out that the trial cannot be branched."""
        return self.kind in (NOT_REPEATED, UNPLAYABLE)

    @property
    def has_met_oracle(self) -> bool:
        """Whether the oracle has begun to take the trial over."""
        return bool(self._takeovers)

    def prepare(self) -> Rounds:
        """Play the trial again by its actions, and then a branch under its own seed, unless that has been done."""
        if not (self.is_prepared or self.is_stopped):
            yield from self._until_stopped(self._prepare())

    def locate(self, noise_level: float) -> Rounds:
        """Close in on the collapse, with branches under other seeds and with this much noise."""
        yield from self.prepare()
        if not self.is_stopped:
            yield from self._until_stopped(self._locate(noise_level))

    def rescue(self) -> Rounds:
        """Bisect for the last step from which the oracle wins. Its own failures are rare, and taken at face value."""
        yield from self._until_stopped(self._rescue())

    def after_first_call(self) -> BranchSpec:
        """A branch that shows whether the seed counts after the first call, if there is a second."""
        return self._branch(self._call_steps[:2][-1], self._next_seed())

    def moment(self) -> Moment:
        """All that is known so far."""
        moment = Moment(
            kind=self.kind,
            steps=self._record["episode_len"],
            step_s=self._record["step_dt_s"],
            probes=_by_step(self._probes),
            repeats=self._repeats,
            n_branches=self.n_branches,
            has_departed=any(outcome.departs for _, outcome in self._probes),
            reason=self._reason,
        )
        if self._replay is None or self.is_stopped:
            return moment

        moment = replace(moment, events=phases.events_of(self._record, self._replay))
        if self._has_oracles_verdict:
            moment = replace(moment, oracle_probes=_by_step(self._takeovers), rescued_until=self._last_rescue())
        if self.kind != LOST:
            return moment

        first, last = self._bracket()
        return replace(
            moment,
            lost_between=(first, last),
            before=_pooled(probe for probe in moment.probes if probe.step <= first),
            after=_pooled(probe for probe in moment.probes if probe.step >= last),
            branch_id=next((probe.branch_id for probe in moment.probes if probe.step == first), None),
            phase=phases.phase_of((first, last), self._record, self._replay),
            sign=phases.first_sign((first, last), self._record),
        )

    # The stages.

    def _prepare(self) -> Rounds:
        own_seed = self.origin.policy_seed
        length = self._record["episode_len"]
        whole = BranchSpec(self.origin, step=length, asked_at=length, seed=own_seed)
        yield from self._play([whole])
        replay = self._played[whole]
        if replay.record is None:
            self._stop(UNPLAYABLE, replay.error)
        assert replay.record is not None
        self._replay = replay.record
        self._call_steps = [step for step in call_steps(replay.record) or [0] if step < self._num_steps]
        self._skips_calls &= replay.record["is_memoryless"]

        check = self._branch(length // 2, own_seed)
        yield from self._play([check])
        self._repeats = self._played[check].is_identical
        if self._skips_calls and not self._repeats:  # It may remember more than it declares.
            self._skips_calls = False
            check = self._branch(length // 2, own_seed)
            yield from self._play([check])
            self._repeats = self._played[check].is_identical
        self.is_prepared = True

    def _locate(self, noise_level: float) -> Rounds:
        while not any(outcome.success for _, outcome in self._probes):
            if len(self._probes) >= HARD_SCENE_LOSSES:
                break
            yield from self._probe([0] * ROUND_SIZE, noise_level)

        wins, _ = self._counts()
        if not wins.any():
            self.kind = HARD_SCENE
            return

        while self.n_branches < MAX_BRANCHES:
            steps = self._next_steps()
            if not steps:
                break
            yield from self._probe(steps, noise_level)
        self.kind = LOST

    def _rescue(self) -> Rounds:
        last_step = self._num_steps - 1
        firsts = [0, last_step]
        if self.kind == LOST:
            firsts = [min(self._bracket()[1], last_step), last_step]
        yield from self._take_over(firsts)
        if self._last_rescue() is None and self.kind == LOST:
            yield from self._take_over([self._bracket()[0]])
        if self._last_rescue() is None:
            yield from self._take_over([0])

        while True:
            rescued = self._last_rescue()
            later = [step for step, _ in self._takeovers if rescued is not None and step > rescued]
            if rescued is None or min(later, default=rescued) - rescued <= _WIDTH:
                break
            yield from self._take_over([(rescued + min(later)) // 2])
        self._has_oracles_verdict = all(outcome.success is not None for _, outcome in self._takeovers)

    # The bracket.

    def _counts(self) -> tuple[np.ndarray, np.ndarray]:
        """The wins and the losses from each step."""
        wins = np.zeros(self._num_steps)
        losses = np.zeros(self._num_steps)
        if self._is_won_by_other_seed:
            wins[0] = 1
        for step, outcome in self._probes:
            counts = wins if outcome.success else losses
            counts[step] += 1
        return wins, losses

    def _bracket(self) -> tuple[int, int]:
        return Collapse(*self._counts()).bracket(_DOUBT)

    def _next_steps(self) -> list[int]:
        """Where the next round's branches start. The list is empty when the bracket is narrow and confirmed."""
        collapse = Collapse(*self._counts())
        first, last = collapse.bracket(_DOUBT)
        if last - first > _WIDTH and len(self._probes) >= _CLOSING_AFTER:
            return self._closing_steps(collapse, first, last)
        if last - first > _WIDTH:
            return self._narrowing_steps(collapse, first, last)
        if last == self._num_steps:
            return []

        num_confirming = sum(last <= step <= last + _WIDTH for step, _ in self._probes)
        return [last] * min(ROUND_SIZE, _CONFIRMING_BRANCHES - num_confirming)

    def _narrowing_steps(self, collapse: Collapse, first: int, last: int) -> list[int]:
        """Around the posterior's middle while that is wide, and then on each side that still leaves doubt."""
        steps = [min(collapse.quantile(share), self._num_steps - 1) for share in _QUANTILES]
        likely_first, likely_last = collapse.bracket(_QUANTILES[0])
        is_win_in_doubt = first < likely_first and likely_last - likely_first <= _WIDTH
        if not is_win_in_doubt:
            return steps
        if last - likely_first <= _WIDTH:  # Only a second win can show that the latest one was no fluke.
            return [likely_first] * ROUND_SIZE
        return [likely_first, *steps[1:]]

    def _closing_steps(self, collapse: Collapse, first: int, last: int) -> list[int]:
        """On both sides of a gradual collapse, most of them on that where the bracket reaches further beyond it."""
        core_first, core_last = collapse.bracket(_DOUBT_OF_CORE)
        early = core_first
        if core_first - first > _WIDTH:
            early = (first + core_first + 1) // 2

        last_win = max((step for step, outcome in self._probes if outcome.success), default=0)
        late = max(core_last, last_win + 1) + _WIDTH  # Nearer, a rare win would only move the end on by a step.
        if late >= last:
            late = core_last
        late = min(late, self._num_steps - 1)

        if last - core_last > core_first - first:
            return [early] + [late] * (ROUND_SIZE - 1)
        return [early] * (ROUND_SIZE - 1) + [late]

    def _last_rescue(self) -> int | None:
        return max((step for step, outcome in self._takeovers if outcome.success), default=None)

    # Playing branches.

    def _branch(self, step: int, seed: int, noise_level: float = 0.0) -> BranchSpec:
        asked_at = self._call_steps[bisect_right(self._call_steps, step) - 1]
        return BranchSpec(self.origin, step, asked_at, seed, noise_level, self._skips_calls)

    def _next_seed(self) -> int:
        return next(self._seeds)

    def _probe(self, steps: Sequence[int], noise_level: float) -> Rounds:
        specs = [self._branch(step, self._next_seed(), noise_level) for step in steps]
        yield from self._play(specs)
        outcomes = [self._played[spec] for spec in specs]
        self._probes += [(step, outcome) for step, outcome in zip(steps, outcomes, strict=True) if outcome.is_scored]

        errors = [outcome.error for outcome in self._played.values() if not outcome.is_scored]
        if len(errors) >= _MAX_ERRORS:
            self._stop(UNPLAYABLE, errors[-1])

    def _take_over(self, steps: Sequence[int]) -> Rounds:
        assert self._replay is not None
        untried = sorted(set(steps) - {step for step, _ in self._takeovers})
        mode = self._replay["actor_control_mode"]
        specs = [BranchSpec(self.origin, step, step, seed=0, by_oracle=True, control_mode=mode) for step in untried]
        outcomes = yield specs
        self._played.update(zip(specs, outcomes, strict=True))
        self._takeovers += zip(untried, outcomes, strict=True)

    def _play(self, specs: list[BranchSpec]) -> Rounds:
        outcomes = yield specs
        self._played.update(zip(specs, outcomes, strict=True))
        for outcome in outcomes:
            if outcome.strayed_at is not None:
                trial = f"episode {self.origin.episode_index}, seed {self.origin.policy_seed}"
                self._stop(
                    NOT_REPEATED, f"In {trial}, the same actions gave another state at step {outcome.strayed_at}."
                )

    def _stop(self, kind: str, reason: str | None) -> None:
        self.kind = kind
        self._reason = reason
        raise _StoppedError

    def _until_stopped(self, rounds: Rounds) -> Rounds:
        try:
            yield from rounds
        except _StoppedError:
            return


def _pooled(probes: Iterable[Probe]) -> Rate:
    counts = [(probe.successes, probe.n) for probe in probes]
    return Rate.of(sum(successes for successes, _ in counts), sum(n for _, n in counts))


def _by_step(branches: Iterable[tuple[int, BranchOutcome]]) -> tuple[Probe, ...]:
    outcomes_by_step = defaultdict(list)
    for step, outcome in branches:
        outcomes_by_step[step].append(outcome)

    probes = []
    for step, outcomes in sorted(outcomes_by_step.items()):
        successes = sum(bool(outcome.success) for outcome in outcomes)
        branch_id = next((outcome.id for outcome in outcomes if outcome.is_kept), None)
        probes.append(Probe(step, successes, len(outcomes), branch_id))
    return tuple(probes)
