"""Episodes whose arm has two sets of gains, between which a policy chooses with ToyBlocks' `pd_mode`."""

from dataclasses import dataclass

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.workcell import ARM_JOINTS, Gains

COMPLIANT = 0
STIFF = 1
STIFF_FROM = 0.5
"""A dataset records the mode as a number. From this one up it means `STIFF`."""

DEFAULT_GAINS = (
    workcell.ROBOTS["fr3_robotiq_gripper_softer"],
    Gains(stiffness=(880.0,) * ARM_JOINTS, damping=(80.0,) * ARM_JOINTS, effort_limit=(87.0,) * ARM_JOINTS),
)
"""The gains of each mode. They stand in for a mode that a dataset never shows."""


@dataclass(frozen=True, kw_only=True)
class TwoModeEpisode(BlocksEpisode):
    """An episode in which the policy can switch the arm between compliant and stiff gains."""

    pd_mode: int
    """The mode at the start, `COMPLIANT` or `STIFF`. Its gains are `gains`."""
    other_gains: Gains
    """The gains of the mode that the episode does not start in."""
