"""Comparing a run that was free to stop early. Its size depends on its results, so no fixed-sample test holds."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import combinations
from statistics import fmean
from typing import cast

from robotrial.comparison.design import Design
from robotrial.comparison.model import Effect, Run, Verdict
from robotrial.comparison.sequential import ALPHA, BettingTest, identity, shuffled
from robotrial.helpers.hashing import digest

_Outcomes = list[bool | None]
"""One run's outcomes in one episode, by seed. `None` is a trial without a trustworthy score."""


def anytime_effects(runs: Sequence[Run]) -> dict[tuple[str, str], Effect | None]:
    """The anytime-valid test of success, for each pair with a run that was free to stop early.

    Bonferroni's correction covers the candidates of one baseline. For any other pair it covers all pairs.

    Returns:
        The effect by the names of the two runs. It is `None` if they have no scored episode in common.
    """
    baselines = [run.decision["baseline_sha256"] for run in runs if run.decision]
    if not baselines:
        return {}
    identities = {run.name: _identity_of(run) for run in runs}
    run_pairs = list(combinations(runs, 2))

    def level_of(a: Run, b: Run) -> float:
        for candidate, other in ((b, a), (a, b)):
            if candidate.decision and candidate.decision["baseline_sha256"] == identities[other.name]:
                n_candidates = baselines.count(identities[other.name])
                return min(candidate.decision["alpha"], ALPHA / n_candidates)
        return ALPHA / len(run_pairs)

    effects = {}
    for a, b in run_pairs:
        if a.decision or b.decision:
            effects[a.name, b.name] = _effect(a, b, Design.of(a, b, runs), level_of(a, b))
    return effects


def _identity_of(run: Run) -> str:
    return identity((row.episode_index, row.policy_seed or 0, row.trusted_success) for row in run.rows)


def _effect(a: Run, b: Run, design: Design, alpha: float) -> Effect | None:
    """Repeat the test from the stored trials. Against its baseline, that gives a run's own decision."""
    stopped_run = b if b.decision else a
    listed_in_both = set(a.episode_indices) & set(b.episode_indices)
    order = shuffled(listed_in_both, digest(stopped_run.protocol))
    outcomes = _outcomes_in_order(a, b, order)
    run_test = partial(_run_test, outcomes, alpha, design.weights(order))

    test = run_test()
    withheld = False
    if not test.decided and test.scenes_with_errors > 0:
        favouring_a = run_test(stand_in_a=True, stand_in_b=False)
        favouring_b = run_test(stand_in_a=False, stand_in_b=True)
        withheld = favouring_a.decided or favouring_b.decided

    means_a = a.means()
    means_b = b.means()
    scored_in_both = means_a.keys() & means_b.keys()
    if not scored_in_both:
        return None
    episodes = sorted(scored_in_both.intersection(order[: test.scenes]))
    if not episodes:
        episodes = sorted(scored_in_both)

    weights = design.weights(episodes)
    mean_a = fmean([means_a[index] for index in episodes], weights)
    mean_b = fmean([means_b[index] for index in episodes], weights)
    return Effect(
        n_scenes=len(episodes),
        mean_a=mean_a,
        mean_b=mean_b,
        difference=mean_b - mean_a,
        ci95=test.interval(),
        p_value=min(1.0, test.p_value * (ALPHA / alpha)),
        p_unadjusted=test.p_value,
        verdict=cast(Verdict, test.verdict),
        test="betting",
        withheld=withheld,
    )


def _outcomes_in_order(a: Run, b: Run, order: Sequence[int]) -> list[tuple[_Outcomes, _Outcomes]]:
    """The two runs' outcomes in each episode of `order`, up to the first one that has not ended in both."""
    ended_a = _ended_episodes(a)
    ended_b = _ended_episodes(b)
    outcomes = []
    for index in order:
        if index not in ended_a or index not in ended_b:
            break
        outcomes.append((ended_a[index], ended_b[index]))
    return outcomes


def _ended_episodes(run: Run) -> dict[int, _Outcomes]:
    """The outcomes of the episodes whose trials have all ended, by episode index."""
    by_episode = defaultdict(list)
    for row in run.rows:
        by_episode[row.episode_index].append(row.trusted_success)
    if not run.n_unfinished:
        return dict(by_episode)

    return {index: outcomes for index, outcomes in by_episode.items() if len(outcomes) >= run.listed_seeds}


def _run_test(
    outcomes: Sequence[tuple[_Outcomes, _Outcomes]],
    alpha: float,
    weights: Sequence[float] | None,
    stand_in_a: bool | None = None,
    stand_in_b: bool | None = None,
) -> BettingTest:
    """The test after these episodes, with each run's stand-in for its outcomes that cannot be trusted."""
    test = BettingTest(alpha, weights)
    for outcomes_a, outcomes_b in outcomes:
        test.add(_filled(outcomes_a, stand_in_a), _filled(outcomes_b, stand_in_b))
    return test


def _filled(outcomes: _Outcomes, stand_in: bool | None) -> _Outcomes:
    return [stand_in if outcome is None else outcome for outcome in outcomes]
