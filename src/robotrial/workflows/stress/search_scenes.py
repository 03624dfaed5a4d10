"""The episodes that a search for failures may play, and what is known about each without playing it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import compress, count, islice
from typing import Any

import numpy as np

from robotrial.comparison.regions.region import Region
from robotrial.comparison.regions.scenes import Scenes
from robotrial.core.factors import STARTS_PER_TRIAL, DescribesStarts, Factor, Values, group_factors
from robotrial.core.record import plain_groups
from robotrial.core.variation import InvalidSceneError, Span, Variation
from robotrial.helpers.errors import InputError
from robotrial.runner.benchmarks.joined import JoinedEpisode, joined_index, split_index
from robotrial.runner.config import RunConfig
from robotrial.runner.parts import Part
from robotrial.runner.plan import make_plan
from robotrial.variations.drawing import draw_variation
from robotrial.variations.registry import find_axis

FIRST_SAMPLED = 1_000_000
"""The index at which a source that can make any number begins, far from the episodes of ordinary runs."""
MOST_SCENES = 20_000

_DESCRIBED_AT_ONCE = 100
_UNITS_OF_DRAWS = ("m", "kg", "degrees", "rad", "stops", "share")
_COMPONENTS = "xyz"


def on_episodes(config: RunConfig, indices: Sequence[int] | None) -> RunConfig:
    """The options of a run of these episodes, whatever chose those of `config`. `None`: of the source's first."""
    return replace(
        config,
        episode_indices=None if indices is None else ",".join(map(str, sorted(indices))),
        num_episodes=1 if indices is None else len(indices),
        episodes_per_task=None,
        per_object=None,
        expected_episodes=None,
    )


class FreshEpisodes:
    """The episodes of a run's source, under its `--vary`, apart from the `used` ones.

    Attributes:
        plan: The plan of a run of one of them.
        unreadable: The error of each episode that could not be described, by its index.
    """

    def __init__(self, config: RunConfig, used: Collection[int]) -> None:
        self.plan = make_plan(on_episodes(config, None))
        self.unreadable: dict[int, str] = {}
        self._used = set(used)
        self._parts = self.plan.parts or (Part(self.plan.config, self.plan.task, self.plan.source, self.plan.vary),)

    def sample(self, budget: int) -> list[int]:
        """The indices of those that a search of this many trials considers, in a fixed random order."""
        per_trial = min(getattr(part.task, "starts_per_trial", STARTS_PER_TRIAL) for part in self._parts)
        size = min(max(per_trial, 2) * budget, MOST_SCENES)

        indices: list[int] = []
        for place, part in enumerate(self._parts):
            own_indices = part.source.indices
            listed = (joined_index(own, place, len(self._parts)) for own in own_indices or count(FIRST_SAMPLED))
            fresh = (index for index in listed if index not in self._used)
            indices += fresh if own_indices else islice(fresh, size // len(self._parts) + 1)
        return np.random.default_rng(0).permutation(indices)[:size].tolist()

    def describe(self, indices: Sequence[int]) -> Iterator[tuple[int, Values]]:
        """Each of these episodes that is a fair test, with its factors. Those of one costly scene come together."""
        by_scene: dict[Any, list[int]] = {}
        for index in indices:
            own_index, place = split_index(index, len(self._parts))
            scene = self._parts[place].source.scene_of(own_index)
            by_scene.setdefault((place, scene), []).append(index)

        for (place, _), of_scene in by_scene.items():
            for index in of_scene:
                try:
                    yield index, self._factors(index, self._parts[place])
                except InvalidSceneError:
                    continue
                except InputError as error:
                    self.unreadable[index] = str(error)

    def further_within(self, region: Region, wanted: int, most_described: int) -> list[int]:
        """Up to `wanted` more episodes in a region, apart from those of `sample`. The source must make any number."""
        found: list[int] = []
        first = FIRST_SAMPLED + 10 * MOST_SCENES
        for start in range(first, first + most_described, _DESCRIBED_AT_ONCE):
            if len(found) >= wanted:
                break
            indices = [index for index in range(start, start + _DESCRIBED_AT_ONCE) if index not in self._used]
            factors = dict(self.describe(indices))
            found += compress(factors, Scenes(list(factors.values())).within(region))
        return found[: max(wanted, 0)]

    def _factors(self, index: int, part: Part) -> Values:
        episode = self.plan.source.load(index)
        groups = plain_groups(episode.groups())
        own = episode.own if isinstance(episode, JoinedEpisode) else episode
        variation = draw_variation(part.vary, own, part.task) if part.vary else Variation((), own)
        if variation.left_out is not None:
            raise InvalidSceneError(variation.left_out)

        values = dict(group_factors(groups))
        if isinstance(part.task, DescribesStarts):  # Some worlds draw a change only when they build its scene.
            values |= part.task.describe_start(variation.scene)
        return values | dict(_of_variation(variation, part))


def _of_variation(variation: Variation, part: Part) -> Iterator[tuple[Factor, float | str]]:
    """The level that an episode has drawn from each span, and the directions that are drawn before it is played."""
    records = variation.to_record()
    for setting in part.vary:
        axis = find_axis(setting.axis, part.task)
        drawn = dict(records.get(axis.name, {}))
        level = drawn.pop("level", 0)
        if isinstance(setting.level, Span):
            yield Factor(f"{axis.name}.level", f"the level of {axis.name} is", axis.unit), level
        for key, value in drawn.items():
            yield from _of_draw(axis.name, key, value)


def _of_draw(axis: str, key: str, value: Any) -> Iterator[tuple[Factor, float | str]]:
    """A drawn name, or a number or the components of a vector whose key ends in its unit."""
    stem, _, unit = key.rpartition("_")
    if isinstance(value, str):
        yield Factor(f"{axis}.{key}", f"{axis}'s {key.replace('_', ' ')} is"), value
    elif unit in _UNITS_OF_DRAWS:
        subject = f"{axis}'s {stem.replace('_', ' ')} is"
        if isinstance(value, int | float):
            yield Factor(f"{axis}.{stem}", subject, unit), value
        elif isinstance(value, list) and len(value) <= len(_COMPONENTS):
            for name, component in zip(_COMPONENTS, value, strict=False):
                if isinstance(component, int | float):
                    yield Factor(f"{axis}.{stem}_{name}", f"the {name} of {subject}", unit), component
