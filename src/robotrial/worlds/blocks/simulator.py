"""The blocks world's entry in the registry of worlds."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robotrial.config.common import CommonOptions
from robotrial.core.installation import ChecksInstallation, InstallationCheck
from robotrial.core.preloading import PreloadsWorkers
from robotrial.core.protocol import Correction, Shortcut
from robotrial.core.recovery import CapturesStates, Recoverer
from robotrial.core.simulator import Simulator
from robotrial.datasets.conventions import ReconcilesDatasets
from robotrial.helpers import extras
from robotrial.worlds.blocks.options import SOURCES, WORLD_NAME, BlocksOptions

if TYPE_CHECKING:
    from robotrial.core.task import Task
    from robotrial.datasets.merge_source import MergeSource
    from robotrial.datasets.reconciling import Reconciler


def _may_have_problem_file(args: Mapping[str, Any]) -> bool:
    """Whether a run's stored options name a problem's file, which they do by its absolute path, or a benchmark."""
    return bool(args.get("task")) or Path(args.get("problem") or "").is_absolute()


class BlocksSimulator(CapturesStates, ChecksInstallation, PreloadsWorkers, ReconcilesDatasets, Simulator):
    """Offers the episodes of a PDDL problem, of a dataset in ToyBlocks' layout, or of captured states."""

    world_name = WORLD_NAME
    options = BlocksOptions
    corrections = (
        Correction(
            world=WORLD_NAME,
            version=3,
            rule="the tolerances for cubes of under 3 cm or over 5 cm follow their size, and a held cube is not let go",
        ),
        Correction(world=WORLD_NAME, version=4, rule="a cube that is held askew counts as grasped, and can be dropped"),
    )
    shortcuts = (
        Shortcut(
            world=WORLD_NAME,
            option="problem_ranges",
            without="tied",
            name="separate ranges",
            effect="Tied ranges of camera, height and size also move blocks, so some paired scenes differ in that.",
            bears_on=_may_have_problem_file,
        ),
    )

    def offers(self, config: CommonOptions) -> bool:
        """Whether `config` names exactly one source of episodes, and that is one of this world's."""
        return len(config.sources) == 1 and config.sources <= SOURCES

    def open(self, config: BlocksOptions) -> "Task":
        """The blocks task. Raises `InputError` if MuJoCo or another part of the extra is missing."""
        extras.require("blocks")
        from robotrial.worlds.blocks.task import BlocksTask

        return BlocksTask(config)

    def worker_modules(self, config: CommonOptions, cameras: bool) -> list[str]:
        """The task, and those of its parts that import Warp and that the trials will use."""
        if not self.offers(config):
            return []
        modules = ["robotrial.worlds.blocks.task"]
        if config.physics == "gpu":
            modules.append("robotrial.worlds.blocks.physics.gpu")
        if cameras:
            modules.append("robotrial.worlds.blocks.cameras.renderer")
        return modules

    def make_recoverer(self) -> Recoverer:
        """The blocks world's part of capturing and recovering."""
        extras.require("blocks")
        from robotrial.worlds.blocks.recovery.recoverer import BlocksRecoverer

        return BlocksRecoverer()

    def make_reconciler(self, sources: "Sequence[MergeSource]") -> "Reconciler | None":
        """What brings ToyBlocks' datasets and ours to one layout, if any of these is of the blocks world."""
        from robotrial.worlds.blocks.recordings.reconciling import BlocksReconciler, is_of_blocks

        if any(is_of_blocks(source) for source in sources):
            return BlocksReconciler(sources)
        return None

    def installation_checks(self) -> tuple[InstallationCheck, ...]:
        """The checks of both physics engines and of the cameras."""
        from robotrial.worlds.blocks.installation import CHECKS

        return CHECKS
