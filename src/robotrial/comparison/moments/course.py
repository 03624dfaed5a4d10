"""The course of the searches in a run's failures: which are under way, within the budget, and with how much noise."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import cycle, islice
from typing import Any

from robotrial.comparison.moments.model import HARD_SCENE, LOST, UNSEARCHED, Moments
from robotrial.comparison.moments.search import ROUND_SIZE, Rounds, Search
from robotrial.results.branches import BranchOutcome, BranchSpec, Origin
from robotrial.results.statistics import Rate

DEFAULT_BUDGET = 20_000

_SIDE_BY_SIDE = 64
"""How many searches share a round. An interruption leaves only these half done."""
_USUAL_BRANCHES = 60
"""A search begins only if the budget has about so many left for it, and for each that is under way."""
_USUAL_TAKEOVERS = 6
_LEAST_RESERVE = 12

_PILOT_TRIALS = 4
_PILOT_ROUNDS = 4
"""If no branch of those trials departs from its trial in so many rounds, the policy is taken to ignore its seed."""
_NOISE_LEVELS = (0.2, 0.06, 0.02)
"""The first of these that the policy's successes can bear is used."""
_LEVEL_WITHOUT_SUCCESSES = 0.06
_CONTROLS = 8
_BEARABLE_SHARE = 0.75


class _Task:
    """Work that goes on through the outcomes that are known, and waits at the first round that has others."""

    def __init__(self, rounds: Rounds, outcomes: Mapping[BranchSpec, BranchOutcome]) -> None:
        self._rounds = rounds
        self._outcomes = outcomes
        self._round = next(rounds, None)
        self.n_branches = 0
        self.advance()

    def advance(self) -> list[BranchSpec]:
        """The branches that it waits for. The list is empty when it has ended."""
        while self._round is not None:
            missing = [spec for spec in self._round if spec not in self._outcomes]
            if missing:
                return missing
            self.n_branches += len(self._round)
            try:
                self._round = self._rounds.send([self._outcomes[spec] for spec in self._round])
            except StopIteration:
                self._round = None
        return []


