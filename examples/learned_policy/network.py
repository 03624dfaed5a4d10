"""The network. Its eyes locate what the command points at, and its hand proposes chunks of actions to sample from."""

from itertools import pairwise

import torch
from torch import Tensor, nn

SKILLS = ("pick", "place")
"""All that stacking two blocks takes."""
SIDE = 128
"""The width and height of the images."""
CHUNK, PROPOSALS = 16, 6
STATE, PERCEPT = 18, 8
"""The state is the arm's joints and velocities, the hand's position and the finger. `Eyes` explains the percept."""

_STATE_MEAN = (0, 0.3, 0, -2.1, 0, 2.4, 0, *[0] * 7, 0.5, 0, 0.25, 0.2)
_STATE_SCALE = (0.3, 0.4, 1, 0.4, 1, 0.4, 0.6, *[0.7] * 7, 0.1, 0.15, 0.08, 0.2)
_PERCEPT_MEAN = (0.52, 0, 0.03, 0.04, 0, 0, 0, 0)
_PERCEPT_SCALE = (0.1, 0.1, 0.05, 0.02, 1, 1, 0.03, 0.03)


def _mlp(*widths: int) -> nn.Sequential:
    layers = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.SiLU())]
    return nn.Sequential(*layers[:-1])


class Scale(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, mean: tuple[float, ...], scale: tuple[float, ...]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean), persistent=False)
        self.register_buffer("scale", torch.tensor(scale), persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.scale


class Keypoints(nn.Module):
    """Where each of some learned features is in an image, and what the image shows there."""

    width = 24 * 6

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs, size, stride, spread in ((3, 32, 4, 4, 1), (32, 48, 3, 1, 1), (48, 48, 3, 1, 2)):
            padding = spread if size == 3 else 0
            layers += [nn.Conv2d(inputs, outputs, size, stride, padding, spread), nn.BatchNorm2d(outputs), nn.ReLU()]
        self.body, self.maps = nn.Sequential(*layers), nn.Conv2d(48, 24 * 5, 3, padding=1)

    def forward(self, images: Tensor, attention: Tensor | None = None) -> Tensor:
        """`attention` is added to the logits of half of the features."""
        with torch.autocast("cuda", torch.bfloat16, enabled=self.training and images.is_cuda):
            maps = self.maps(self.body(images.permute(0, 3, 1, 2) / 128.0 - 1))
        logits, looks = maps.float().flatten(2).split([24, 24 * 4], dim=1)
        if attention is not None:
            logits = torch.cat([logits[:, :12] + attention.flatten(2), logits[:, 12:]], dim=1)
        weights = logits.softmax(dim=-1)
        seen = (looks.unflatten(1, (24, 4)) * weights[:, :, None]).sum(dim=-1)
        return torch.cat([3 * weights @ _grid(SIDE // 4, images.device), seen], dim=-1).flatten(1)


def _grid(side: int, device: torch.device) -> Tensor:
    steps = (torch.arange(side, device=device) + 0.5) * (2 / side) - 1
    return torch.cartesian_prod(steps, steps)


class Eyes(nn.Module):
    """The percept: the target's position, the cubes' edge, the target's yaw as the cosine and sine of four times it,
    and where a held block sits between the fingers."""

    def __init__(self) -> None:
        super().__init__()
        self.front, self.wrist = Keypoints(), Keypoints()
        self.state, self.percept = Scale(_STATE_MEAN, _STATE_SCALE), Scale(_PERCEPT_MEAN, _PERCEPT_SCALE)
        self.head = _mlp(2 * Keypoints.width + 2 + STATE + len(SKILLS), 384, 384, PERCEPT)

    def forward(self, front: Tensor, wrist: Tensor, heatmap: Tensor, state: Tensor, skill: Tensor) -> Tensor:
        """The images are (B, SIDE, SIDE, 3) uint8, and the heatmap is (B, SIDE, SIDE)."""
        peak = heatmap.flatten(1) ** 8
        point = peak @ _grid(SIDE, peak.device) / (peak.sum(dim=1, keepdim=True) + 1e-9)
        attention = 3 * (nn.functional.avg_pool2d(heatmap[:, None], 4) + 1e-3).log()
        parts = [self.front(front, attention), self.wrist(wrist), 5 * point, self.state(state), _one_hot(skill)]
        return self.percept.mean + self.percept.scale * self.head(torch.cat(parts, dim=1))


class Hand(nn.Module):
    """A mixture: each proposal is a chunk of 7 joint targets, less the present joints, and a gripper command."""

    def __init__(self) -> None:
        super().__init__()
        self.state, self.percept = Scale(_STATE_MEAN, _STATE_SCALE), Scale(_PERCEPT_MEAN, _PERCEPT_SCALE)
        self.body = _mlp(STATE + PERCEPT + len(SKILLS) + 14, 384, 384, 384, PROPOSALS * (1 + CHUNK * 8))

    def forward(self, percept: Tensor, state: Tensor, skill: Tensor) -> tuple[Tensor, Tensor]:
        """The logits (B, PROPOSALS) and the chunks (B, PROPOSALS, CHUNK, 8)."""
        gap = percept[:, :3] - state[:, 14:17] + state.new_tensor([0, 0, 0.17])
        bearing = torch.atan2(percept[:, 1], percept[:, 0]) - state[:, 0]
        turn = torch.atan2(percept[:, 5], percept[:, 4]) - 4 * (state[:, 0] - state[:, 6])
        hints = [gap * 8, (gap * 25).tanh(), (gap * 80).tanh(), torch.stack([3 * bearing, turn.cos(), turn.sin()], 1)]
        hints += [(gap[:, :2].norm(dim=1, keepdim=True) * sharpness).tanh() for sharpness in (10, 50)]
        output = self.body(torch.cat([self.percept(percept), self.state(state), _one_hot(skill), *hints], dim=1))
        chunks = output[:, PROPOSALS:].unflatten(1, (PROPOSALS, CHUNK, 8))
        return output[:, :PROPOSALS], chunks * state.new_tensor([0.2] * 7 + [1])


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.eyes, self.hand = Eyes(), Hand()


def _one_hot(skill: Tensor) -> Tensor:
    return (skill[:, None] == torch.arange(len(SKILLS), device=skill.device)).float()


def heatmaps(points: Tensor) -> Tensor:
    """ManiFlow's heatmap at our size, for (B, 2) pixels of the 640 x 360 front image."""
    offsets = torch.arange(SIDE, device=points.device) - (points * SIDE / points.new_tensor([640, 360]))[..., None]
    across, down = (-0.5 * (offsets / (12.8 * SIDE / 224)) ** 2).exp().nan_to_num().unbind(1)
    return down[:, :, None] * across[:, None]
