"""Comparing a run that was free to stop early. Its size depends on its results, so no fixed-sample test holds."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations, takewhile
from statistics import fmean
from typing import cast

from robotrial.comparison.model import Effect, Run, Verdict
from robotrial.comparison.sequential import ALPHA, BettingTest, identity, shuffled
from robotrial.helpers.hashing import digest


def anytime_effects(runs: Sequence[Run]) -> dict[tuple[str, str], Effect | None]:
    """For each pair that has such a run. `None` if the two have no scored scene in common.

    Bonferroni's correction covers the candidates of one baseline. For any other pair it covers all pairs.
    """
    couples = list(combinations(runs, 2))
    if not any(run.decision for run in runs):
        return {}
    hashes = {
        run.name: identity((r.episode_index, r.policy_seed or 0, r.trusted_success) for r in run.rows) for run in runs
    }
    baselines = [run.decision["baseline_sha256"] for run in runs if run.decision]

    def alpha(a: Run, b: Run) -> float:
        for run, other in ((b, a), (a, b)):
            if run.decision and run.decision["baseline_sha256"] == hashes[other.name]:
                return min(run.decision["alpha"], ALPHA / baselines.count(hashes[other.name]))
        return ALPHA / len(couples)

    return {(a.name, b.name): _effect(a, b, alpha(a, b)) for a, b in couples if a.decision or b.decision}


def _effect(a: Run, b: Run, alpha: float) -> Effect | None:
    """Plays the test again from the trials. Against its baseline, that gives a run's own decision."""
    ended_a = _ended(a)
    ended_b = _ended(b)
    order = shuffled(set(a.episode_indices) & set(b.episode_indices), digest((b if b.decision else a).protocol))
    played = list(takewhile(lambda scene: scene in ended_a and scene in ended_b, order))

    def play(stand_in_a: bool | None, stand_in_b: bool | None) -> BettingTest:
        """The test with these in place of the outcomes that cannot be trusted."""
        test = BettingTest(alpha)
        for scene in played:
            test.add(_filled(ended_a[scene], stand_in_a), _filled(ended_b[scene], stand_in_b))
        return test

    test = play(None, None)
    is_open = not test.decided and test.scenes_with_errors > 0
    withheld = is_open and (play(True, False).decided or play(False, True).decided)
    means_a, means_b = a.means(), b.means()
    shared = means_a.keys() & means_b.keys()
    if not (scenes := shared.intersection(order[: test.scenes]) or shared):
        return None
    mean_a, mean_b = (fmean(means[scene] for scene in scenes) for means in (means_a, means_b))
    return Effect(
        n_scenes=len(scenes),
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


def _filled(outcomes: list[bool | None], stand_in: bool | None) -> list[bool | None]:
    return [stand_in if outcome is None else outcome for outcome in outcomes]


def _ended(run: Run) -> dict[int, list[bool | None]]:
    """The scenes whose trials have all ended."""
    scenes = defaultdict(list)
    for row in run.rows:
        scenes[row.episode_index].append(row.trusted_success)
    seeds = run.n_trials // len(run.episode_indices) if run.n_unfinished else 1
    return {index: outcomes for index, outcomes in scenes.items() if len(outcomes) >= seeds}
