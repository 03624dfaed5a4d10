"""The axes that put the arm, the blocks or the table somewhere else, and the one that resizes the blocks."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from robotrial.core.variation import Change, InvalidSceneError
from robotrial.variations import scene
from robotrial.variations.directions import either_sign, first_valid, unit_vector
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.axes.validity import Start, check_picture, check_scene
from robotrial.worlds.blocks.episodes.episode import EDGE_RANGE, TABLE_DELTA_RANGE, BlocksEpisode
from robotrial.worlds.blocks.episodes.restarts import mounted_cameras, with_positions
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.physics.state import WIDEST_GAP

_ROOM_FOR_HAND_M = 0.1
"""Blocks whose centres are this far apart leave room for the fingers."""
_KEPT_SHARE_OF_ROOM = 0.8
"""Blocks that had less room must keep this share of it."""
_OPEN_CLEARANCE_M = 0.01
"""How much wider than a block the open gripper must be."""
_CLOSED_SQUEEZE_M = 0.002
"""How much narrower than a block the closed gripper must be."""
_LESSER_SPREADS = (0.75, 0.5, 0.25, 0.0)
"""Neighbours' distances may follow only such a share of a change in size, as `on_left` and its kin fix them."""


class RobotStart(scene.RobotStart):
    """Moves the arm's seven joints. A block that it holds goes along."""

    def vary_episode(self, episode: BlocksEpisode, change: Change) -> BlocksEpisode:
        """The episode with the first offset of the joints at which the arm is within its limits and touches nothing."""
        before = Start(episode)
        cameras = mounted_cameras(episode)
        rng = change.rng()

        def attempt() -> BlocksEpisode:
            offset = change.level * unit_vector(rng, workcell.ARM_JOINTS)
            joints = episode.joints + offset
            if (_excess_over_limits(joints) > _excess_over_limits(np.array(episode.joints))).any():
                raise InvalidSceneError("A joint would be past its limit.")

            varied = replace(_carrying_held_blocks(before, joints), joints=tuple(joints.tolist()), cameras=cameras)
            check_scene(before, Start(varied))
            change.drawn["offset_rad"] = offset.tolist()
            return varied

        return first_valid(attempt)


class ObjectPlace(scene.ObjectPlace):
    """Moves each tower, or each row of neighbours, in a direction of its own."""

    def vary_episode(self, episode: BlocksEpisode, change: Change) -> BlocksEpisode:
        """The episode with one group after the other moved in the first direction in which it has room."""
        before = Start(episode)
        groups = before.groups()
        if not groups:
            raise InvalidSceneError("No block lies on the table.")

        def attempt(so_far: Start, group: list[int], rng: np.random.Generator) -> tuple[Start, np.ndarray]:
            shift = change.level * unit_vector(rng, 2)
            positions = so_far.positions.copy()
            positions[group, :2] += shift
            _check_room(before, positions, group)
            after = Start(with_positions(episode, positions))
            check_picture(before, after, before.loose)  # A block that must be left alone has to be seen too.
            check_scene(before, after)
            return after, shift

        so_far = before
        shifts: dict[str, list[float]] = {}
        for group in groups:
            so_far, shift = first_valid(partial(attempt, so_far, group, change.rng(min(group))))
            shifts |= {episode.blocks[block].name: shift.tolist() for block in group}
        change.drawn["shifts_m"] = shifts
        return so_far.episode


def with_table_raised(start: Start, rise: float) -> BlocksEpisode:
    """A start's episode with its table, and the blocks that are over it and not held, higher by `rise` metres."""
    x, y, top = start.episode.table_top
    positions = start.positions.copy()
    positions[start.loose, 2] += rise
    return replace(with_positions(start.episode, positions), table_top=(x, y, top + rise))


class TableHeight(scene.TableHeight):
    """Raises or lowers the table. The robot and the cameras stay, and so does a block that is held or on the floor."""

    def vary_episode(self, episode: BlocksEpisode, change: Change) -> BlocksEpisode:
        """The episode with its table moved up or down, or the other way if the drawn one is not valid."""
        before = Start(episode)
        _, _, top = episode.table_top
        lowest, highest = TABLE_DELTA_RANGE

        def attempt(rise: float) -> BlocksEpisode:
            if not lowest <= top + rise - workcell.TABLE_TOP <= highest:
                raise InvalidSceneError(f"The table would be over {highest} m from its usual height.")
            varied = with_table_raised(before, rise)
            check_scene(before, Start(varied))
            change.drawn["rise_m"] = rise
            return varied

        return either_sign(attempt, change)


