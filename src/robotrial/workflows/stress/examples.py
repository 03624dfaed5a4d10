"""Videos of one scene before and after, for each axis that breaks a policy."""

from collections import defaultdict
from pathlib import Path

from robotrial.comparison.robustness.model import PolicyResult
from robotrial.workflows.series import Series


def draw_examples(series: Series, result: PolicyResult) -> None:
    """Draw each axis's example twice: into the plain run's folder, and into that of its level."""
    trials: defaultdict[Path, list[tuple[int, int]]] = defaultdict(list)
    for axis in result.axes:
        if axis.example is not None:
            for folder in (result.plain_folder, axis.example.folder):
                trials[folder].append((axis.example.episode_index, axis.example.policy_seed))
    series.draw(trials)
