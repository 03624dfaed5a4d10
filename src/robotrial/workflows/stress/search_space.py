"""What a search for failures looks over, and the checks that it has anything to look over."""

from collections.abc import Sequence
from pathlib import Path

from robotrial.comparison.robustness.model import PolicyResult
from robotrial.core.factors import Values
from robotrial.core.variation import Span
from robotrial.helpers.errors import InputError
from robotrial.results.variations import level_text
from robotrial.runner.config import RunConfig
from robotrial.runner.plan import Plan
from robotrial.workflows.stress.axes import SweptAxis
from robotrial.workflows.stress.search_files import SEARCH, read_progress
from robotrial.workflows.stress.search_scenes import FreshEpisodes

MIN_BUDGET = 30
MAX_BUDGET = 10_000
MAX_FACTORS = 200
MOST_AXES = 3
"""How many of the swept axes a search varies at once. With more, nearly every scene would fail."""

_CHECKED_EPISODES = 100


def check_search(budget: int, config: RunConfig, plain: Plan, axes: Sequence[SweptAxis], folders: list[Path]) -> None:
    """Refuse a search that could find nothing, before the first trial.

    Args:
        budget: The value of `--search`.
        config: The options of the stress test's runs.
        plain: The plan of its plain run.
        axes: The axes that it sweeps.
        folders: Its policies' folders, if it has any yet.
    """
    if isinstance(budget, bool) or not (isinstance(budget, int) and MIN_BUDGET <= budget <= MAX_BUDGET):
        raise InputError(f"--search is {budget!r}. It takes a number of trials from {MIN_BUDGET} to {MAX_BUDGET}.")
    for folder in folders:
        earlier = read_progress(folder / SEARCH)
        if earlier is not None and earlier.budget != budget:
            raise InputError(
                f"{folder / SEARCH} holds a search of {earlier.budget} trials. Give --search {earlier.budget}, "
                "or remove that folder to search anew."
            )

    episodes = FreshEpisodes(config, plain.episode_indices)
    indices = episodes.sample(budget)
    if len(indices) < MIN_BUDGET:
        raise InputError(
            f"--search needs {MIN_BUDGET} episodes that the sweep does not play, and {plain.source.name} has "
            f"{len(indices)} left. Sweep fewer with --num-episodes, or choose a larger source."
        )

    has_levels = any(not axis.ladder.has_names for axis in axes)
    if not _differ(episodes, indices[:_CHECKED_EPISODES]) and not has_levels:
        raise InputError(
            f"--search knows nothing in which the episodes of {plain.source.name} differ. Give it a range of levels, "
            "as in --vary action_noise=0..0.2, or give your task a describe_start method or its episodes groups()."
        )


def _differ(episodes: FreshEpisodes, indices: list[int]) -> bool:
    """Whether two of these episodes have other factors. As few as possible are described."""
    first: Values | None = None
    for _, values in episodes.describe(indices):
        if len(values) > MAX_FACTORS:
            raise InputError(f"A start has {len(values)} factors. Let describe_start give at most {MAX_FACTORS}.")
        if first is not None and values != first:
            return True
        first = values
    if first is None and episodes.unreadable:
        raise InputError(f"--search cannot describe the episodes. {next(iter(episodes.unreadable.values()))}")
    return False


def vary_of_search(plain: Plan, background: str | None, axes: Sequence[SweptAxis], swept: PolicyResult) -> str | None:
    """The `--vary` that a search plays under.

    That is the user's own if it has a range. Otherwise the worst of the swept axes are added to it, each from 0 up to
    its breaking point, or up to its highest level if it has none.
    """
    settings = [*plain.vary, *(setting for part in plain.parts for setting in part.vary)]
    if any(isinstance(setting.level, Span) for setting in settings):
        return background

    by_name = {axis.ladder.name: axis for axis in axes}
    spans = []
    for result in swept.axes:
        if result.has_named_levels or result.verdict == "not_reached":
            continue
        axis = by_name[result.name]
        highest = float(result.breaking_point or result.levels[-1].level)
        highest = max(1, round(highest)) if axis.ladder.is_whole else float(f"{highest:.2g}")
        highest = min(highest, float(result.levels[-1].level))
        spans.append(f"{axis.spelling}=0..{level_text(highest)}")
    return ",".join(filter(None, [background, *spans[:MOST_AXES]])) or None
