"""The options of Isaac Lab tasks."""

from dataclasses import dataclass

from robotrial.worlds.blocks.options import BlocksOptions
from robotrial.worlds.gym.options import GymOptions


@dataclass(frozen=True, kw_only=True)
class IsaacOptions(GymOptions, BlocksOptions):
    """An Isaac Lab task is registered as a Gymnasium environment, and may start from ToyBlocks' datasets."""
