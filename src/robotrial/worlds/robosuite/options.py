"""The options of RoboCasa, robosuite and LIBERO."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from robotrial.config.common import CommonOptions
from robotrial.config.options import Role, option
from robotrial.helpers import plugins

_ELSEWHERE = "is for RoboCasa and robosuite tasks. Leave it out."

LiberoLoop = Literal["openpi", "lerobot"]
Stepping = Literal["fast", "stock"]


@dataclass(frozen=True, kw_only=True)
class RobosuiteOptions(CommonOptions):
    """RoboCasa, robosuite and LIBERO: a task such as Lift or libero_spatial."""

    topic = "robosuite"

    # A resume may find the set in another place: the protocol covers what it holds.
    replay_state_root: Path | None = option(None, Role.EPISODES, source=True, free_on_resume=True)
    """A replay set, or an HDF5 file of robomimic or LIBERO. Each trial starts from one of its saved episodes."""
    demo_mask: str | None = option(None, Role.EPISODES, elsewhere="is for an HDF5 file. Leave it out.")
    """Run only the demonstrations that the HDF5 file lists under this mask, such as valid."""
    robosuite_args: str = option("{}", Role.RULES, elsewhere=_ELSEWHERE)
    """Further arguments of robosuite.make, as in '{"robots": "Panda"}'."""
    libero_loop: LiberoLoop | None = option(None, Role.EPISODES, elsewhere="is for LIBERO's suites. Leave it out.")
    """Place LIBERO's fixtures and time its observations as this harness does under --seed. OpenVLA's is openpi's."""
    stepping: Stepping | None = option(None, Role.RULES)
    """stock is robosuite's own step, which fast follows up to rounding. Unset: fast, or as saved episodes were run."""
    repair_masses: bool = option(False, Role.RULES, elsewhere=_ELSEWHERE)
    """Undo the change of masses that a saved XML has. This changes the benchmark."""
    stages: tuple[str, ...] = option((), Role.RULES, read=plugins.as_names, elsewhere=_ELSEWHERE)
    """Stages of your own, as package.module:name, separated by commas."""
    # The set would cover only a part of the run if a resume changed this.
    save_episodes: bool = option(False, Role.MACHINERY, free_on_resume=False, elsewhere=_ELSEWHERE)
    """Keep the start of each episode as a replay set, under episodes/ in the run folder."""

    @property
    def has_metrics(self) -> bool:
        """Whether the run has metrics of the user's, which read the environments. A run's options include them."""
        return bool(getattr(self, "metric", ()))
