"""The entry of RoboCasa, robosuite and LIBERO in the registry of worlds."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from robotrial.config.common import CommonOptions
from robotrial.core.preloading import PreloadsWorkers
from robotrial.core.protocol import Correction, Shortcut
from robotrial.core.replay_sets import SlicesReplaySets
from robotrial.core.simulator import Simulator
from robotrial.worlds.robosuite.libero import is_libero_name
from robotrial.worlds.robosuite.options import RobosuiteOptions

if TYPE_CHECKING:
    from robotrial.core.task import Task
    from robotrial.worlds.robosuite.episodes.source import ReplaySet

_CLASS_NAME = re.compile("[A-Z][A-Za-z0-9]*")


def _explains_first_limit(earlier_steps: float, later_steps: float) -> bool:
    """Whether the step limits of two runs may differ only because the earlier ran under version 1 of this world.

    Version 1 gave every task 750 steps, and rounded those, or the steps that were asked for, up to whole chunks.
    """
    was_default = 750 <= earlier_steps <= 800
    was_rounded = 0 <= earlier_steps - later_steps < 16
    return was_default or was_rounded


def _with_libero_task(config: RobosuiteOptions, root: Path) -> RobosuiteOptions:
    """`config` with the task of the file `root`, if that is one of LIBERO's. A worker then needs no file to know it."""
    from robotrial.worlds.robosuite.episodes.demonstrations import read_header
    from robotrial.worlds.robosuite.episodes.hdf5 import is_hdf5
    from robotrial.worlds.robosuite.libero.demonstrations import task_of

    if not is_hdf5(root) or not root.is_file():  # A worker on another machine may not see it.
        return config
    header = read_header(root)
    if header.bddl_file is None:
        return config
    return replace(config, task=task_of(root, header, None))


class RobosuiteSimulator(SlicesReplaySets, PreloadsWorkers, Simulator):
    """Offers replay sets, HDF5 files, LIBERO's suites, and the tasks that robosuite knows by their class names."""

    options = RobosuiteOptions
    unread_options = ("collision",)
    rank = 1
    corrections = (
        Correction(
            world="robosuite",
            version=2,
            rule=(
                "RoboCasa and robosuite tasks have their own step limits and endings in place of 752 steps, and play "
                "the policy's own action_horizon, and a LIBERO episode that is solved from the start is scored"
            ),
            explains_limit=_explains_first_limit,
        ),
    )
    shortcuts = (Shortcut(world="robosuite", option="stepping", without="stock", name="fast stepping"),)

    def offers(self, config: CommonOptions) -> bool:
        """Whether `config` names a replay set, a LIBERO suite, or a task that is spelled like a class."""
        if config.sources in ({"replay_state_root"}, {"replay_state_root", "task"}):
            return True
        if config.sources != {"task"}:
            return False
        # robosuite's own list cannot be asked where it is not installed, and there the user must learn how to get it.
        name = str(config.task)
        return is_libero_name(name) or bool(_CLASS_NAME.fullmatch(name))

    def open(self, config: RobosuiteOptions) -> "Task":
        """The LIBERO suite, or else the RoboCasa or robosuite task, that `config` names."""
        if not config.task and config.replay_state_root is not None:
            config = _with_libero_task(config, config.replay_state_root)

        if config.task and is_libero_name(config.task):
            from robotrial.worlds.robosuite.libero.task import LiberoTask

            return LiberoTask(config)

        from robotrial.worlds.robosuite.task import RobosuiteTask

        return RobosuiteTask(config)

    def worker_modules(self, config: CommonOptions, cameras: bool) -> list[str]:
        """The task and robosuite's slow libraries. MuJoCo and robosuite choose how and where to draw on import."""
        if not self.offers(config):
            return []
        return ["robotrial.worlds.robosuite.libero.task", "scipy.spatial.transform", "numba", "matplotlib.cm"]

    def open_replay_set(self, folder: Path) -> "ReplaySet":
        """The saved RoboCasa or robosuite episodes in `folder`."""
        from robotrial.worlds.robosuite.episodes.source import ReplaySet

        return ReplaySet(folder)

    def write_replay_set(self, source: "ReplaySet", indices: Sequence[int], folder: Path) -> None:
        """Write some episodes of `source` to `folder`, in the layout that `robotrial collect` writes."""
        source.write(indices, folder)
