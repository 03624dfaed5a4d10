"""Runs, two at a time, scene by scene."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from operator import attrgetter
from statistics import fmean
from string import ascii_letters

from robotrial.comparison import paired
from robotrial.comparison.model import PROGRESS, Effect, Flip, Needed, Pair, Row, Run
from robotrial.comparison.sequential import ALPHA
from robotrial.comparison.stopped import anytime_effects
from robotrial.errors import InputError
from robotrial.results.statistics import Rate, Tally

Groups = dict[str, dict[str, list[int]]]
"""The episodes of each group, by kind of group."""
_Family = dict[tuple[str, str, int], Effect]
"""The tests that one correction covers, by the two runs' names and the place of the group."""


def make_pairs(runs: Sequence[Run], groups: Groups) -> list[Pair]:
    """Holm's correction covers all pairs: for success, for each metric, and for all the groups of one kind."""
    stages = dict.fromkeys(name for run in runs for row in run.rows for name in row.stages)
    measures = {PROGRESS: attrgetter(PROGRESS)} | {name: _stage(name) for name in stages}
    successes = {run.name: run.means() for run in runs}
    couples, anytime = list(combinations(runs, 2)), anytime_effects(runs)

    def family(means: dict[str, dict[int, float]], parts: Sequence[list[int] | None], limit: float = 1) -> _Family:
        found = {
            (a.name, b.name, place): _effect(means[a.name], means[b.name], part, limit)
            for a, b in couples
            if (a.name, b.name) not in anytime
            for place, part in enumerate(parts)
        }
        return _corrected({key: effect for key, effect in found.items() if effect})

    success = family(successes, [None]) | {(*names, 0): effect for names, effect in anytime.items() if effect}
    metrics = {
        name: family({run.name: run.means(value) for run in runs}, [None], 2 if name == PROGRESS else 1)
        for name, value in measures.items()
    }
    breakdown = {kind: family(successes, list(members.values())) for kind, members in groups.items()}
    pairs = []
    for a, b in couples:
        if (key := (a.name, b.name, 0)) not in success:
            raise InputError(f"{a.name} and {b.name} have no scored episode in common. Run both on the same episodes.")
        rates, settled = (successes[a.name], successes[b.name]), success[key].verdict != "not_separated"
        pair = Pair(
            a=a.name,
            b=b.name,
            success=success[key],
            metrics={name: effects[key] for name, effects in metrics.items() if key in effects},
            breakdown={kind: _of_pair(effects, a, b, list(groups[kind])) for kind, effects in breakdown.items()},
            flipped=tuple(_flips(a, b, *rates)),
            bounds=None if (a.name, b.name) in anytime else _bounds(a, b),
            needed=None if settled else _needed(a, b, *rates, ALPHA / len(couples)),
        )
        pairs.append(pair)
    return pairs


def _stage(name: str) -> Callable[[Row], float | None]:
    return lambda row: row.stages.get(name)


def _effect(a: dict[int, float], b: dict[int, float], scenes: list[int] | None, limit: float) -> Effect | None:
    shared = [index for index in (a if scenes is None else scenes) if index in a and index in b]
    return paired.effect([a[index] for index in shared], [b[index] for index in shared], limit) if shared else None


def _corrected(effects: _Family) -> _Family:
    adjusted = paired.holm([effect.p_unadjusted for effect in effects.values()])
    return {
        key: replace(effect, p_value=p, verdict=paired.verdict(effect.difference, p))
        for (key, effect), p in zip(effects.items(), adjusted, strict=True)
    }


def _of_pair(effects: _Family, a: Run, b: Run, names: list[str]) -> dict[str, Effect]:
    return {name: effects[key] for place, name in enumerate(names) if (key := (a.name, b.name, place)) in effects}


def _flips(a: Run, b: Run, rates_a: dict[int, float], rates_b: dict[int, float]) -> Iterator[Flip]:
    def example(rows: list[Row], success: bool) -> Row:
        return max(rows, key=lambda row: (row.success == success, row.video_path is not None))

    for index in sorted(rates_a.keys() & rates_b.keys()):
        if (gained := rates_b[index] > 0.5) != (rates_a[index] > 0.5):
            row_a, row_b = example(a.scenes[index], not gained), example(b.scenes[index], gained)
            yield Flip(index, row_a.prompt or row_b.prompt, rates_a[index], rates_b[index], row_a, row_b)


def _bounds(a: Run, b: Run) -> tuple[float, float] | None:
    shared = set(a.episode_indices) & set(b.episode_indices)

    def worst_and_best(run: Run) -> tuple[float, float]:
        ended = Counter(row.episode_index for row in run.rows)
        worst, best = [], []
        for index in shared:
            listed = run.n_trials // len(run.episode_indices) if run.n_unfinished else ended[index]
            outcomes = [row.success for row in run.scenes.get(index, ())]
            worst.append(outcomes.count(True) / listed)
            best.append(1 - outcomes.count(False) / listed)
        return fmean(worst), fmean(best)

    if all(run.success.n == run.n_trials for run in (a, b)):
        return None
    (worst_a, best_a), (worst_b, best_b) = worst_and_best(a), worst_and_best(b)
    return worst_b - best_a, best_b - worst_a


def _needed(a: Run, b: Run, rates_a: dict[int, float], rates_b: dict[int, float], alpha: float) -> Needed:
    shared = sorted(rates_a.keys() & rates_b.keys())

    def noise(run: Run, rates: dict[int, float]) -> float:
        """The variance that seeds give to a scene's mean."""
        return fmean(rates[index] * (1 - rates[index]) / max(1, len(run.scenes[index]) - 1) for index in shared)

    seeds = min(a.n_seeds, b.n_seeds)
    from_seeds = noise(a, rates_a) + noise(b, rates_b) if seeds > 1 else None
    return paired.needed([rates_b[index] - rates_a[index] for index in shared], seeds, from_seeds, alpha)


def find_groups(runs: Sequence[Run]) -> Groups:
    """A kind with one group, or with one for each episode, says nothing and is left out."""
    names: dict[str, dict[int, str]] = defaultdict(dict)
    for row in (row for run in runs for row in run.rows):
        for kind, name in row.groups.items():
            names[kind].setdefault(row.episode_index, name)
    groups: Groups = {}
    for kind, by_episode in names.items():
        members = defaultdict(list)
        for index, name in sorted(by_episode.items()):
            members[name].append(index)
        if 1 < len(members) < len(by_episode):
            groups[kind] = dict(sorted(members.items(), key=lambda item: item[0].zfill(9 * item[0].isdigit())))
    return groups


def rates_of(runs: Sequence[Run], scenes: list[int]) -> dict[str, Rate]:
    tallies = {run.name: Tally() for run in runs}
    for run in runs:
        for row in (row for index in scenes for row in run.scenes.get(index, ())):
            tallies[run.name].add(row.episode_index, bool(row.success))
    return {name: tally.rate() for name, tally in tallies.items()}


def letters(ranking: Sequence[str], separated: Sequence[tuple[str, str]]) -> dict[str, str]:
    """One letter for each largest set of runs in which no two are separated."""
    sets = {frozenset(ranking)}
    for a, b in separated:
        sets = {part for old in sets for part in ([old - {a}, old - {b}] if {a, b} <= old else [old])}
        sets = {members for members in sets if not any(members < other for other in sets)}
    ordered = sorted(sets, key=lambda members: sorted(map(ranking.index, members)))
    marks = [*ascii_letters, *(f"({number})" for number in range(len(ascii_letters), len(ordered)))]
    return {name: "".join(marks[at] for at, members in enumerate(ordered) if name in members) for name in ranking}
