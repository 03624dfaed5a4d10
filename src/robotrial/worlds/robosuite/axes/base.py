"""What the axes of the robosuite worlds share."""

from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from robotrial.core.variation import Change, SceneAxis
from robotrial.helpers.errors import InputError
from robotrial.worlds.robosuite.episodes.episode import RobosuiteEpisode
from robotrial.worlds.robosuite.options import RobosuiteOptions

if TYPE_CHECKING:
    from robotrial.worlds.robosuite.axes.built_scene import BuiltScene


class BuiltSceneAxis(SceneAxis):
    """An axis whose change is drawn, checked and applied when the episode's simulation has been built."""

    def __init__(self, config: RobosuiteOptions) -> None:
        super().__init__()
        self._config = config

    def read_level(self, text: str) -> Any:
        """The level that a user has written. Raises `InputError` also if a replay set would lose the change."""
        level = super().read_level(text)
        if level and self._config.save_episodes:
            raise InputError(
                f"A replay set holds unvaried scenes, so it cannot be saved under --vary {self.name}. "
                "Save it without that, and add --vary when you replay it."
            )
        return level

    def vary_episode(self, episode: RobosuiteEpisode, change: Change) -> RobosuiteEpisode:
        """The episode, with the change left for its simulation to apply."""
        return replace(episode, changes=(*episode.changes, change))

    @abstractmethod
    def apply(self, scene: "BuiltScene", change: Change) -> None:
        """Change a scene that is at its start, and fill in `change.drawn`.

        Raises:
            InvalidSceneError: If the scene would be no fair test, or has nothing that the axis changes.
        """
