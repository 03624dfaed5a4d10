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
    """When the trials of a run end, and what counts against them. The fields are the options of those names."""

    control_hz: float
    episode_length_s: float
    expert_timeout_scale: float = 0.0
    episode_end: str = "goal"
    collision: str = "end"
    min_goal_steps: int = 1

    @classmethod
    def of(cls, config: CommonOptions, control_hz: float) -> "Rules":
        """The rules that a run's options set, for a world that steps at `control_hz`."""
        if config.replay:  # Each trial lasts as long as its recording, and a collision does not cut it short.
            return cls(
                control_hz=float(control_hz),
                episode_length_s=float(MAX_EPISODE_SECONDS),
                expert_timeout_scale=1.0,
                episode_end="recording",
                collision="off" if config.collision == "end" else config.collision,
                min_goal_steps=config.min_goal_steps,
            )
        seconds = config.with_defaults().episode_length_s
        assert seconds is not None
        return cls(
            control_hz=float(control_hz),
            episode_length_s=float(seconds),
            expert_timeout_scale=float(config.expert_timeout_scale),
            episode_end=config.episode_end,
            collision=config.collision,
            min_goal_steps=config.min_goal_steps,
        )

    def protocol(self) -> dict[str, Any]:
        """The part `scoring` of a run's protocol."""
        protocol = {"version": SCORING_VERSION, **asdict(self)}
        if self.min_goal_steps == 1:  # Stored protocols lack the key.
            del protocol["min_goal_steps"]
        return protocol

    def step_limit(self, episode: Episode) -> int:
        """The most control steps that a trial of this episode may take."""
        seconds = self.episode_length_s
        if self.expert_timeout_scale:
            if episode.expert_seconds is None:
                raise InputError(
                    "--expert-timeout-scale needs demonstrations, and these episodes have none. Use --episode-length-s."
                )
            seconds = min(episode.expert_seconds * self.expert_timeout_scale, MAX_EPISODE_SECONDS)
        return steps_within(seconds, self.control_hz)


def steps_within(seconds: float, control_hz: float) -> int:
    """The number of steps after which the loop ends a trial that may last `seconds`."""
    steps = round(seconds * control_hz, 6)  # An error in the last bit must not add a step.
    return max(1, math.ceil(steps))
