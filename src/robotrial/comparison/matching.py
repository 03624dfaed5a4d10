"""Finding out which episodes of several runs are the same scene, and which of their tasks are the same task.

An episode has keys of several kinds. Two episodes are the same scene if they agree on the strongest kind that both
have. So two runs of robotrial are matched by their hashes alone, whatever their numbers say.
"""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from robotrial.comparison.runs import Row, Run
from robotrial.results.averaging import SUITE, TASK, listed_episodes

HASH = "hash"
NAMED_SCENE = "named scene"
"""The task, and the name that a table gives the scene."""
VLA_EVAL = "vla-eval"
"""vla-eval's benchmark, its seeds, the task and the episode's number."""
LIBERO_START = "LIBERO start"
"""A task of LIBERO, and the number of one of its official start states."""
TASK_SEED = "task and seed"
RESET_SEED = "reset seed"
"""The seed of a Gymnasium environment's `reset`."""
LEROBOT = "lerobot"
"""The task, and the episode's place in it, in a file of lerobot-eval."""
TASK_NUMBER = "task and number"
NUMBER = "number"

_KINDS = (HASH, NAMED_SCENE, VLA_EVAL, LIBERO_START, TASK_SEED, RESET_SEED, LEROBOT, TASK_NUMBER, NUMBER)
"""The kinds of key, the strongest first."""

_Keys = dict[str, str]


def aligned(runs: Sequence[Run]) -> list[Run]:
    """The runs with their episodes renumbered, so that two have one index only if they are the same scene.

    A scene keeps the index that it has in its first run, unless an earlier scene has it. A task that runs spell
    differently gets one name: that in the first run of a benchmark, and else that in the first run.
    """
    task_groups: dict[str, dict[str, str]] = {}
    for run in runs:
        if listed_episodes(run.protocol):
            _new_task_groups(run, task_groups)

    scenes = _Scenes()
    results = []
    for run in runs:
        indices = scenes.add({index: _keys_of(run, index) for index in run.episode_indices})
        renamed = _new_task_groups(run, task_groups)
        results.append(_relabelled(run, indices, renamed))
    return results


def without_scenes(run: Run) -> Run:
    """The run without all that could pair its episodes with those of another."""

    def anonymous(row: Row) -> Row:
        return replace(row, numbered=False, scene_keys={}, episode_sha256=None)

    return replace(run, rows=tuple(map(anonymous, run.rows)), unplayed=tuple(map(anonymous, run.unplayed)))


def folded(name: str) -> str:
    """A name without what typing it again may change: its case, its form of Unicode and a full stop."""
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".")


def task_key(row: Row) -> str | None:
    """What identifies a trial's task across runs, or `None` if it names no task."""
    if TASK not in row.groups:
        return None
    return row.task_key or folded(row.groups[TASK])


class _Scenes:
    """The scenes of the runs that have been added, each with all the keys that those runs have for it."""

    def __init__(self) -> None:
        self._keys: dict[int, _Keys] = {}
        self._holders: dict[tuple[str, str], set[int]] = defaultdict(set)

    def add(self, episodes: dict[int, _Keys]) -> dict[int, int]:
        """Take the keys of a run's episodes by their indices, and return the index of each one's scene."""
        indices = self._known_scenes(episodes)
        unused = count(max([*self._keys, *episodes], default=0) + 1)
        for index, keys in episodes.items():
            if index not in indices:
                indices[index] = next(unused) if index in self._keys else index
            scene = indices[index]
            self._keys[scene] = keys | self._keys.get(scene, {})
            for key in self._keys[scene].items():
                self._holders[key].add(scene)
        return indices

    def _known_scenes(self, episodes: dict[int, _Keys]) -> dict[int, int]:
        """The scene of each episode that an earlier run has. A key that several episodes share finds none."""
        found: dict[int, int] = {}
        taken: set[int] = set()
        for kind in _KINDS:
            values = {index: keys[kind] for index, keys in episodes.items() if kind in keys}
            uses = Counter(values.values())
            for index, value in values.items():
                holders = self._holders.get((kind, value), set())
                if index in found or uses[value] > 1 or len(holders) != 1:
                    continue
                (scene,) = holders
                if scene not in taken and _agree(episodes[index], self._keys[scene]):
                    found[index] = scene
                    taken.add(scene)
        return found


def _agree(keys: _Keys, other_keys: _Keys) -> bool:
    strongest = next(kind for kind in _KINDS if kind in keys and kind in other_keys)
    return keys[strongest] == other_keys[strongest]


def _keys_of(run: Run, index: int) -> _Keys:
    row = run.episodes.get(index)
    if row is None:  # It has not ended, so only its number is known.
        is_numbered = all(other.numbered for other in run.rows[:1])
        return {NUMBER: str(index)} if is_numbered else {}

    keys = dict(row.scene_keys)
    if row.episode_sha256:
        keys[HASH] = row.episode_sha256
    if row.numbered:
        keys[NUMBER] = str(index)
    return keys


def _new_task_groups(run: Run, first_groups: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
    """The task and suite, by the run's own name, of each task that an earlier run names otherwise.

    Args:
        run: The run.
        first_groups: The task and suite under which each task key was first seen. The run's new tasks are added.
    """
    groups_by_key: dict[str, dict[str, dict[str, str]]] = defaultdict(dict)
    for row in run.episodes.values():
        key = task_key(row)
        if key is not None:
            groups_by_key[key][row.groups[TASK]] = {
                kind: row.groups[kind] for kind in (TASK, SUITE) if kind in row.groups
            }

    renamed = {}
    for key, groups_by_name in groups_by_key.items():
        if len(groups_by_name) > 1:
            continue  # The run has this task under several settings.
        ((name, groups),) = groups_by_name.items()
        if first_groups.setdefault(key, groups) != groups:
            renamed[name] = first_groups[key]
    return renamed


def _relabelled(run: Run, indices: dict[int, int], task_groups: dict[str, dict[str, str]]) -> Run:
    if not task_groups and all(old == new for old, new in indices.items()):
        return run

    def relabel(row: Row) -> Row:
        groups = row.groups | task_groups.get(row.groups.get(TASK, ""), {})
        return replace(row, episode_index=indices[row.episode_index], groups=groups)

    return replace(
        run,
        rows=tuple(map(relabel, run.rows)),
        unplayed=tuple(relabel(row) for row in run.unplayed if row.episode_index in indices),
        episode_indices=tuple(indices[index] for index in run.episode_indices),
    )
