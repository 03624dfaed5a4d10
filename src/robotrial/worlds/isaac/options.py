"""The options of Isaac Lab tasks."""

from dataclasses import dataclass

from robotrial.worlds.blocks.options import BlocksOptions
from robotrial.worlds.gym.options import GymOptions


@dataclass(frozen=True, kw_only=True)
class IsaacOptions(GymOptions, BlocksOptions):
    """The options of an Isaac Lab task, which has none of its own.

    It is registered as a Gymnasium environment, and may take its starts and goals from the blocks world's datasets.
    """
