"""Episodes whose arm has two sets of gains, between which a policy chooses with ToyBlocks' `pd_mode`."""

from dataclasses import dataclass

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.workcell import Gains

COMPLIANT, STIFF = range(2)
DEFAULT_GAINS = (workcell.ROBOTS["fr3_robotiq_gripper_softer"], Gains((880.0,) * 7, (80.0,) * 7, (87.0,) * 7))
"""By mode, for one that a dataset never shows."""


@dataclass(frozen=True, kw_only=True)
class TwoModeEpisode(BlocksEpisode):
    pd_mode: int
    """The mode at the start, which has `gains`."""
    other_gains: Gains
