"""Drawing a trial's variation. It depends on the episode and the settings, and on nothing else."""

from collections.abc import Sequence
from dataclasses import replace

from robotrial.core.episode import Episode
from robotrial.core.task import Task
from robotrial.core.variation import Change, InvalidSceneError, SceneAxis, Setting, Span, Variation
from robotrial.variations.registry import find_axis


def draw_variation(settings: Sequence[Setting], episode: Episode, task: Task) -> Variation:
    """Apply the scene's axes to an episode, one after the other. The other axes wait in the result for the trial."""
    changes = draw_changes(settings, episode.digest(), task)
    scene = episode
    for change in changes:
        if not isinstance(change.axis, SceneAxis):
            continue
        try:
            scene = change.axis.vary_episode(scene, change)
        except InvalidSceneError as error:
            return Variation(changes, episode, left_out=str(error))
    if scene is not episode:
        scene = scene.as_variation_of(episode)
    return Variation(changes, scene)


def draw_changes(settings: Sequence[Setting], episode_sha256: str, task: Task) -> tuple[Change, ...]:
    """A change for each setting, with its level drawn where the setting is a span."""
    changes = []
    for setting in settings:
        change = Change(find_axis(setting.axis, task), setting.level, episode_sha256)
        if isinstance(setting.level, Span):
            change = replace(change, level=_draw_level(setting.level, change))
        if change.level != 0:
            changes.append(change)
    return tuple(changes)


def _draw_level(span: Span, change: Change) -> float:
    rng = change.rng("level")
    if change.axis.is_whole:
        return int(rng.integers(int(span.low), int(span.high), endpoint=True))
    return float(rng.uniform(span.low, span.high))