class ObjectSize(scene.ObjectSize):
    """Makes all cubes larger or smaller. They keep their density, and the fingers their grip on one that is held."""

    def vary_episode(self, episode: BlocksEpisode, change: Change) -> BlocksEpisode:
        """The episode with longer or shorter edges, or the others if the drawn ones are not valid."""
        before = Start(episode)

        def attempt(growth: float) -> BlocksEpisode:
            edge = episode.edge + growth
            _check_edge(episode, edge)
            after = _resized(before, edge, spread=1)
            if before.beside.any():
                others = [_resized(before, edge, spread) for spread in _LESSER_SPREADS]
                after = min([after, *others], key=partial(_harm_to_neighbours, before))
            check_scene(before, after)
            change.drawn["growth_m"] = growth
            return after.episode

        return either_sign(attempt, change)


def _excess_over_limits(joints: np.ndarray) -> np.ndarray:
    """How far each joint is past its limits. A captured start may have pressed one a little beyond."""
    return np.abs(joints - joints.clip(kinematics.JOINT_LOW, kinematics.JOINT_HIGH))


def _carrying_held_blocks(before: Start, joints: np.ndarray) -> BlocksEpisode:
    """The episode with its held blocks where they are when the arm has moved to these joints."""
    episode = before.episode
    if not before.held.any():
        return episode
    old_position, old_axes = kinematics.hand_pose(np.array(episode.joints))
    new_position, new_axes = kinematics.hand_pose(joints)
    turn = Rotation.from_matrix(new_axes @ old_axes.T)

    blocks = list(episode.blocks)
    for index in np.flatnonzero(before.held):
        position = new_position + turn.apply(before.positions[index] - old_position)
        quaternion = workcell.quaternion_of(turn * workcell.rotation(blocks[index].quaternion))
        blocks[index] = replace(blocks[index], position=tuple(position.tolist()), quaternion=quaternion)
    return replace(episode, blocks=tuple(blocks))


def _check_room(before: Start, positions: np.ndarray, group: list[int]) -> None:
    """A group must leave the fingers room beside the other blocks, or else nearly as much as it did."""
    is_other = before.loose.copy()
    is_other[group] = False

    def distances(centres: np.ndarray) -> np.ndarray:
        return np.linalg.norm(centres[group, None, :2] - centres[is_other, :2], axis=-1)

    least = np.minimum(_ROOM_FOR_HAND_M, _KEPT_SHARE_OF_ROOM * distances(before.positions))
    if (distances(positions) < least).any():
        raise InvalidSceneError(f"{before.episode.blocks[group[0]].name} would be too close to another block.")


def _check_edge(episode: BlocksEpisode, edge: float) -> None:
    """The gripper must be able to hold the cubes, if it could before."""
    shortest, longest = EDGE_RANGE
    if not shortest <= edge <= longest:
        raise InvalidSceneError(f"The blocks' edges would not be between {shortest} and {longest} m.")

    narrowest = kinematics.finger_gap(episode.gains.finger_closed) + _CLOSED_SQUEEZE_M
    widest = WIDEST_GAP - _OPEN_CLEARANCE_M
    if edge < min(narrowest, episode.edge):
        raise InvalidSceneError("The blocks would be too small for the gripper.")
    if edge > max(widest, episode.edge):
        raise InvalidSceneError("The blocks would be too wide for the gripper.")


def _resized(before: Start, edge: float, spread: float) -> Start:
    """The start with cubes of another size. The lowest block of each group stays over its spot of the table.

    Args:
        before: The start to resize.
        edge: The new edge length.
        spread: How far the horizontal distances within a group follow the size, from 0 to 1.
    """
    episode = before.episode
    ratio = edge / episode.edge
    stretch = np.array([spread, spread, 1]) * (ratio - 1)

    positions = before.positions.copy()
    for group in before.groups():
        x, y, _ = positions[group[0]]
        positions[group] += stretch * (positions[group] - (x, y, episode.table_top[2]))

    is_on_floor = ~before.held & (positions[:, 2] < workcell.FLOOR + episode.edge)
    positions[is_on_floor, 2] += (ratio - 1) * (positions[is_on_floor, 2] - workcell.FLOOR)

    finger = episode.finger
    if before.held.any():
        finger = kinematics.finger_angle(ratio * float(kinematics.finger_gap(finger)))

    return Start(replace(with_positions(episode, positions), edge=edge, finger=finger))


def _harm_to_neighbours(before: Start, after: Start) -> float:
    """How many relations between neighbours have been lost. It is infinite for a scene that is not valid."""
    try:
        check_scene(before, after)
    except InvalidSceneError:
        return np.inf
    return int(np.count_nonzero(before.relations & ~after.relations))
