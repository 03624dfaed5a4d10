"""The network: an encoder that locates the command's target, and an action head that proposes chunks of actions.

The two meet in the percept, eight numbers that describe the target. B is the size of the batch throughout.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

SKILLS = ("pick", "place")
"""All that stacking two blocks takes."""
SIDE = 128
"""The width and height of the images, in pixels."""
CHUNK = 16
"""The steps of one chunk of actions."""
PROPOSALS = 6
"""The chunks that the action head proposes, of which the policy samples one."""
ARM_JOINTS = 7
ACTION = ARM_JOINTS + 1
"""The columns of an action: the joint targets and the gripper's command."""

STATE = 18
"""The columns of the state: the arm's joints, their velocities, the hand's position and the finger's joint."""
JOINT_VELOCITIES = slice(7, 14)
HAND_POSITION = slice(14, 17)

PERCEPT = 8
"""The columns of the percept: the target's position (3), the cubes' edge (1), the cosine and sine of four times the
target's yaw (2), and where a held block sits between the fingers (2)."""
TARGET_POSITION = slice(0, 3)
YAW_SYMMETRY = 4
"""A cube looks the same after each quarter turn."""

_STATE_MEAN = (0, 0.3, 0, -2.1, 0, 2.4, 0, *[0] * ARM_JOINTS, 0.5, 0, 0.25, 0.2)
_STATE_SCALE = (0.3, 0.4, 1, 0.4, 1, 0.4, 0.6, *[0.7] * ARM_JOINTS, 0.1, 0.15, 0.08, 0.2)
_PERCEPT_MEAN = (0.52, 0, 0.03, 0.04, 0, 0, 0, 0)
_PERCEPT_SCALE = (0.1, 0.1, 0.05, 0.02, 1, 1, 0.03, 0.03)
_ACTION_SCALE = (*[0.2] * ARM_JOINTS, 1)

_HIDDEN = 384
_STRIDE = 4
"""The pixels along each side of one cell of the feature maps."""
_KEYPOINTS = 24
_GUIDED_KEYPOINTS = 12
"""This many keypoints are drawn towards the command's point."""
_DESCRIPTOR = 4
"""The numbers that describe what the image shows at one keypoint."""
_GEOMETRIC_FEATURES = 14
_GRASP_OFFSET_M = (0, 0, 0.17)
"""Where the hand is, seen from a block that it grasps."""

_FRONT_IMAGE_SIZE = (640, 360)
_HEATMAP_SIGMA = 12.8 * SIDE / 224
"""The spread of ManiFlow's heatmap, which is 12.8 of its 224 pixels, at our size."""


