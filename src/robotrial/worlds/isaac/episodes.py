"""An episode of an Isaac Lab task: a seed for the task's own reset, and perhaps a recorded start laid over it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from robotrial.core.episode import Episode, EpisodeSource
from robotrial.helpers.errors import InputError
from robotrial.helpers.hashing import digest
from robotrial.worlds.blocks.physics.state import FINGER_OPEN_BELOW
from robotrial.worlds.blocks.workcell import Vector
from robotrial.worlds.isaac.layout import Layout

if TYPE_CHECKING:
    from robotrial.goals.goal import Goal
    from robotrial.worlds.blocks.episodes.episode import BlocksEpisode

TOLERANCE = 5e-4
"""Between a recorded length or friction and the scene's."""


@dataclass(frozen=True, kw_only=True)
class IsaacEpisode(Episode):
    reset_seed: int
    pddl_goal: str = ""
    blocks: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """The name and the PDDL types of each of the scene's blocks."""
    poses: tuple[Vector, ...] = ()
    """For each block x, y, z and a quaternion w, x, y, z. Empty: where the task's reset puts them."""
    joints: Vector = ()
    """Of a Franka arm."""

    @property
    def goal(self) -> "Goal":
        from robotrial.goals.goal import load_goal  # A task without a goal needs no PDDL parser.

        return load_goal(self.pddl_goal, self.blocks)

    @property
    def conjuncts(self) -> tuple[str, ...]:
        return self.goal.texts if self.pddl_goal else ()

    def details(self) -> dict[str, Any]:
        return {"reset_seed": self.reset_seed} | ({"pddl_goal": self.pddl_goal} if self.pddl_goal else {})


def reset_seed(seed: int, index: int) -> int:
    return int(np.random.SeedSequence([seed, index]).generate_state(1)[0] >> 1)


class SampledStarts(EpisodeSource):
    def __init__(self, name: str, seed: int, prompt: str, goal: str = "", blocks: tuple[str, ...] = ()) -> None:
        self.name, self._seed = name, seed
        self._shared: dict[str, Any] = {"prompt": prompt, "pddl_goal": goal, "blocks": tuple((b, ()) for b in blocks)}

    def load(self, index: int) -> IsaacEpisode:
        episode = IsaacEpisode(index=index, reset_seed=reset_seed(self._seed, index), **self._shared)
        _ = episode.conjuncts  # A bad goal is refused here, not in the middle of a run.
        return episode

    def fingerprint(self) -> str:
        return digest([self.name, self._seed])

    def provenance(self) -> dict[str, Any]:
        return {"task": self.name, "seed": self._seed}


class RecordedStarts(EpisodeSource):
    """The episodes of a dataset in ToyBlocks' columns."""

    def __init__(self, dataset: EpisodeSource, layout: Layout, seed: int) -> None:
        self._dataset, self._layout, self._seed = dataset, layout, seed
        self.name, self.indices = dataset.name, dataset.indices

    def load(self, index: int) -> IsaacEpisode:
        recorded: Any = self._dataset.load(index)
        if found := misfits(recorded, self._layout):
            raise InputError(
                f"The task's scene cannot take episode {index} of {self.name}: {'; '.join(found)}. "
                "Change the scene, or choose other episodes with --episode-indices."
            )
        by_name = {block.name: block for block in recorded.blocks}
        blocks = [by_name[name] for name in self._layout.blocks]
        return IsaacEpisode(
            index=index,
            prompt=recorded.prompt,
            expert_seconds=recorded.expert_seconds,
            provenance=recorded.provenance,
            reset_seed=reset_seed(self._seed, index),
            pddl_goal=recorded.pddl_goal,
            blocks=tuple((block.name, block.types) for block in blocks),
            poses=tuple((*block.position, *block.quaternion) for block in blocks),
            joints=recorded.joints,
        )

    def fingerprint(self) -> str:
        return digest([self._dataset.fingerprint(), self._seed])

    def content_sha256(self, indices: Sequence[int]) -> str | None:
        return self._dataset.content_sha256(indices)

    def provenance(self) -> dict[str, Any]:
        return self._dataset.provenance()


def misfits(episode: "BlocksEpisode", layout: Layout) -> list[str]:
    """What a recorded start has that cannot be set in a scene once it is built."""
    names = [block.name for block in episode.blocks]
    found = [f"the scene has no {name}" for name in names if name not in layout.blocks]
    found += [f"the episode has no pose for {name}" for name in layout.blocks if name not in names]
    compared: list[tuple[str, Any, Any]] = [
        ("cube size", episode.edge, layout.edge),
        ("table top", episode.table_top, layout.table_top),
        *(("block friction", episode.block_friction, value) for value in layout.block_frictions),
        *(("table friction", episode.table_friction, value) for value in layout.table_frictions),
    ]
    for what, recorded, built in compared:
        if not np.allclose(recorded, built, rtol=0, atol=TOLERANCE):
            found.append(f"its {what} is {np.round(recorded, 4).tolist()}, the scene's {np.round(built, 4).tolist()}")
    for block in episode.blocks:
        usual = block.named(block.name, block.position, block.quaternion)
        if (block.color, block.glyph) != (usual.color, usual.glyph):
            found.append(f"it gives {block.name} another colour or glyph")
    if episode.finger >= FINGER_OPEN_BELOW or episode.gripper_closed:
        found.append("it starts with a closed gripper")
    return found
