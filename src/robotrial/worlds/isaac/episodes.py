"""The episodes of an Isaac Lab task. Each is a seed for the task's own reset, and may add a recorded start."""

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
"""How far a recorded length, in metres, or a recorded friction may be from the scene's."""


@dataclass(frozen=True, kw_only=True)
class IsaacEpisode(Episode):
    """A start of an Isaac Lab task, and its PDDL goal if it has one."""

    reset_seed: int
    """The seed of the task's own reset."""
    pddl_goal: str = ""
    """The goal. Empty: success is the task's own."""
    blocks: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """The name and the PDDL types of each of the scene's blocks."""
    poses: tuple[Vector, ...] = ()
    """For each block x, y, z and a quaternion w, x, y, z. Empty: where the task's reset puts them."""
    joints: Vector = ()
    """The recorded joint angles of a Franka arm, which are set together with `poses`."""

    @property
    def goal(self) -> "Goal":
        """The parsed `pddl_goal`. Raises `InputError` if it is not valid for the scene's blocks."""
        from robotrial.goals.goal import load_goal  # A task without a goal needs no PDDL parser.

        return load_goal(self.pddl_goal, self.blocks)

    @property
    def conjuncts(self) -> tuple[str, ...]:
        """The parts of the PDDL goal, if there is one."""
        if not self.pddl_goal:
            return ()
        return self.goal.texts

    def details(self) -> dict[str, Any]:
        """The reset seed and any PDDL goal, for the trial's record."""
        details: dict[str, Any] = {"reset_seed": self.reset_seed}
        if self.pddl_goal:
            details["pddl_goal"] = self.pddl_goal
        return details


def reset_seed(seed: int, index: int) -> int:
    """The seed for an episode's reset: 31 bits, mixed from the run's `seed` and the episode's `index`."""
    random_bits = np.random.SeedSequence([seed, index]).generate_state(1)[0]
    return int(random_bits >> 1)


class SampledStarts(EpisodeSource):
    """Episodes that start wherever the task's own reset puts things. All have the same prompt and goal."""

    def __init__(self, name: str, seed: int, prompt: str, goal: str = "", blocks: tuple[str, ...] = ()) -> None:
        self.name = name
        self._seed = seed
        self._prompt = prompt
        self._goal = goal
        self._untyped_blocks = tuple((block, ()) for block in blocks)

    def load(self, index: int) -> IsaacEpisode:
        """The episode of this index. Raises `InputError` if the goal is not valid."""
        episode = IsaacEpisode(
            index=index,
            prompt=self._prompt,
            reset_seed=reset_seed(self._seed, index),
            pddl_goal=self._goal,
            blocks=self._untyped_blocks,
        )
        _ = episode.conjuncts  # A bad goal is refused here, not in the middle of a run.
        return episode

    def fingerprint(self) -> str:
        """A hash of the task's id and the run's seed."""
        return digest([self.name, self._seed])

    def provenance(self) -> dict[str, Any]:
        """The task's id and the run's seed."""
        return {"task": self.name, "seed": self._seed}


class RecordedStarts(EpisodeSource):
    """Episodes whose block poses, arm joints and goals come from a dataset of the blocks world."""

    def __init__(self, dataset: EpisodeSource, layout: Layout, seed: int) -> None:
        self.name = dataset.name
        self.indices = dataset.indices
        self._dataset = dataset
        self._layout = layout
        self._seed = seed

    def load(self, index: int) -> IsaacEpisode:
        """The dataset's episode of this index. Raises `InputError` if it does not fit the task's scene."""
        recorded: Any = self._dataset.load(index)
        reasons = misfits(recorded, self._layout)
        if reasons:
            raise InputError(
                f"The task's scene cannot take episode {index} of {self.name}: {'; '.join(reasons)}. "
                "Change the scene, or choose other episodes with --episode-indices."
            )

        blocks_by_name = {block.name: block for block in recorded.blocks}
        blocks = [blocks_by_name[name] for name in self._layout.blocks]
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
        """A hash of the dataset's fingerprint and the run's seed."""
        return digest([self._dataset.fingerprint(), self._seed])

    def content_sha256(self, indices: Sequence[int]) -> str | None:
        """The dataset's hash of these episodes."""
        return self._dataset.content_sha256(indices)

    def provenance(self) -> dict[str, Any]:
        """Where the dataset came from."""
        return self._dataset.provenance()


def misfits(episode: "BlocksEpisode", layout: Layout) -> list[str]:
    """The reasons why a recorded start cannot be set in a scene that is already built. Empty if it can."""
    recorded_names = [block.name for block in episode.blocks]
    reasons = [f"the scene has no {name}" for name in recorded_names if name not in layout.blocks]
    reasons += [f"the episode has no pose for {name}" for name in layout.blocks if name not in recorded_names]
    reasons += _physical_misfits(episode, layout)

    for block in episode.blocks:
        default_block = block.named(block.name, block.position, block.quaternion)
        if block.color != default_block.color or block.glyph != default_block.glyph:
            reasons.append(f"it gives {block.name} another colour or glyph")
    if episode.finger >= FINGER_OPEN_BELOW or episode.gripper_closed:
        reasons.append("it starts with a closed gripper")
    return reasons


def _physical_misfits(episode: "BlocksEpisode", layout: Layout) -> list[str]:
    """The sizes, positions and frictions in which a recording differs from the scene."""
    comparisons: list[tuple[str, Any, Any]] = [
        ("cube size", episode.edge, layout.edge),
        ("table top", episode.table_top, layout.table_top),
    ]
    for friction in layout.block_frictions:
        comparisons.append(("block friction", episode.block_friction, friction))
    for friction in layout.table_frictions:
        comparisons.append(("table friction", episode.table_friction, friction))

    reasons = []
    for quantity, in_recording, in_scene in comparisons:
        if not np.allclose(in_recording, in_scene, rtol=0, atol=TOLERANCE):
            reasons.append(f"its {quantity} is {_rounded(in_recording)}, the scene's {_rounded(in_scene)}")
    return reasons


def _rounded(value: Any) -> Any:
    return np.round(value, 4).tolist()
