"""The rules by which every world's trials end and are scored."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from robotrial.config.common import MAX_EPISODE_SECONDS, CommonOptions
from robotrial.core.episode import Episode
from robotrial.helpers.errors import InputError

SCORING_VERSION = 2
"""Goes up with any change to these rules that can change a score."""


@dataclass(frozen=True)
class Rules:
    control_hz: float
    episode_length_s: float
    expert_timeout_scale: float = 0.0
    episode_end: str = "goal"
    collision: str = "end"

    @classmethod
    def of(cls, config: CommonOptions, control_hz: float) -> "Rules":
        if config.replay:  # Each trial lasts as long as its recording.
            collision = "off" if config.collision == "end" else config.collision
            return cls(float(control_hz), float(MAX_EPISODE_SECONDS), 1.0, "recording", collision)
        seconds = config.with_defaults().episode_length_s
        assert seconds is not None
        scale = float(config.expert_timeout_scale)
        return cls(float(control_hz), float(seconds), scale, config.episode_end, config.collision)

    def protocol(self) -> dict[str, Any]:
        return {"version": SCORING_VERSION, **asdict(self)}

    def step_limit(self, episode: Episode) -> int:
        seconds = self.episode_length_s
        if self.expert_timeout_scale:
            if episode.expert_seconds is None:
                raise InputError(
                    "--expert-timeout-scale needs demonstrations, and these episodes have none. Use --episode-length-s."
                )
            seconds = min(episode.expert_seconds * self.expert_timeout_scale, MAX_EPISODE_SECONDS)
        return max(1, math.ceil(round(seconds * self.control_hz, 6)))
