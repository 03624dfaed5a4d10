"""Grouping the episodes of a comparison by object, goal and the like."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import mode

from robotrial.comparison.model import Run
from robotrial.results.statistics import Rate

Groups = dict[str, dict[str, list[int]]]
"""Episode indices by kind of group and group, as in `{"object": {"mug": [0, 3], "can": [1, 2]}}`."""

_SORTED_DIGITS = 9


def find_groups(runs: Sequence[Run]) -> Groups:
    """The groups of the runs' episodes. A kind with one group, or one per episode, says nothing and is left out."""
    groups: Groups = {}
    for kind, name_by_episode in _group_names(runs).items():
        members = defaultdict(list)
        for index, name in sorted(name_by_episode.items()):
            members[name].append(index)
        if 1 < len(members) < len(name_by_episode):
            groups[kind] = {name: members[name] for name in sorted(members, key=_sort_key)}
    return groups


def titles_of(runs: Sequence[Run], groups: Groups) -> dict[str, dict[str, str]]:
    """Words for the groups that are named by a goal in PDDL, by kind of group and name.

    A goal's title is its commonest prompt. Goals that share that prompt keep their PDDL after it.
    """
    titles = {}
    for goal, episodes in groups.get("goal", {}).items():
        rows = [run.episodes[index] for run in runs for index in episodes if index in run.episodes]
        prompts = [row.prompt for row in rows if row.prompt]
        if prompts and goal.startswith("("):
            titles[goal] = " ".join(mode(prompts).split())

    counts = Counter(titles.values())
    for goal, title in titles.items():
        if counts[title] > 1:
            titles[goal] = f"{title} {goal}"
    return {"goal": titles}


def rates_of(runs: Sequence[Run], scenes: list[int]) -> dict[str, Rate]:
    """Each run's success rate in the episodes with the indices `scenes`, by run name."""
    return {run.name: run.success_in(scenes) for run in runs}


def _group_names(runs: Sequence[Run]) -> dict[str, dict[int, str]]:
    """Each episode's group, by kind of group and episode index. Where trials disagree, the first one holds."""
    names: dict[str, dict[int, str]] = defaultdict(dict)
    for run in runs:
        for row in (*run.rows, *run.unplayed):
            for kind, name in row.groups.items():
                names[kind].setdefault(row.episode_index, name)
    return names


def _sort_key(name: str) -> str:
    """Pads a number with zeros, so that layout 2 comes before layout 10."""
    if name.isdigit():
        return name.zfill(_SORTED_DIGITS)
    return name
