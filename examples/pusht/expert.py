"""A scripted expert for PushT. Its target depends on the present observation alone, so it can label any state.

The pusher has no friction, and the T stops as soon as it is let go. So a push at one spot always moves the T in the
same way, as seen from the T. The expert takes the spot whose motion is most like the way to the goal, and prefers
one that is near. It goes around the T to that spot, and pushes as far as that helps.

Points of the plane are complex numbers, in pixels. The T's frame starts at its centre of mass, and its stem points
along the imaginary axis.
"""

import numpy as np

HELD_STEPS = 3
"""Each target is held for so many steps, in which the pusher covers most of the way to it."""

GOAL_TURN = np.exp(1j * np.pi / 4)
GOAL_CENTRE = 256 + 256j + 45j * GOAL_TURN
CORNERS = np.array([-60 - 45j, 60 - 45j, 60 - 15j, -60 - 15j, -15 - 15j, 15 - 15j, 15 + 75j, -15 + 75j])
"""The keypoints in the T's frame, in the order of the observation."""

_PUSHER_RADIUS = 15
_GYRATION_RADIUS = np.sqrt(3000)
"""The root of the T's moment of inertia over its mass. It turns an angle into a comparable length."""
_PARTS = ((-30j, 60 + 15j), (30j, 15 + 45j))
"""The centre and the half sides of the bar and of the stem."""

_CONTACTS = np.array(
    [
        # Where the pusher's centre is when it touches, and the direction of the push.
        (-45 - 60j, 1j),  # On top of the bar.
        (-60j, 1j),
        (45 - 60j, 1j),
        (-75 - 30j, 1),  # At the ends of the bar.
        (75 - 30j, -1),
        (-30 + 10j, 1),  # Beside the stem.
        (30 + 10j, -1),
        (-30 + 58j, 1),
        (30 + 58j, -1),
        (90j, -1j),  # At the end of the stem.
    ]
)
_SPOTS, _PUSHES = _CONTACTS.T
_LEVERS = (_SPOTS.conj() * _PUSHES).imag / _GYRATION_RADIUS
_MOTIONS = np.stack([_PUSHES.real, _PUSHES.imag, _LEVERS], axis=1)
"""(spots, 3): how a push at each spot shifts and turns the T."""
_IS_BESIDE_STEM = np.abs(_SPOTS.real) == 30

_DETOUR_COST = 0.5
"""A spot's worth falls by the factor exp(-this) for each radian of the way around the T."""
_DEEPEST_PUSH = 30
_OVERSHOOT = 1.0
_STANDOFF = 12
_ORBIT_RADIUS = 115


def as_points(coordinates: np.ndarray) -> np.ndarray:
    """(..., 2 n) coordinates as (..., n) complex numbers."""
    return coordinates[..., 0::2] + 1j * coordinates[..., 1::2]


def as_coordinates(points: np.ndarray) -> np.ndarray:
    """(rows, n) complex numbers as (rows, 2 n) coordinates."""
    return np.stack([points.real, points.imag], axis=-1).reshape(len(points), -1)


def targets(agent_pos: np.ndarray, keypoints: np.ndarray) -> np.ndarray:
    """(rows, 2): where to send the pusher, given its (rows, 2) positions and the T's (rows, 16) keypoints."""
    centre, turn = pose_of(keypoints)
    pusher = (as_points(agent_pos)[:, 0] - centre) / turn
    shift = (GOAL_CENTRE - centre) / turn
    angle = np.angle(GOAL_TURN / turn)
    way_to_goal = np.stack([shift.real, shift.imag, angle * _GYRATION_RADIUS], axis=1)

    progress = way_to_goal @ _MOTIONS.T
    detours = np.abs(np.angle(_SPOTS / pusher[:, None]))
    worth = progress / np.linalg.norm(_MOTIONS, axis=1) * np.exp(-_DETOUR_COST * detours)
    choice = worth.argmax(axis=1)
    chosen_progress = progress[np.arange(len(choice)), choice]
    # The spot moves by as much as the T does there, so the best depth is the progress itself.
    depth = np.minimum(chosen_progress.clip(0) + _OVERSHOOT, _DEEPEST_PUSH)

    target = np.where(_has_free_way(pusher, choice), _push(pusher, choice, depth), _go_around(pusher, choice))
    return as_coordinates((centre + target * turn)[:, None]).clip(0, 512)


def pose_of(keypoints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The T's centre of mass, and its rotation as a complex number of length 1."""
    corners = as_points(keypoints)
    turn = (corners[:, 1] - corners[:, 0]) / (CORNERS[1] - CORNERS[0])
    return corners[:, 0] - CORNERS[0] * turn, turn


def keypoints_of(centre: np.ndarray, turn: np.ndarray) -> np.ndarray:
    """(rows, 16): the keypoints of a T in each of these poses."""
    return as_coordinates(centre[:, None] + CORNERS * turn[:, None])


def clearance(pusher: np.ndarray) -> np.ndarray:
    """The gap between the T and a pusher in the T's frame. It is negative if they overlap."""
    distances = []
    for centre, half_sides in _PARTS:
        beyond_x = np.abs((pusher - centre).real) - half_sides.real
        beyond_y = np.abs((pusher - centre).imag) - half_sides.imag
        distances.append(np.hypot(beyond_x.clip(0), beyond_y.clip(0)))
    return np.min(distances, axis=0) - _PUSHER_RADIUS


def _has_free_way(pusher: np.ndarray, choice: np.ndarray) -> np.ndarray:
    """Whether the pusher is on the side of the T from which the chosen spot is pushed."""
    gap = ((_SPOTS[choice] - pusher) / _PUSHES[choice]).real
    is_behind_bar = _IS_BESIDE_STEM[choice] & (pusher.imag < -3)
    return (gap > -4) & ~is_behind_bar


def _push(pusher: np.ndarray, choice: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """A target inside the T for a pusher that is lined up with the spot, and else one just before the spot."""
    sideways = np.abs(((_SPOTS[choice] - pusher) / _PUSHES[choice]).imag)
    lined_up = np.interp(sideways, (8, 28), (1, 0))
    reach = lined_up * depth - (1 - lined_up) * _STANDOFF
    return _SPOTS[choice] + reach * _PUSHES[choice]


def _go_around(pusher: np.ndarray, choice: np.ndarray) -> np.ndarray:
    """The next target on a circle around the T. A pusher that is close to the T mostly backs away first."""
    before_spot = _SPOTS[choice] - 40 * _PUSHES[choice]
    largest_turn = np.interp(clearance(pusher), (0, 20), (0.15, 1.0))
    turn = np.angle(before_spot / pusher).clip(-largest_turn, largest_turn)
    return _ORBIT_RADIUS * np.exp(1j * (np.angle(pusher) + turn))