class Scale(nn.Module):
    """Normalises each column with fixed constants, which a checkpoint does not hold."""

    mean: Tensor
    scale: Tensor

    def __init__(self, mean: tuple[float, ...], scale: tuple[float, ...]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean), persistent=False)
        self.register_buffer("scale", torch.tensor(scale), persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        """Return the values with a mean near 0 and a spread near 1."""
        return (values - self.mean) / self.scale

    def invert(self, normalised: Tensor) -> Tensor:
        """Return normalised values in their own units."""
        return self.mean + self.scale * normalised


class Keypoints(nn.Module):
    """A spatial softmax: it finds where each of some learned features is in an image, and what is seen there."""

    width = _KEYPOINTS * (2 + _DESCRIPTOR)
    """The columns of the output."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *_convolution(3, 32, kernel_size=_STRIDE, stride=_STRIDE),
            *_convolution(32, 48, kernel_size=3, padding=1),
            *_convolution(48, 48, kernel_size=3, padding=2, dilation=2),
        )
        self.maps = nn.Conv2d(48, _KEYPOINTS * (1 + _DESCRIPTOR), kernel_size=3, padding=1)

    def forward(self, images: Tensor, attention: Tensor | None = None) -> Tensor:
        """Return each keypoint's position and descriptor, of shape (B, width).

        Args:
            images: (B, SIDE, SIDE, 3) uint8.
            attention: (B, 1, SIDE / 4, SIDE / 4). It is added to the logits of half of the keypoints.
        """
        with torch.autocast("cuda", torch.bfloat16, enabled=self.training and images.is_cuda):
            pixels = images.permute(0, 3, 1, 2) / 128.0 - 1
            maps = self.maps(self.body(pixels))
        cells = maps.float().flatten(2)
        logits, descriptor_maps = cells.split([_KEYPOINTS, _KEYPOINTS * _DESCRIPTOR], dim=1)

        if attention is not None:
            guided = logits[:, :_GUIDED_KEYPOINTS] + attention.flatten(2)
            logits = torch.cat([guided, logits[:, _GUIDED_KEYPOINTS:]], dim=1)
        weights = logits.softmax(dim=-1)

        descriptor_maps = descriptor_maps.unflatten(1, (_KEYPOINTS, _DESCRIPTOR))
        descriptors = (descriptor_maps * weights[:, :, None]).sum(dim=-1)
        positions = 3 * weights @ _grid(SIDE // _STRIDE, images.device)
        return torch.cat([positions, descriptors], dim=-1).flatten(1)


class Encoder(nn.Module):
    """Estimates the percept from both cameras, the command and the robot's state."""

    def __init__(self) -> None:
        super().__init__()
        self.front = Keypoints()
        self.wrist = Keypoints()
        self.state = Scale(_STATE_MEAN, _STATE_SCALE)
        self.percept = Scale(_PERCEPT_MEAN, _PERCEPT_SCALE)

        inputs = 2 * Keypoints.width + 2 + STATE + len(SKILLS)
        self.head = _mlp(inputs, _HIDDEN, _HIDDEN, PERCEPT)

    def forward(self, front: Tensor, wrist: Tensor, heatmap: Tensor, state: Tensor, skill: Tensor) -> Tensor:
        """Return the percept, of shape (B, PERCEPT).

        Args:
            front: The front camera's images, (B, SIDE, SIDE, 3) uint8.
            wrist: The wrist camera's images, likewise.
            heatmap: The command's point in the front image, (B, SIDE, SIDE).
            state: (B, STATE).
            skill: (B,) indices into `SKILLS`, or -1 for another skill.
        """
        peak = heatmap.flatten(1) ** 8
        point = peak @ _grid(SIDE, peak.device) / (peak.sum(dim=1, keepdim=True) + 1e-9)

        coarse_heatmap = nn.functional.avg_pool2d(heatmap[:, None], _STRIDE)
        attention = 3 * (coarse_heatmap + 1e-3).log()

        features = [self.front(front, attention), self.wrist(wrist), 5 * point, self.state(state), _one_hot(skill)]
        return self.percept.invert(self.head(torch.cat(features, dim=1)))


class ActionHead(nn.Module):
    """Proposes a mixture of chunks. An action's joint targets are relative to the present joints."""

    def __init__(self) -> None:
        super().__init__()
        self.state = Scale(_STATE_MEAN, _STATE_SCALE)
        self.percept = Scale(_PERCEPT_MEAN, _PERCEPT_SCALE)

        inputs = STATE + PERCEPT + len(SKILLS) + _GEOMETRIC_FEATURES
        outputs = PROPOSALS * (1 + CHUNK * ACTION)
        self.body = _mlp(inputs, _HIDDEN, _HIDDEN, _HIDDEN, outputs)

    def forward(self, percept: Tensor, state: Tensor, skill: Tensor) -> tuple[Tensor, Tensor]:
        """Return the proposals' logits, (B, PROPOSALS), and their chunks, (B, PROPOSALS, CHUNK, ACTION)."""
        features = [self.percept(percept), self.state(state), _one_hot(skill), _geometric_features(percept, state)]
        output = self.body(torch.cat(features, dim=1))

        logits = output[:, :PROPOSALS]
        chunks = output[:, PROPOSALS:].unflatten(1, (PROPOSALS, CHUNK, ACTION))
        return logits, chunks * state.new_tensor(_ACTION_SCALE)


class Network(nn.Module):
    """Both parts, under the names that the keys of a checkpoint start with.

    Attributes:
        eyes: The encoder.
        hand: The action head.
    """

    def __init__(self) -> None:
        super().__init__()
        self.eyes = Encoder()
        self.hand = ActionHead()


def heatmaps(points: Tensor) -> Tensor:
    """Return ManiFlow's heatmaps at our size, (B, SIDE, SIDE), for (B, 2) pixels of the 640 x 360 front image.

    A point that is NaN gives an empty heatmap.
    """
    centres = points * SIDE / points.new_tensor(_FRONT_IMAGE_SIZE)
    offsets = torch.arange(SIDE, device=points.device) - centres[..., None]
    gaussians = (-0.5 * (offsets / _HEATMAP_SIGMA) ** 2).exp().nan_to_num()
    across, down = gaussians.unbind(1)
    return down[:, :, None] * across[:, None]


def skill_index(name: str) -> int:
    """Return a skill's place in `SKILLS`, or -1 for one that the network does not know."""
    return SKILLS.index(name) if name in SKILLS else -1


def _geometric_features(percept: Tensor, state: Tensor) -> Tensor:
    """Describe how the hand must move and turn to reach the target, in (B, _GEOMETRIC_FEATURES) numbers.

    Distances come at several scales, so that both decimetres and millimetres make a difference.
    """
    gap = percept[:, TARGET_POSITION] - state[:, HAND_POSITION] + state.new_tensor(_GRASP_OFFSET_M)
    horizontal_distance = gap[:, :2].norm(dim=1, keepdim=True)

    base_joint = state[:, 0]
    wrist_joint = state[:, 6]
    bearing = torch.atan2(percept[:, 1], percept[:, 0]) - base_joint
    turn = torch.atan2(percept[:, 5], percept[:, 4]) - YAW_SYMMETRY * (base_joint - wrist_joint)

    features = [
        gap * 8,
        (gap * 25).tanh(),
        (gap * 80).tanh(),
        torch.stack([3 * bearing, turn.cos(), turn.sin()], dim=1),
        (horizontal_distance * 10).tanh(),
        (horizontal_distance * 50).tanh(),
    ]
    return torch.cat(features, dim=1)


def _convolution(inputs: int, outputs: int, **options: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, **options), nn.BatchNorm2d(outputs), nn.ReLU()]


def _mlp(*widths: int) -> nn.Sequential:
    """Return linear layers of these widths, with SiLU between them."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.SiLU()]
    return nn.Sequential(*layers[:-1])


def _grid(side: int, device: torch.device) -> Tensor:
    """Return the centres of a square's cells, of shape (side * side, 2), in coordinates from -1 to 1."""
    centres = (torch.arange(side, device=device) + 0.5) * (2 / side) - 1
    return torch.cartesian_prod(centres, centres)


def _one_hot(skill: Tensor) -> Tensor:
    """Return (B, len(SKILLS)) indicators, which are all 0 for an unknown skill."""
    known_skills = torch.arange(len(SKILLS), device=skill.device)
    return (skill[:, None] == known_skills).float()
