"""The blocks world's entry in the registry of worlds."""

from typing import TYPE_CHECKING

from robotrial.config.common import CommonOptions
from robotrial.core.protocol import Correction
from robotrial.core.simulator import Simulator
from robotrial.helpers import extras
from robotrial.worlds.blocks.options import SOURCES, BlocksOptions

if TYPE_CHECKING:
    from robotrial.core.task import Task


class BlocksSimulator(Simulator):
    """Offers the episodes of a PDDL problem, of a dataset in ToyBlocks' layout, or of captured states."""

    options = BlocksOptions
    corrections = (
        Correction(
            world="blocks",
            version=3,
            rule="the tolerances for cubes of under 3 cm or over 5 cm follow their size, and a held cube is not let go",
        ),
    )

    def offers(self, config: CommonOptions) -> bool:
        return len(config.sources) == 1 and config.sources <= SOURCES

    def open(self, config: BlocksOptions) -> "Task":
        extras.require("blocks")
        from robotrial.worlds.blocks.task import BlocksTask

        return BlocksTask(config)