class Course:
    """Leads the searches in the failures of one run.

    Args:
        trials: Each trial of the run whose score can be trusted, with its record.
        outcomes: The branches that have been played. The caller adds those of each round.
        has_oracle: Whether an oracle can take over.
        repeats: Whether the world is known to repeat.
        noise_level: The noise on the branches' actions, or 0. Unset: chosen for a policy that ignores its seed.
    """

    def __init__(
        self,
        trials: Iterable[tuple[Origin, dict[str, Any]]],
        outcomes: Mapping[BranchSpec, BranchOutcome],
        has_oracle: bool,
        repeats: bool = True,
        noise_level: float | None = None,
    ) -> None:
        self._outcomes = outcomes
        self._has_oracle = has_oracle
        self._noise_level = noise_level
        self._is_noise_given = noise_level is not None
        self._noise_control: Rate | None = None

        self._successes: list[Origin] = []
        failures = []
        won_episodes = set()
        for origin, record in trials:
            if not record["success"]:
                failures.append((origin, record))
                continue
            won_episodes.add(origin.episode_index)
            if record.get("outcome_at_start") is None:
                self._successes.append(origin)

        self._successes.sort(key=_random_rank)
        self._searches = []
        for origin, record in sorted(failures, key=lambda failure: _random_rank(failure[0])):
            self._searches.append(Search(origin, record, origin.episode_index in won_episodes, repeats))

    @property
    def round_size(self) -> int:
        """The most branches that a round of the searches has."""
        return ROUND_SIZE * min(len(self._searches), _SIDE_BY_SIDE)

    def rounds(self, budget: int) -> Iterator[list[BranchSpec]]:
        """The branches of each round that have not been played, until all is found or `budget` have been played."""
        if self._noise_level is None:
            yield from self._try_seeds(budget)
        if self._noise_level is None:
            return

        share_of_oracle = _USUAL_TAKEOVERS / _USUAL_BRANCHES if self._has_oracle else 0
        for_policy = round(budget * (1 - share_of_oracle))
        yield from self._side_by_side([search.locate(self._noise_level) for search in self._searches], for_policy)
        if self._has_oracle:
            rescues = [search.rescue() for search in self._searches if search.kind in (LOST, HARD_SCENE)]
            yield from self._side_by_side(rescues, budget, usual_branches=_USUAL_TAKEOVERS)

    def outlook(self, budget: int) -> tuple[int, str]:
        """About how many branches will have been played in the end, and how far the searches are, in words."""
        unended = [search for search in self._searches if search.kind == UNSEARCHED]
        to_come = sum(max(_USUAL_BRANCHES - search.n_branches, _LEAST_RESERVE) for search in unended)
        if self._has_oracle:
            to_come += _USUAL_TAKEOVERS * sum(not search.has_met_oracle for search in self._searches)
        expected = min(budget, len(self._outcomes) + to_come + _LEAST_RESERVE)
        return expected, f"{len(self._searches) - len(unended)} of {len(self._searches)} failures searched"

    def moments(self) -> Moments:
        """All that is known so far."""
        by_trial = {search.origin.key: search.moment() for search in self._searches}
        return Moments(
            by_trial=dict(sorted(by_trial.items())),
            n_branches=len(self._outcomes),
            noise_level=self._noise_level or None,
            ignores_seed=bool(self._noise_level) and not self._is_noise_given,
            noise_control=self._noise_control,
        )

    def _side_by_side(
        self, work: Sequence[Rounds], budget: int, usual_branches: int = _USUAL_BRANCHES
    ) -> Iterator[list[BranchSpec]]:
        """Join the rounds of several searches, which begin in their order. Those that have begun come first."""
        tasks = [_Task(rounds, self._outcomes) for rounds in work]
        waiting = deque(sorted(tasks, key=lambda task: task.n_branches == 0))
        active: list[_Task] = []
        while True:
            room = budget - len(self._outcomes)
            active = [task for task in active if task.advance()]
            reserved = sum(max(usual_branches - task.n_branches, _LEAST_RESERVE) for task in active)
            while waiting and len(active) < _SIDE_BY_SIDE and (not active or reserved + usual_branches <= room):
                task = waiting.popleft()
                if task.advance():
                    active.append(task)
                    reserved += usual_branches

            specs = [spec for task in active for spec in task.advance()][: max(0, room)]
            if not specs:
                return
            yield specs

    def _try_seeds(self, budget: int) -> Iterator[list[BranchSpec]]:
        """Choose the noise, with the first few failures that can be branched."""
        for first in range(0, len(self._searches), _PILOT_TRIALS):
            candidates = self._searches[first : first + _PILOT_TRIALS]
            yield from self._side_by_side([search.prepare() for search in candidates], budget, usual_branches=0)
            if not all(search.is_prepared or search.is_stopped for search in candidates):
                return
            pilots = [search for search in candidates if not search.is_stopped]
            if pilots:
                yield from self._side_by_side([self._choose_noise(pilots)], budget)
                return

    def _choose_noise(self, pilots: Sequence[Search]) -> Rounds:
        """Find out whether other seeds change the policy's actions. If not, choose noise that its successes bear."""
        for _ in range(_PILOT_ROUNDS):
            outcomes = yield [search.after_first_call() for search in islice(cycle(pilots), _PILOT_TRIALS)]
            if any(outcome.departs for outcome in outcomes):
                self._noise_level = 0.0
                return

        controls = list(islice(cycle(self._successes), _CONTROLS))
        if not controls:
            self._noise_level = _LEVEL_WITHOUT_SUCCESSES
            return
        seeds = controls[0].seeds()
        for level in _NOISE_LEVELS:
            outcomes = yield [BranchSpec(origin, 0, 0, next(seeds), level) for origin in controls]
            num_successes = sum(bool(outcome.success) for outcome in outcomes)
            if num_successes >= _BEARABLE_SHARE * len(controls):
                break
        self._noise_level = level
        self._noise_control = Rate.of(num_successes, len(controls))


def _random_rank(origin: Origin) -> int:
    """A key that puts trials in an order which has nothing to do with their scenes or outcomes."""
    return next(origin.seeds())
