"""A shove that an episode holds ready for the middle of its trial."""

from dataclasses import dataclass, replace

from robotrial.worlds.blocks.workcell import Vector


@dataclass(frozen=True)
class Push:
    """What one block gets if the shove hits it."""

    block: str
    velocity: Vector
    """Along x and y, in m/s."""


@dataclass(frozen=True)
class Shove:
    """One of the `pushes` is given, once: that of the first block which the fingers come near to."""

    pushes: tuple[Push, ...]
    latest_step: int
    """At this step it comes in any case, to the nearest of the blocks. Steps count from 1."""

    def after(self, steps: int, shove_step: int | None) -> "Shove | None":
        """What is left of the shove for a start that is taken from a trial.

        Args:
            steps: How many steps the trial had taken.
            shove_step: The step at which the shove came in that trial, or `None` if it never did.
        """
        if shove_step is not None and shove_step <= steps:
            return None
        return replace(self, latest_step=max(1, self.latest_step - steps))
