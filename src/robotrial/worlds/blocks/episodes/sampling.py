"""Unseen scenes for a problem. A scene depends on the problem, the seed and its index, and nothing else."""

from dataclasses import replace
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from robotrial.core.episode import EpisodeSource
from robotrial.goals.english import to_english
from robotrial.goals.syntax import parse_goal
from robotrial.helpers.errors import InputError
from robotrial.helpers.hashing import digest
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes import builtin
from robotrial.worlds.blocks.episodes.arrangement import arrange
from robotrial.worlds.blocks.episodes.episode import Block, BlocksEpisode
from robotrial.worlds.blocks.episodes.problem import Problem, read_problem
from robotrial.worlds.blocks.workcell import Camera, Gains, Vector

IMAGE_MARGIN = 12
"""Pixels between every block and the edge of the front camera's image."""
ROOMY_SPACING = 0.12
"""Between towers: enough for the open gripper. It shrinks as far as a crowded scene needs."""
_IMAGE_CENTRE = np.divide(workcell.IMAGE_SIZE, 2)
_YAW_JITTER = np.radians(10)
_CORNERS = np.array(list(product((-0.71, 0.71), (-0.71, 0.71), (-0.5, 0.5))))
"""Of a box, in edges, that holds a cube at any yaw."""


class ProblemSource(EpisodeSource):
    def __init__(self, problem: str, seed: int = 0, gains: Gains = workcell.ROBOTS[workcell.DEFAULT_ROBOT]) -> None:
        path = Path(problem).expanduser()
        self._seed, self._gains = seed, gains
        self._family: builtin.Family
        if path.suffix.lower() == ".pddl" or path.is_file():
            fixed = read_problem(path)
            self.name, self._identity, self._family = path.stem, repr(fixed), lambda _: fixed
        else:
            self.name, self._identity, self._family = problem, problem.lower(), builtin.family(problem)

    def load(self, index: int) -> BlocksEpisode:
        rng = np.random.default_rng([self._seed, index])
        problem = self._family(rng)
        ranges = problem.ranges
        edge, friction = rng.uniform(*ranges.block_size_range), rng.uniform(*ranges.friction_range)
        table_top = workcell.TABLE_TOP + rng.uniform(*ranges.table_height_range)
        camera = _front_camera(problem, rng)
        positions = _positions(problem, edge, table_top, camera, rng).tolist()
        quaternions = _quaternions(problem, rng)
        return BlocksEpisode(
            index=index,
            prompt=_prompt(problem.goal),
            pddl_goal=problem.goal,
            blocks=tuple(
                Block.named(name, tuple(position), quaternion, types)
                for (name, types), position, quaternion in zip(problem.blocks, positions, quaternions, strict=True)
            ),
            edge=edge,
            block_friction=friction,
            table_friction=friction,
            table_top=(*workcell.TABLE_CENTER, table_top),
            gains=self._gains,
            cameras=(camera, workcell.WRIST_CAMERA),
            provenance={"source_problem": self.name},
        )

    def fingerprint(self) -> str:
        return digest([self._identity, self._seed])

    def provenance(self) -> dict[str, Any]:
        return {"problem": self.name, "seed": self._seed}


@lru_cache(maxsize=1024)
def _prompt(goal: str) -> str:
    return to_english(parse_goal(goal))


def _front_camera(problem: Problem, rng: np.random.Generator) -> Camera:
    camera = workcell.FRONT_CAMERA
    shift = rng.uniform(*problem.ranges.camera_shift_range, size=3)
    turn = rng.uniform(*problem.ranges.camera_turn_range, size=3)
    if not (shift.any() or turn.any()):
        return camera
    quaternion = workcell.quaternion_of(Rotation.from_rotvec(turn) * workcell.rotation(camera.quaternion))
    return replace(camera, position=tuple((shift + camera.position).tolist()), quaternion=quaternion)


def _quaternions(problem: Problem, rng: np.random.Generator) -> list[Vector]:
    count = len(problem.blocks)
    spread = np.array([_YAW_JITTER if block in problem.orientations else np.pi for block in range(count)])
    for block, (_, neighbour, _) in problem.beside.items():
        spread[[block, neighbour]] = 0  # Close neighbours have no room to turn.
    for block in problem.placing_order():
        if block in problem.below and not spread[problem.below[block]]:
            spread[block] = 0
    half_yaw = rng.uniform(-spread, spread)[:, None] / 2
    base = workcell.ORIENTATION_QUATERNIONS[[problem.orientations.get(block, 0) for block in range(count)]]
    turned = np.cos(half_yaw) * base + np.sin(half_yaw) * base[:, ::-1] * (-1, -1, 1, 1)
    return [tuple(quaternion) for quaternion in turned.tolist()]


def _is_seen(centres: np.ndarray, edge: float, camera: Camera) -> bool:
    pixels = camera.project(centres[:, None] + edge * _CORNERS)
    return bool((np.abs(pixels - _IMAGE_CENTRE) <= _IMAGE_CENTRE - IMAGE_MARGIN).all())


def _positions(problem: Problem, edge: float, table_top: float, camera: Camera, rng: np.random.Generator) -> np.ndarray:
    groups = arrange(problem, edge)
    (x_low, x_high), (y_low, y_high) = problem.ranges.block_x_range, problem.ranges.block_y_range
    origin = np.array([*workcell.TABLE_CENTER, table_top + edge / 2])
    tightest, room = 1.45 * edge, np.subtract(workcell.TABLE_HALF_SIZE, edge / 2)
    for spacing in np.linspace(max(ROOMY_SPACING, tightest), tightest, 40):
        positions = np.full((len(problem.blocks), 3), np.inf)
        for group in groups:
            spots = origin + rng.uniform((x_low, y_low, 0), (x_high, y_high, 0), size=(48, 3))
            centres = spots[:, None] + list(group.values())
            offsets = centres[:, :, None, :2] - positions[:, :2]
            apart = (np.hypot(offsets[..., 0], offsets[..., 1]) >= spacing).all(axis=(1, 2))
            supported = (np.abs(centres - origin)[..., :2] <= room).all(axis=(1, 2))
            chosen = next((spot for spot in centres[apart & supported] if _is_seen(spot, edge, camera)), None)
            if chosen is None:
                break
            positions[list(group)] = chosen
        else:
            return positions
    raise InputError(
        f"{len(problem.blocks)} blocks of {edge:.3f} m do not fit on the table where the front camera sees them. "
        "Use fewer or smaller blocks, or widen ;block_x_range and ;block_y_range."
    )
