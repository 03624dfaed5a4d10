"""Stand-ins for the methods that a released robotrial had on every `Task` and `World`.

Each now belongs to a capability. Programs of that release may still call them on any task or world, also through
`super()`. They give no class a capability, and type checkers do not see them. Nothing is to be added here.
"""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from robotrial.core.capabilities import DrawsVideos, HasCameras, HasLevels, HasOracle, ReplaysActions


class ReleasedTaskMethods:
    """What a task without a capability answers when it is asked all the same."""

    _holds_stand_ins = True

    if not TYPE_CHECKING:
        views = DrawsVideos.views
        draw_trial = DrawsVideos.draw_trial
        drawn_cameras = DrawsVideos.drawn_cameras
        cameras_in_frame = DrawsVideos.cameras_in_frame
        annotate = DrawsVideos.annotate

        @cached_property
        def has_levels(self) -> bool:
            return HasLevels in type(self).__mro__

        def make_oracle(self) -> Any:
            raise HasOracle.missing_from(self)

        def make_replayer(self) -> Any:
            raise ReplaysActions.missing_from(self)

        def make_high_oracle(self, mid_skill: bool = False, obeyed: bool = True) -> Any:
            raise HasLevels.missing_from(self)

        def make_low_oracle(self) -> Any:
            raise HasLevels.missing_from(self)

        def camera_sizes(self, size: Any, names: Any = ()) -> Any:
            raise HasCameras.missing_from(self)

        def film(self, episode: Any, states: Any, sizes: Any) -> Any:
            raise HasCameras.missing_from(self)

        def draw(self, episode: Any, states: Any) -> Any:
            return iter(())

        def restore(self, content: Any) -> None:
            return None

        def joints(self, episode: Any, states: Any, actions: Any, control_mode: Any) -> None:
            return None


class ReleasedWorldMethods:
    """What a world without a capability answers when it is asked all the same."""

    _holds_stand_ins = True

    if not TYPE_CHECKING:

        def verify(self, slots: Any) -> dict:
            return {}

        def announce(self, slot: int, command: Any, anew: bool) -> None:
            return None

        def outcome_at_start(self, slot: int) -> None:
            return None

        def files(self, slot: int) -> dict:
            return {}
