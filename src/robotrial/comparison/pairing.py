"""Runs, two at a time, scene by scene."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from statistics import fmean
from string import ascii_letters

from robotrial.comparison import paired
from robotrial.comparison.measures import SUCCESS, Measure, SceneMeans, further_measures
from robotrial.comparison.model import Effect, Flip, Needed, Pair, Row, Run
from robotrial.comparison.sequential import ALPHA
from robotrial.comparison.stopped import anytime_effects
from robotrial.helpers.errors import InputError
from robotrial.results.statistics import Rate, Tally

Groups = dict[str, dict[str, list[int]]]
"""The episodes of each group, by kind of group."""
_Family = dict[tuple[str, str, int], Effect]
"""The tests that one correction covers, by the two runs' names and the place of the group."""


def make_pairs(runs: Sequence[Run], groups: Groups) -> list[Pair]:
    """Holm's correction covers all pairs: for success, for each metric, and for all the groups of one kind."""
    couples = list(combinations(runs, 2))
    anytime = anytime_effects(runs)
    fixed = [(a.name, b.name) for a, b in couples if (a.name, b.name) not in anytime]

    def means_of(measure: Measure) -> dict[str, SceneMeans]:
        return {run.name: measure.scene_means(run) for run in runs}

    successes = means_of(SUCCESS)
    success = _family(SUCCESS, successes, fixed, [None])
    success |= {(*names, 0): effect for names, effect in anytime.items() if effect}
    metrics = {item.name: _family(item, means_of(item), fixed, [None]) for item in further_measures(runs)}
    breakdown = {kind: _family(SUCCESS, successes, fixed, list(members.values())) for kind, members in groups.items()}
    pairs = []
    for a, b in couples:
        if (key := (a.name, b.name, 0)) not in success:
            raise InputError(f"{a.name} and {b.name} have no scored episode in common. Run both on the same episodes.")
        rates = successes[a.name].seen, successes[b.name].seen
        needs_more = success[key].verdict == "not_separated" and not success[key].withheld
        pair = Pair(
            a=a.name,
            b=b.name,
            success=success[key],
            metrics={name: effects[key] for name, effects in metrics.items() if key in effects},
            breakdown={kind: _of_pair(effects, a, b, list(groups[kind])) for kind, effects in breakdown.items()},
            flipped=tuple(_flips(a, b, *rates)),
            bounds=None if (a.name, b.name) in anytime else _bounds(successes[a.name], successes[b.name]),
            needed=_needed(a, b, *rates, ALPHA / len(couples)) if needs_more else None,
        )
        pairs.append(pair)
    return pairs


def _family(
    measure: Measure,
    means: dict[str, SceneMeans],
    couples: Sequence[tuple[str, str]],
    parts: Sequence[list[int] | None],
) -> _Family:
    """The tests of these couples on each part of the scenes, where `None` is all of them.

    A verdict stands only if it is the same when the trials without a trustworthy score all go one way, or the other.
    """

    def tests(case_a: str, case_b: str) -> _Family:
        effects = {}
        for a, b in couples:
            values_a = getattr(means[a], case_a)
            values_b = getattr(means[b], case_b)
            for place, part in enumerate(parts):
                shared = [index for index in part or values_a if index in values_a and index in values_b]
                if shared:
                    effects[a, b, place] = measure.effect([values_a[i] for i in shared], [values_b[i] for i in shared])
        return _corrected(effects)

    seen = tests("seen", "seen")
    if all(run.is_certain for run in means.values()):
        return seen
    extremes = tests("best", "worst"), tests("worst", "best")
    for key, effect in seen.items():
        is_certain = means[key[0]].is_certain and means[key[1]].is_certain
        if not is_certain and any(extreme[key].verdict != effect.verdict for extreme in extremes):
            seen[key] = replace(effect, verdict="not_separated", withheld=True)
    return seen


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


def _bounds(a: SceneMeans, b: SceneMeans) -> tuple[float, float] | None:
    """The lowest and highest difference that two runs' trials without a trustworthy score allow."""
    if a.is_certain and b.is_certain:
        return None
    shared = a.worst.keys() & b.worst.keys()
    lowest = fmean(b.worst[index] - a.best[index] for index in shared)
    highest = fmean(b.best[index] - a.worst[index] for index in shared)
    return lowest, highest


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
